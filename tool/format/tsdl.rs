//! Writes the schema as the text of a CTF 1.8 `metadata` file.

use std::fmt::{self, Write};

use super::api::{self, Enumeration};
use super::calls::{ABANDONED_ID, ABANDONED_NAME, CallClass};
use super::exchange::{Form, Pattern};
use super::payload::Type;
use super::schema::{Class, Event, EventClass, Fields};
use super::{LAYOUT_VERSION, events, ioctls, labels};

const KEYWORDS: [&str; 25] = [
    "align",
    "callsite",
    "char",
    "clock",
    "const",
    "double",
    "enum",
    "env",
    "event",
    "float",
    "floating_point",
    "int",
    "integer",
    "long",
    "short",
    "signed",
    "stream",
    "string",
    "struct",
    "trace",
    "typealias",
    "typedef",
    "unsigned",
    "variant",
    "void",
];

/// What the metadata says about the run.
pub struct Environment<'a> {
    pub host: &'a [u8],
    pub simulated: bool,
    /// The time of day at which `CLOCK_BOOTTIME` was 0, in nanoseconds.
    pub boot_epoch: u64,
}

/// Its one line in `env`, so that a later run on the virtual GPU can correct it.
pub fn simulated_line(simulated: bool) -> String {
    format!("\tsimulated = {};\n", u8::from(simulated))
}

pub fn metadata(environment: &Environment) -> String {
    let mut text = String::with_capacity(1 << 19);
    // Writing to a string cannot fail.
    let _ = preamble(&mut text, environment).and_then(|()| streams(&mut text));
    text
}

/// The part of a metadata text that says how to decode events. Runs can share a trace if it is equal.
pub fn layout(metadata: &str) -> &str {
    metadata.split_once("} := label_t;\n").map_or("", |(_, layout)| layout)
}

fn preamble(out: &mut String, environment: &Environment) -> fmt::Result {
    writeln!(out, "/* CTF 1.8 */\n")?;
    for bits in [8, 16, 32, 64] {
        writeln!(
            out,
            "typealias integer {{ size = {bits}; align = 8; signed = false; }} := u{bits};"
        )?;
        writeln!(
            out,
            "typealias integer {{ size = {bits}; align = 8; signed = true; }} := i{bits};"
        )?;
    }
    write!(
        out,
        "typealias integer {{ size = 64; align = 8; signed = false; base = 16; }} := x64;
typealias floating_point {{ exp_dig = 8; mant_dig = 24; align = 8; }} := f32;
typealias floating_point {{ exp_dig = 11; mant_dig = 53; align = 8; }} := f64;

trace {{
\tmajor = 1;
\tminor = 8;
\tbyte_order = le;
\tpacket.header := struct {{ u32 magic; u64 stream_id; }} align(8);
}};

env {{
\tdomain = \"bare\";
\ttracer_name = \"barectf\";
\ttracer_major = 3;
\ttracer_minor = 1;
\ttracer_patch = 0;
\trocprofiler_version = \"rocprof-rs {version}\";
\tproducer = \"rocprof-rs\";
\tlayout_version = {LAYOUT_VERSION};
\thostname = \"{host}\";
{simulated}{calls}}};

clock {{
\tname = monotonic;
\tfreq = 1000000000;
\tprecision = 0;
\toffset_s = {seconds};
\toffset = {nanoseconds};
\tabsolute = true;
}};

typealias integer {{ size = 32; align = 8; signed = false; map = clock.monotonic.value; }} := ts32;
typealias integer {{ size = 64; align = 8; signed = false; map = clock.monotonic.value; }} := ts64;
",
        version = env!("CARGO_PKG_VERSION"),
        host = labels::escaped(environment.host),
        simulated = simulated_line(environment.simulated),
        calls = call_declarations(),
        seconds = environment.boot_epoch / 1_000_000_000,
        nanoseconds = environment.boot_epoch % 1_000_000_000,
    )?;
    out.push_str(&labels::declaration(&labels::FIXED.map(Vec::from)));
    let transfers: Vec<_> =
        (0..).zip(labels::FIXED).skip(1).map(|(value, name)| format!("{name} = {value}")).collect();
    writeln!(out, "typealias enum : u32 {{ {} }} := transfer_t;", transfers.join(", "))?;
    out.extend([Pattern::declaration(), Form::declaration()]);
    api::ENUMERATIONS.iter().try_for_each(|enumeration| enumeration_type(out, enumeration))
}

/// Programs pass values that have no name, and babeltrace 1 warns of each, so `other` fills the gaps.
fn enumeration_type(out: &mut String, enumeration: &Enumeration) -> fmt::Result {
    let mut entries = Vec::new();
    let mut next = i64::from(i32::MIN);
    for &(label, value) in enumeration.labels {
        if next < value.into() {
            entries.push(format!("other = {next} ... {}", value - 1));
        }
        entries.push(format!("\"{label}\" = {value}"));
        next = i64::from(value) + 1;
    }
    if next <= i32::MAX.into() {
        entries.push(format!("other = {next} ... {}", i32::MAX));
    }
    writeln!(out, "typealias enum : i32 {{ {} }} := {};", entries.join(", "), enumeration.name)
}

fn streams(out: &mut String) -> fmt::Result {
    for class in Class::all() {
        let owner: String =
            class.owner_fields().iter().map(|name| format!(" u32 {name};")).collect();
        write!(
            out,
            "
stream {{
\tid = {};
\tpacket.context := struct {{ u64 packet_size; u64 content_size; ts64 timestamp_begin; \
ts64 timestamp_end; u64 events_discarded;{owner} }} align(8);
\tevent.header := struct {{ u16 id; ts32 timestamp; }} align(8);
}};
",
            class.id()
        )?;
        if class == Class::Strings {
            let EventClass { name, fields, .. } = events::FunctionName::CLASS;
            for calls in CallClass::all() {
                let name = format!("{}_{name}", calls.name);
                event(out, class, calls.name_event_id(), &name, &[], fields)?;
            }
        }
        for fixed in events::all().filter(|event| event.class == class) {
            event(out, class, fixed.id, fixed.name, fixed.context, fixed.fields)?;
        }
        if let Some(calls) = CallClass::of(class) {
            call_events(out, &calls)?;
        }
        if class == Class::KfdEvents {
            let EventClass { fields, .. } = events::DriverEvent::CLASS;
            events::DRIVER_EVENTS
                .iter()
                .try_for_each(|&(id, name)| event(out, class, id, name, &[], fields))?;
        }
    }
    Ok(())
}

fn call_events(out: &mut String, calls: &CallClass) -> fmt::Result {
    let (class, [opens, closes]) = (calls.class, calls.suffixes);
    event(out, class, ABANDONED_ID, ABANDONED_NAME, &[], &[])?;
    let mut pair = |cid: u16, name: &str, begin: Fields, end: Fields| {
        event(out, class, 2 * cid, &format!("{name}{opens}"), &[], begin)?;
        event(out, class, 2 * cid + 1, &format!("{name}{closes}"), &[], end)
    };
    if class == Class::Kfd {
        return (0..).zip(ioctls::REQUESTS).try_for_each(|(cid, request)| {
            pair(cid, &request.function(), &request.begin_fields(), &request.end_fields())
        });
    }
    let mut functions = api::FUNCTIONS.iter().filter(|function| Class::Api(function.api) == class);
    functions
        .try_for_each(|function| pair(function.cid, function.name, function.begin, function.end))
}

/// The lines of `env` from which a reader learns which stream classes hold calls, and of what.
fn call_declarations() -> String {
    let declare = |CallClass { class, name, title, suffixes: [begin, end] }| {
        let keys = [("name", name), ("title", title), ("begin", begin), ("end", end)];
        keys.map(|(key, value)| format!("\tapi_{}_{key} = \"{value}\";\n", class.id()))
    };
    CallClass::all().flat_map(declare).collect()
}

fn event(
    out: &mut String,
    class: Class,
    id: u16,
    name: &str,
    context: Fields,
    fields: Fields,
) -> fmt::Result {
    write!(out, "event {{ stream_id = {}; id = {id}; name = \"{name}\";", class.id())?;
    for (scope, fields) in [("context", context), ("fields", fields)] {
        if !fields.is_empty() {
            write!(out, " {scope} := struct {{")?;
            fields.iter().try_for_each(|&(name, kind)| field(out, name, kind))?;
            write!(out, " }} align(8);")?;
        }
    }
    writeln!(out, " }};")
}

fn field(out: &mut String, name: &str, kind: Type) -> fmt::Result {
    let escape = if KEYWORDS.contains(&name) { "_" } else { "" };
    match kind {
        Type::Named(kind) => write!(out, " {kind} {escape}{name};"),
        Type::Bytes(count) => write!(out, " u8 {escape}{name}[{count}];"),
        Type::Sequence(element) => write!(out, " {element} {escape}{name}[count];"),
        Type::Group(fields) => fields.iter().try_for_each(|&(name, kind)| field(out, name, kind)),
    }
}
