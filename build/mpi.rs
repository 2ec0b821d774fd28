//! MPI's functions: their further forms, their fields and their wrappers.

use std::fmt::Write;

use crate::description::{Function, camel_case};

/// Must be what `tool/sources/communication/mpi/function.rs` has. The last word stands for no argument.
const WORDS: usize = 16;

/// The functions that programs call in their inner loops, without `MPI_`.
const FREQUENT: &str = "Barrier Bcast Reduce Allreduce Allgather Alltoall Iallreduce Send Recv \
    Sendrecv Isend Irecv Iprobe Wait Waitall Waitany Test Testall";

/// The function, followed by its non-blocking and persistent forms.
pub fn forms(function: Function) -> Vec<Function> {
    let has = |form| function.get("forms").is_some_and(|all| all.split(',').any(|it| it == form));
    let form = |name: String, form: &str, further: &[&str]| {
        let mut arguments = function.arguments.clone();
        arguments.retain(|(name, _)| name != "status");
        arguments.extend(further.iter().map(|&name| (name.to_owned(), String::new())));
        let mut keys = function.keys.clone();
        keys.insert("form".into(), form.into());
        Function { name, arguments, keys, ..function.clone() }
    };
    let nonblocking = has("nonblocking").then(|| {
        let stem = function.name.trim_start_matches("MPI_").to_ascii_lowercase();
        form(format!("MPI_I{stem}"), "nonblocking", &["request"])
    });
    let persistent = has("persistent").then(|| {
        let further = &["info", "request"][usize::from(!is_collective(&function))..];
        form(format!("{}_init", function.name), "persistent", further)
    });
    [Some(function), nonblocking, persistent].into_iter().flatten().collect()
}

fn is_collective(function: &Function) -> bool {
    function.does() == Some("collective")
}

/// What its begin event has after the fields of an exchange, if it has those, and what its end event
/// has after the result.
pub fn fields(function: &Function) -> (bool, [Vec<(&'static str, &'static str)>; 2]) {
    let source = [("source", "i32"), ("receive_sequence", "u64")];
    let arrival = [&[("bytes", "u64")], &source[..]].concat();
    let arrival = if function.get("form").is_none() { arrival } else { Vec::new() };
    let tag = vec![("tag", "i32")];
    match function.does().unwrap_or_default() {
        "collective" | "duplicate" | "derive" | "assemble" => (true, [vec![], vec![]]),
        "send" | "probe" => (true, [tag, vec![]]),
        "receive" => (true, [tag, arrival]),
        "send_receive" => (true, [[&tag[..], &source].concat(), arrival]),
        "start" | "complete" => (false, [vec![("count", "i32")], vec![]]),
        _ => (false, [vec![], vec![]]),
    }
}

/// The modules of its wrappers, each with its code and with the symbols that lead to it.
pub fn wrappers(function: &Function) -> Vec<(String, String, Vec<String>)> {
    let has_large = function.get("forms").is_some_and(|forms| forms.contains("large"));
    let wrapper = |is_large| {
        let module = format!("{}{}", function.name, if is_large { "_c" } else { "" });
        // Fortran's bindings call the second. It comes last, so that it is the one we call.
        let mut symbols = vec![module.clone(), format!("P{module}")];
        if is_collective(function) && function.get("form") == Some("persistent") && !is_large {
            // Open MPI 4 has them as extensions.
            symbols.extend(symbols.clone().iter().map(|name| name.replace("MPI_", "MPIX_")));
        }
        let names = function.arguments.iter().map(|(name, _)| format!("c_{name}"));
        let (names, rest) = (Vec::from_iter(names).join(", "), WORDS - function.arguments.len());
        let code = format!(
            "mpi_wrapper!({module}({names}) [{}], {});\n",
            "0 ".repeat(rest),
            description(function, is_large)
        );
        (module, code, symbols)
    };
    [false].into_iter().chain(has_large.then_some(true)).map(wrapper).collect()
}

fn description(function: &Function, is_large: bool) -> String {
    let place = |name: &str| function.arguments.iter().position(|(known, _)| known == name);
    let argument = |names: &[&str]| {
        format!("Argument({})", names.iter().find_map(|name| place(name)).unwrap_or(WORDS - 1))
    };
    let required = |name: &str| {
        assert!(place(name).is_some(), "{} has no argument {name}", function.name);
        argument(&[name])
    };
    let size = |text: &str| {
        let (counts, product) = text.split_once('.').unwrap_or(("single", text));
        let (count, datatype) = product.split_once('*').expect("a size is COUNT*TYPE");
        let [count, datatype] = [count, datatype].map(required);
        format!(
            "Size {{ counts: Counts::{}, count: {count}, datatype: {datatype} }}",
            camel_case(counts)
        )
    };
    let in_place = function.get("in_place").and_then(|text| text.split_once(':'));
    let in_place = in_place.map(|(buffer, text)| format!("({}, {})", required(buffer), size(text)));
    let option = |value: Option<String>| value.map_or("None".into(), |it| format!("Some({it})"));
    let is_nonblocking = function.does() == Some("duplicate") && place("request").is_some();
    let form = function.get("form").or(is_nonblocking.then_some("nonblocking"));
    let is_frequent = !is_large && FREQUENT.split(' ').any(|it| function.name[4..] == *it);
    let mut code = format!(
        "Function {{ cid: {}, does: Does::{}, pattern: Pattern::{}, form: Form::{}, is_large: {is_large}, \
         is_frequent: {is_frequent}, \
         size: {}, in_place: {}, peer: {}",
        function.cid,
        camel_case(function.does().unwrap_or_default()),
        camel_case(function.get("operation").unwrap_or("none")),
        camel_case(form.unwrap_or("blocking")),
        option(function.get("bytes").map(size)),
        option(in_place),
        argument(&["dest", "root"]),
    );
    for name in "comm source tag status request count flag index outcount message newcomm provided"
        .split(' ')
    {
        let _ = write!(code, ", {name}: {}", argument(&[name]));
    }
    code + " }"
}
