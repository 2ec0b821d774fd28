//! Many processes and threads in one trace.

use std::collections::{HashMap, HashSet};
use std::fs;

use crate::support::{Rocprof, STAGING, Trace, assert_launched_by, only, program, wait_for_end};

fn script(text: &str) -> Rocprof {
    Rocprof::on_virtual_gpu().env("STEPS", program("scripted.hip")).args(["sh", "-ec", text])
}

#[test]
fn children_and_grandchildren_are_traced_and_their_ids_differ() {
    let run = script(
        r#""$STEPS" launch tick sync say child sh '"$STEPS" launch tock launch tick sync say grandchild'"#,
    )
    .run();
    let trace = run.trace_with_kernels(3);
    let kernels = trace.kernels();
    let ran: Vec<_> = kernels.iter().map(|one| (one.begin.number("pid"), one.name())).collect();
    let (child, grandchild) = (run.pid_of("child"), run.pid_of("grandchild"));
    assert_eq!(ran, [(child, "tick"), (grandchild, "tock"), (grandchild, "tick")]);
    assert_launched_by(&kernels, &trace.calls("hipLaunchKernel"));
    assert_ne!(kernels[0].begin.number("queue_id"), kernels[1].begin.number("queue_id"));
    // The shells between them have left nothing.
    assert_eq!(trace.named("process_start").len(), 2);
}

#[test]
fn helpers_that_never_touch_rocm_leave_no_file_and_print_nothing() {
    let helpers = ["--quiet", "sh", "-c", "ls / | sort | cat >/dev/null; (true)"];
    let run = Rocprof::on_virtual_gpu().args(helpers).run();
    assert_eq!((run.stdout.as_str(), run.stderr.as_str()), ("", ""));
    let files = run.trace().files();
    assert!(files.iter().all(|name| name.ends_with("_stream")), "{files:?}");
    assert!(!run.path(STAGING).exists());
}

#[test]
fn a_program_that_outlives_the_launcher_completes_its_own_trace() {
    let run = script(
        r#""$STEPS" marks 5 say orphan sh 'touch ready' await go marks 5 kernels 3 &
           "$STEPS" await ready"#,
    )
    .run();
    run.assert_says("still running and recording: 1 process");
    fs::write(run.path("go"), "").unwrap();
    wait_for_end(run.pid_of("orphan"));
    run.trace_with_kernels(3).assert_numbered_marks(10);
    assert!(!run.path(STAGING).exists());
}

#[test]
fn a_program_that_starts_after_the_launcher_has_gone_is_traced() {
    let run = script(
        r#"(until [ -e go ] || [ ! -e out ]; do sleep 0.01; done; exec "$STEPS" kernels 3) &
           echo "late pid=$!""#,
    )
    .run();
    fs::write(run.path("go"), "").unwrap();
    wait_for_end(run.pid_of("late"));
    run.trace_with_kernels(3);
}

#[test]
fn forks_among_tracing_threads_neither_hang_nor_repeat_events() {
    let run = Rocprof::on_virtual_gpu().steps("say parent kernels 1 forks 30").run();
    let rounds = run.printed_once("forks").number("rounds") as usize;
    let trace = run.trace_with_kernels(rounds + 1);
    assert_eq!(trace.calls("hipGetDevice").len(), rounds);
    let marks = trace.named("roctx_mark").into_iter();
    let (own, children): (Vec<_>, Vec<_>) =
        marks.partition(|mark| mark.number("pid") == run.pid_of("parent"));
    let numbers: HashSet<_> = own.iter().map(|mark| mark.text("message")).collect();
    assert_eq!((own.len(), numbers.len()), (rounds, rounds));
    assert_eq!(children.iter().map(|mark| mark.text("message")).collect::<Vec<_>>(), ["child"; 30]);
    assert_eq!(trace.endings(), [1; 31]);
}

#[test]
fn a_library_s_fork_handler_can_make_traced_calls() {
    let preload = r#"LD_PRELOAD=$LD_PRELOAD:$HANDLER exec "$STEPS" kernels 1 forks 1"#;
    let trace = script(preload).env("HANDLER", program("fork_handler.c")).run().trace();
    assert_eq!(trace.marks().iter().filter(|mark| **mark == "handler").count(), 1);
}

/// Runs threads that each make `calls` calls and marks, and reads them under the usual `ulimit -n`.
fn assert_threads_are_whole(step: &str, threads: usize, calls: usize) {
    let steps = format!("limit descriptors 1024 {step} {threads}");
    let run = Rocprof::on_virtual_gpu().steps(&steps).run();
    let read = ["-c", r#"ulimit -n 1024 && babeltrace2 -o dummy "$0""#];
    Rocprof::other("sh").args(read).arg(run.path("out/CTF_trace")).run();

    let trace: Trace = run.trace();
    trace.assert_complete();
    assert_eq!(trace.calls("hipGetDevice").len(), threads * calls);
    let mut threads_of_mark = HashMap::<_, Vec<_>>::new();
    for mark in trace.named("roctx_mark") {
        threads_of_mark.entry(mark.text("message")).or_default().push(mark.number("thread_id"));
    }
    assert_eq!(threads_of_mark.len(), threads);
    let mut callers: Vec<_> =
        trace.calls("hipGetDevice").iter().map(|call| call.thread()).collect();
    let mut markers = Vec::new();
    for tids in threads_of_mark.into_values() {
        assert_eq!(tids.len(), calls);
        only(tids.iter().collect::<HashSet<_>>());
        markers.extend(tids);
    }
    callers.sort();
    markers.sort();
    assert!(callers == markers);
}

#[test]
fn a_thousand_live_threads() {
    assert_threads_are_whole("live-threads", 1000, 2);
}

#[test]
fn ten_thousand_short_threads() {
    assert_threads_are_whole("short-threads", 10_000, 1);
}
