//! Our writer against a tracer that barectf generates for the same framing.

#[path = "e2e/support/mod.rs"]
mod support;

use std::fs;

use crate::support::{Rocprof, only, program, source};

#[test]
fn barectf_writes_the_same_bytes_for_the_same_events() {
    let run = Rocprof::bare().args(["-d", "out"]).arg(program("many_markers.c")).run();
    let trace = run.trace().in_files("roctx");
    let name = only(trace.files().into_iter().filter(|name| name.contains("roctx")));
    let ours = fs::read(run.path("out/CTF_trace").join(name)).unwrap();
    assert_eq!(trace.events.len(), 15_000);

    let line = |event: &crate::support::Event| match event.name.as_str() {
        "roctx_begin" => {
            format!("b {} {} {}\n", event.time, event.number("range_id"), event.text("message"))
        }
        "roctx_end" => format!("e {} {} -\n", event.time, event.number("range_id")),
        _ => format!("m {} 0 {}\n", event.time, event.text("message")),
    };
    let script = r#"barectf generate "$0/config.yaml" && cc -I. barectf.c "$0/replay.c" -o replay && exec ./replay "$@""#;
    let owner = ["pid", "thread_id"].map(|field| trace.events[0].number(field).to_string());
    let replay = Rocprof::other("sh")
        .args(["-c", script])
        .arg(source("barectf"))
        .args(owner)
        .arg(ours.len().to_string());
    let replay = replay.stdin(trace.events.iter().map(line).collect::<String>()).run();
    let theirs = fs::read(replay.path("replayed")).unwrap();
    let first_difference = ours.iter().zip(&theirs).position(|(ours, theirs)| ours != theirs);
    assert_eq!((first_difference, ours.len()), (None, theirs.len()));
}
