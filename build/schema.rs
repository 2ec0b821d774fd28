//! Generates the description of the API events, for `tool/format/api.rs`.

use std::fmt::Write;

use crate::apis::ApiId;
use crate::description::{Description, Function, Role};
use crate::{mpi, rccl};

pub fn generate(description: &Description) -> String {
    let mut code = String::from("pub static ENUMERATIONS: &[Enumeration] = &[\n");
    for (name, labels) in &description.enumerations {
        let _ = writeln!(code, "    Enumeration {{ name: \"{name}_e\", labels: &{labels:?} }},");
    }
    code += "];\n\npub static FUNCTIONS: &[Function] = &[\n";
    for function in &description.functions {
        let Function { name, cid, api, .. } = function;
        let correlation = (function.queues() || function.role() == Some(Role::Doorbell))
            .then_some(("correlation_id", "u64"));
        let arguments =
            function.recorded_arguments().map(|(name, kind)| (name.as_str(), kind.as_str()));
        let (exchanges, [before, after]) =
            if *api == ApiId::MPI { mpi::fields(function) } else { rccl::fields(function) };
        let before = exchanges.then_some(("", "exchange")).into_iter().chain(before);
        let begin = fields(description, before.chain(correlation).chain(arguments));
        let result = [("retval", function.returns())].into_iter();
        let end = fields(description, result.chain(function.out()).chain(after));
        let _ = writeln!(
            code,
            "    Function {{ api: {api:?}, cid: {cid}, name: {name:?}, begin: &[{begin}], end: &[{end}] }},"
        );
    }
    code + "];\n"
}

fn fields<'a>(
    description: &Description,
    members: impl Iterator<Item = (&'a str, &'a str)>,
) -> String {
    members.map(|(name, kind)| field(description, name, kind)).collect()
}

fn field(description: &Description, name: &str, kind: &str) -> String {
    if let Some(structure) = kind.strip_prefix("struct.") {
        let members = description.structure(structure).iter();
        return members
            .map(|(member, kind)| field(description, &format!("{name}_{member}"), kind))
            .collect();
    }
    if let Some(count) = kind.strip_prefix("bytes") {
        return format!("({name:?}, Type::Bytes({count})), ");
    }
    let declared = match kind {
        "void" => return String::new(),
        "exchange" => return "(\"\", Exchange::TYPE), ".into(),
        "ptr" => "x64".into(),
        "str" => "string".into(),
        "bool" => "u8".into(),
        "status" => "i32".into(),
        _ => {
            kind.strip_prefix("enum.").map_or(kind.into(), |enumeration| format!("{enumeration}_e"))
        }
    };
    format!("({name:?}, Type::Named({declared:?})), ")
}
