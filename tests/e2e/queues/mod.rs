//! Kernels on the program's own queues: every way in which a write index of ours could go wrong.

mod completions;
mod launches;
mod other_tools;
mod producers;

use crate::support::{Rocprof, Run, Trace, code_object, only, program};

fn case(file: &str, name: &str) -> Rocprof {
    case_with(Rocprof::on_virtual_gpu(), file, name)
}

/// A packet that gets no doorbell then never runs.
fn case_with(rocprof: Rocprof, file: &str, name: &str) -> Rocprof {
    let rocprof = rocprof.env("ROCPROF_RS_VGPU_AWAIT_DOORBELL", "1");
    rocprof.args([program(file), code_object("loaded")]).arg(name)
}

/// The trace lacks exactly this many operations, for the one reason, which the summary gives.
#[track_caller]
fn lossy_trace(run: &Run, operations: u64, reason: &str) -> Trace {
    let trace = run.trace();
    assert_eq!(trace.count("lost"), 2 * operations);
    let notice = only(trace.missing());
    assert!(notice.contains(reason), "{notice}");
    assert_reported_as_lossy(run, notice);
    trace
}

#[track_caller]
fn assert_reported_as_lossy(run: &Run, reason: &str) {
    run.assert_says(reason);
    let check = run.then().words("check out").finish();
    assert_eq!(check.status.code(), Some(1));
    assert!(check.stdout.contains("The trace is lossy"), "{}", check.stdout);
}
