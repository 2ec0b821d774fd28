use serde_json::json;

use crate::builder::Builder;
use crate::support::{Folder, Output};

fn check(change: impl FnOnce(&mut Builder)) -> Output {
    let folder = Folder::with(|trace| {
        trace.kernel("k", 10, 100, 200);
        change(trace);
    });
    folder.run("check out")
}

#[test]
fn a_whole_trace_passes() {
    check(|trace| trace.notice("hip", false, "by the way"))
        .exits(0)
        .says("1 kernel, 1 hip")
        .says("by the way")
        .says("is whole");
    // A thread that still waits when the program exits in good order.
    check(|trace| _ = trace.call("hipDeviceSynchronize", 300, None))
        .exits(0)
        .says("hipDeviceSynchronize on thread 100");
    check(|trace| trace.count("abandoned_calls", 2)).exits(0).says("2 calls left by a jump");
    check(|trace| trace.end_process(false)).exits(0).says("abrupt");
}

#[test]
fn an_empty_trace_fails() {
    let output = Folder::with(|_| {}).run("check out --format json").exits(1);
    assert_eq!(output.json()["verdict"], json!("empty"));
}

#[test]
fn every_kind_of_loss_fails() {
    check(|trace| trace.discard(4)).exits(1).says("lost 4 events").says("is lossy");
    check(|trace| trace.count("lost", 1)).exits(1).says("lost 1 event");
    check(|trace| trace.notice("hsa", true, "linked statically"))
        .exits(1)
        .says("not hooked  hsa: linked statically");
    check(|trace| trace.count("hip_events", 4)).exits(1).says("wrote 4 hip_events, and 2 are here");
}

#[test]
fn an_unfinished_trace_fails() {
    check(|trace| trace.start_process(4_000_000, -1, "gfx90a"))
        .exits(1)
        .says("rocprof-rs recover")
        .says("is unfinished");
    let killed = check(|trace| {
        trace.call("hipDeviceSynchronize", 300, None);
        trace.end_process(false);
    });
    killed.exits(1).says("ended inside a HIP call");
}
