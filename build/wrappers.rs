//! Generates the wrappers and the list of hooks, for `tool/sources/api/mod.rs`.

use std::fmt::Write;

use crate::apis::ApiId;
use crate::description::{Description, Function, Members, Role};
use crate::{mpi, rccl};

pub fn generate(description: &Description) -> String {
    let mut code: String =
        description.structures.iter().map(|(name, members)| structure(name, members)).collect();
    let (mut hooks, mut unknown) = (String::new(), String::new());
    for function in &description.functions {
        if function.role() == Some(Role::Unknown) {
            let _ =
                write!(unknown, "({:?}, {}, {:?}), ", function.api, function.cid, function.name);
            continue;
        }
        if function.api == ApiId::MPI {
            for (module, wrapper, symbols) in mpi::wrappers(function) {
                code += &wrapper;
                hooks
                    .extend(symbols.iter().map(|it| hook(function, &module, None, Some(it), None)));
            }
            continue;
        }
        let symbols: Vec<_> =
            function.get("symbols").map_or(vec![None], |list| list.split(',').map(Some).collect());
        for (variant, symbol) in symbols.into_iter().enumerate() {
            let module = format!("{}_{variant}", function.name);
            code += &wrapper(&module, function);
            let (second, capturable) = capturable(&module, function).unzip();
            code.extend(second);
            let slot = function.get("slot").filter(|_| variant == 0);
            hooks += &hook(function, &module, slot, symbol, capturable.as_deref());
        }
    }
    let _ = writeln!(code, "\npub static UNKNOWN: &[(ApiId, u16, &str)] = &[{unknown}];");
    code + "\npub static HOOKS: &[Hook] = &[\n" + &hooks + "];\n"
}

fn hook(
    function: &Function,
    module: &str,
    slot: Option<&str>,
    symbol: Option<&str>,
    capturable: Option<&str>,
) -> String {
    let [slot, capturable] =
        [slot, capturable].map(|code| code.map_or("None".into(), |code| format!("Some({code})")));
    format!(
        "    Hook {{ name: {:?}, group: {:?}, slot: {slot}, symbol: {symbol:?}, queues: {}, \
         concerns_graphs: {}, is_counted: {}, capturable: {capturable}, \
         wrapper: {module}::wrapper as *const (), original: &{module}::ORIGINAL }},\n",
        function.name,
        function.group(),
        function.queues(),
        matches!(function.role(), Some(Role::Capture { .. })) || function.launches_graph(),
        function.does().is_some(),
    )
}

fn rust_type(kind: &str) -> String {
    let kind = kind.trim_start_matches("hidden.");
    match kind {
        "void" => "()".into(),
        "ptr" | "str" => "u64".into(),
        "bool" => "u8".into(),
        _ if kind == "status" || kind.starts_with("enum.") => "i32".into(),
        _ => match kind.strip_prefix("bytes") {
            Some(count) => format!("[u8; {count}]"),
            None => kind.trim_start_matches("struct.").into(),
        },
    }
}

/// Names get a prefix, since C's may be keywords here.
fn declarations(members: &Members) -> String {
    members
        .iter()
        .map(|(name, kind)| format!("c_{name}: {}", rust_type(kind)))
        .collect::<Vec<_>>()
        .join(", ")
}

/// One payload made of `values`, as nested pairs.
fn payload(values: impl DoubleEndedIterator<Item = String>) -> String {
    values.rfold("()".into(), |rest, value| format!("({value}, {rest})"))
}

fn structure(name: &str, members: &Members) -> String {
    let all = payload(members.iter().map(|(member, _)| format!("self.c_{member}")));
    format!(
        "#[repr(C)]\n#[derive(Clone, Copy)]\npub struct {name} {{ {} }}\nimpl Payload for {name} {{\n    \
         #[inline(always)] fn size(&self) -> usize {{ {all}.size() }}\n    \
         #[inline(always)] fn put(&self, out: &mut Out) {{ {all}.put(out) }}\n}}\n",
        declarations(members)
    )
}

fn wrapper(module: &str, function: &Function) -> String {
    let id = format!("({:?}, {})", function.api, function.cid);
    let enter = match function.role() {
        Some(Role::Launch) => format!("launching[{0}]({id}, {0})", stream(function)),
        Some(Role::Capture { begins }) => {
            format!("capturing[]({id}, ({:?}, {begins}))", function.name)
        }
        Some(Role::Doorbell) => format!("doorbell[]({id}, c_signal)"),
        _ if function.does().is_some() => {
            format!("rccl[]({}, {})", function.cid, rccl::task(function))
        }
        _ if function.launches_graph() => {
            format!("replaying[]({id}, ({:?}, c_graphExec, {}))", function.name, stream(function))
        }
        _ if function.queues() => {
            let work = [stream(function), direction(function), bytes(function)];
            format!("queuing[]({id}, ({}))", work.join(", "))
        }
        _ => format!("plain[]({id})"),
    };
    let argument = |(name, kind): &(String, String)| match kind.as_str() {
        "str" => format!("call::string(c_{name})"),
        _ => format!("c_{name}"),
    };
    let out = function
        .out()
        .map(|(name, kind)| format!("call::result::<{}>(*result, c_{name})", rust_type(kind)));
    let results = match function.does() {
        Some(_) => "()".into(),
        None => format!("|result| {}", payload(["*result".to_owned()].into_iter().chain(out))),
    };
    format!(
        "wrapper!({module}({}) -> {}, {enter}, || {}, {results});\n",
        declarations(&function.arguments),
        rust_type(function.returns()),
        payload(function.recorded_arguments().map(argument)),
    )
}

/// The second wrapper of a launch, copy or fill that names a stream, and its `Capturable`.
fn capturable(module: &str, function: &Function) -> Option<(String, String)> {
    let is_launch = function.role() == Some(Role::Launch);
    let [is_copy, is_fill] = ["Memcpy", "Memset"].map(|word| function.name.contains(word));
    stream_argument(function).filter(|_| function.queues() && (is_launch || is_copy || is_fill))?;
    let (module, arguments) = (format!("{module}_captured"), declarations(&function.arguments));
    let work = format!("({}, {is_launch}, {})", stream(function), bytes(function));
    Some((
        format!("wrapper!({module}({arguments}) -> i32, capturable[]({work}), (), ());\n"),
        format!(
            "Capturable {{ is_copy: {is_copy}, wrapper: {module}::wrapper as *const (), \
             original: &{module}::ORIGINAL }}"
        ),
    ))
}

fn stream_argument(function: &Function) -> Option<&'static str> {
    let has = |argument: &&str| function.arguments.iter().any(|(name, _)| name == argument);
    ["stream", "hStream", "config"].into_iter().find(has)
}

/// The HIP stream to which a function's work goes.
fn stream(function: &Function) -> String {
    let handle = match stream_argument(function) {
        _ if function.api != ApiId::HIP => "NO_STREAM".into(),
        Some("config") => "call::configured_stream(c_config)".into(),
        Some(argument) => format!("c_{argument}"),
        // Such a launch has a stream for each device, or one that an earlier call has named.
        None if function.role() == Some(Role::Launch) => "NO_STREAM".into(),
        None => "0".into(),
    };
    if function.name.ends_with("_spt") { format!("context::per_thread({handle})") } else { handle }
}

fn direction(function: &Function) -> String {
    match function.get("direction") {
        None => "Transfer::Undirected".into(),
        Some("HtoD") => "Transfer::HostToDevice".into(),
        Some("DtoH") => "Transfer::DeviceToHost".into(),
        Some("DtoD") => "Transfer::DeviceToDevice".into(),
        Some(argument) => format!("Transfer::of_memcpy_kind(c_{argument})"),
    }
}

fn bytes(function: &Function) -> String {
    let Some(product) = function.get("bytes") else { return "0".into() };
    if let Some((argument, offsets)) =
        product.strip_prefix('@').and_then(|rest| rest.split_once(':'))
    {
        return format!("call::volume(c_{argument}, &[{}])", offsets.replace('*', ", "));
    }
    let factor = |word: &str| match word.parse::<u64>() {
        Ok(number) => format!(".wrapping_mul({number})"),
        Err(_) => format!(".wrapping_mul(c_{} as u64)", word.replace('.', ".c_")),
    };
    format!("1u64{}", product.split('*').map(factor).collect::<String>())
}
