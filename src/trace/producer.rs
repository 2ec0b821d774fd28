//! Tells our metadata from that of other tracers, and names those.

use memchr::memmem;
use regex_lite::Regex;
use rocprof_rs::text::printable;

use crate::util::format::clipped;

pub const OURS: &str = "rocprof-rs";

/// `None` for our own.
pub fn complaint(metadata: &[u8]) -> Option<String> {
    if memmem::find(metadata, format!("producer = \"{OURS}\"").as_bytes()).is_some() {
        return None;
    }
    Some(match name(&String::from_utf8_lossy(metadata)) {
        Some(name) => format!(
            "this is a trace of {name}, and rocprof-rs reads only its own; open it with babeltrace2 \
             or Trace Compass"
        ),
        None => "this is not the metadata of a rocprof-rs trace".into(),
    })
}

/// The text may be cut into packets, as LTTng's is, or be the JSON of CTF 2.
fn name(metadata: &str) -> Option<String> {
    let value = |key: &str| {
        let entry = Regex::new(&format!(r#"\b{key}"?\s*[=:]\s*"([^"]+)""#)).expect("it is valid");
        Some(printable(clipped(&entry.captures(metadata)?[1], 60).as_bytes()))
    };
    let tracer = value("producer").or_else(|| value("tracer_name"));
    let is_rocms = ["rocprofiler_version", "hip_api", "hsa_api", "roctx"]
        .iter()
        .any(|it| metadata.contains(it));
    Some(match tracer {
        Some(name) if name.starts_with("lttng") => format!("LTTng ({name})"),
        Some(name) if name == "barectf" && is_rocms => {
            "the CTF plugin of rocprof or rocprofv2 (barectf)".into()
        }
        Some(name) => name,
        None if metadata.contains("CTF 1.") || metadata.contains("\"preamble\"") => {
            "a tracer that does not name itself".into()
        }
        None => return None,
    })
}
