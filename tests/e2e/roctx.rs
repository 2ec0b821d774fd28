//! ROCTx in a program with no ROCTx library. `by_stack` has the tests with real libraries.

use crate::support::{Rocprof, assert_balanced_markers, is_close, program};

#[test]
fn marks_and_ranges_are_recorded_across_threads() {
    let run = Rocprof::on_virtual_gpu()
        .arg("--roctx-trace")
        .arg(program("markers.c"))
        .arg("balanced")
        .run();
    assert_balanced_markers(&run, &run.trace());
}

#[test]
fn unbalanced_ranges_are_kept_and_counted() {
    let run = Rocprof::on_virtual_gpu().arg(program("markers.c")).arg("unbalanced").run();
    let trace = run.trace();
    let begun: Vec<_> =
        trace.named("roctx_begin").iter().map(|begin| begin.text("message")).collect();
    assert_eq!(begun, ["never popped", "never stopped"]);
    let ended: Vec<_> = trace.named("roctx_end").iter().map(|end| end.number("range_id")).collect();
    assert_eq!(ended, [0, 0]);
    assert_eq!(trace.count("unbalanced_ranges"), 4);
}

#[test]
fn times_follow_the_boot_clock_across_a_long_pause() {
    let run = Rocprof::on_virtual_gpu().arg(program("markers.c")).arg("pause").run();
    let trace = run.trace();
    let marks = trace.named("roctx_mark");
    assert_eq!(marks.len(), 2);
    for (mark, printed) in marks.iter().zip(run.printed("mark")) {
        let nearest = mark.time.clamp(printed.number("before"), printed.number("after"));
        assert!(is_close(mark.time, nearest), "{mark:?} is outside {printed:?}");
    }
}

#[test]
fn a_stream_that_was_quiet_for_long_keeps_its_times_while_another_is_busy() {
    let trace =
        Rocprof::on_virtual_gpu().steps("marks 1 idle 4400 calls 100 marks 1").run().trace();
    let last_call = trace.calls("hipGetDevice")[99].end.time;
    assert!(trace.named("roctx_mark")[1].time > last_call);
}
