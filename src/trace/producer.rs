//! Tells our metadata from that of other tracers, and names those.

use memchr::memmem;
use regex_lite::Regex;
use rocprof_rs::text::printable;

use crate::util::format::clipped;

pub const OURS: &str = "rocprof-rs";
pub const NOT_OURS: &str = "this is not the metadata of a rocprof-rs trace";

pub fn is_ours(metadata: &[u8]) -> bool {
    memmem::find(metadata, format!("producer = \"{OURS}\"").as_bytes()).is_some()
}

/// `None` for our own, and for what may be that with damage.
pub fn complaint(metadata: &[u8]) -> Option<String> {
    let name = (!is_ours(metadata)).then(|| name(&String::from_utf8_lossy(metadata)))??;
    Some(format!(
        "this is a trace of {name}, and rocprof-rs reads only its own; open it with babeltrace2 or \
         Trace Compass"
    ))
}

/// The text may be cut into packets, as LTTng's is, or be the JSON of CTF 2.
fn name(metadata: &str) -> Option<String> {
    let value = |key: &str| {
        let entry = format!(r#"\b{key}"?\s*[=:]\s*"([^"]+)"[^}}]*\}}"#);
        let found = Regex::new(&entry).expect("it is valid").captures(metadata)?;
        Some(printable(clipped(&found[1], 60).as_bytes()))
    };
    let has_any = |words: &[&str]| words.iter().any(|word| metadata.contains(word));
    let Some(name) = value("producer").or_else(|| value("tracer_name")) else {
        let is_ctf = has_any(&["stream {", "\"preamble\""]) && !has_any(&[OURS]);
        return is_ctf.then(|| "a tracer that does not name itself".into());
    };
    match &*name {
        "barectf" if has_any(&[OURS]) => None,
        "barectf" if has_any(&["rocprofiler_version", "hip_api", "hsa_api", "roctx"]) => {
            Some("the CTF plugin of rocprof or rocprofv2 (barectf)".into())
        }
        _ if name.starts_with("lttng") => Some(format!("LTTng ({name})")),
        _ => Some(name),
    }
}
