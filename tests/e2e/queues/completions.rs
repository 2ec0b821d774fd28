//! The program's own completion signals, and what it has learnt from them when it dies.

use std::collections::HashSet;
use std::os::unix::process::ExitStatusExt;

use super::{case, case_with, lossy_trace};
use crate::support::{Rocprof, Run, assert_copies_match, only};

const PROGRAM: &str = "hsa_completions.c";

/// How many of the device's packets of this type completed the program's shared signal.
fn completions_by(run: &Run, kind: &str) -> usize {
    let (log, shared) = (run.gpu_log(), run.printed_once("shared").number("signal"));
    log.of("aql")
        .filter(|line| line.text("type") == kind && line.number("signal") == shared)
        .count()
}

#[test]
fn a_shared_signal_that_a_gpu_waits_for_stays_in_every_packet() {
    let run = case(PROGRAM, "awaited_before").run();
    lossy_trace(&run, 8, "could have delayed a GPU");
    assert_eq!(completions_by(&run, "dispatch"), 8);
}

#[test]
fn the_last_sharer_keeps_the_signal_and_the_gpu_itself_relays_the_others() {
    let run = case(PROGRAM, "awaited_after").run();
    run.trace_with_kernels(8);
    assert_eq!(["barrier_and", "dispatch"].map(|kind| completions_by(&run, kind)), [7, 1]);
    let last = run.gpu_log().kernels()[7].number("signal");
    assert_eq!(last, run.printed_once("shared").number("signal"));
}

#[test]
fn copies_that_share_a_signal_are_relayed_by_the_gpu_too() {
    let run = case(PROGRAM, "copies_awaited_after").run();
    let trace = run.trace_with_kernels(0);
    assert_copies_match(&trace, &run.gpu_log());
    assert_eq!((trace.copies().len(), completions_by(&run, "barrier_and")), (8, 7));
}

#[test]
fn loads_and_stores_of_a_shared_signal_never_overtake_its_relays() {
    let rocprof = Rocprof::on_virtual_gpu().words("--virtual-kernel-time 0us");
    case_with(rocprof, PROGRAM, "overtaken").run().trace_with_kernels(3 * 200);
}

#[test]
fn a_borrowed_signal_can_be_set_in_any_way_and_given_to_any_work() {
    let run = case(PROGRAM, "used_again").run();
    let trace = run.trace_with_kernels(200);
    assert_eq!(trace.copies().len(), 100);
    assert_copies_match(&trace, &run.gpu_log());
}

#[test]
fn a_signal_that_we_did_not_see_made_is_not_touched() {
    let run = case(PROGRAM, "bare_signal").run();
    lossy_trace(&run, 1, "did not see the runtime make it");
    assert_eq!(completions_by(&run, "dispatch"), 1);
}

#[test]
fn a_signal_that_is_destroyed_under_its_kernel_costs_only_that_kernel() {
    let run = case(PROGRAM, "destroyed_early").run();
    assert_eq!(lossy_trace(&run, 1, "destroyed the completion signal").kernels().len(), 10);
}

#[test]
fn shared_copies_that_wait_for_each_other_need_only_one_queue_of_ours() {
    let run = case(PROGRAM, "chained_rows").run();
    assert_eq!(run.trace_with_kernels(0).copies().len(), 80);
    let log = run.gpu_log();
    let barriers = log.of("aql").filter(|line| line.text("type") == "barrier_and");
    only(barriers.map(|line| line.number("hsa_queue")).collect::<HashSet<_>>());
}

#[test]
fn hips_strided_copies_between_the_kernels_of_a_stream_are_all_timed() {
    let rocprof = Rocprof::on_virtual_gpu().words("--virtual-kernel-time 10ms");
    let run = rocprof.steps("strided-copies 20 sync").run();
    let trace = run.trace_with_kernels(20);
    assert_eq!(trace.copies().len(), 20 * 10);
    assert_copies_match(&trace, &run.gpu_log());
}

#[test]
fn an_exit_from_a_signal_handler_that_interrupts_us_does_not_hang() {
    for _ in 0..4 {
        let trace = case(PROGRAM, "exit_in_handler").run().trace();
        assert_eq!(trace.kernels().len() + trace.named("unfinished_operation").len(), 1);
    }
}

fn logging_at_once() -> Rocprof {
    Rocprof::on_virtual_gpu().env("ROCPROF_RS_VGPU_LOG_SYNC", "1")
}

#[test]
fn kernels_that_any_kind_of_wait_proved_finished_survive_a_kill_that_follows_at_once() {
    for name in ["die_after_wait", "die_after_load", "die_after_wait_for_any", "die_in_handler"] {
        let run = case_with(logging_at_once(), PROGRAM, name).finish();
        assert_eq!(run.status.signal(), Some(libc::SIGKILL), "{name}");
        run.trace_with_kernels(10);
    }
}

#[test]
fn kernels_and_copies_that_hip_waited_for_survive_an_abort_that_follows_at_once() {
    for wait in ["sync", "sync-event", "poll-stream", "download"] {
        let run = logging_at_once().steps(&format!("kernels 20 launch tock {wait} abort")).finish();
        assert_eq!(run.status.signal(), Some(libc::SIGABRT), "{wait}");
        let trace = run.trace_with_kernels(21);
        assert_copies_match(&trace, &run.gpu_log());
        assert_eq!(trace.copies().is_empty(), wait != "download");
        run.assert_says(" 21 kernels");
        assert!(!run.stderr.contains("never finished"), "{wait}");
    }
}
