//! How packets get into a queue. `hsa_queues.c` ends each case with one kernel of grid 1.

use std::collections::HashSet;
use std::os::unix::process::ExitStatusExt;

use super::{assert_reported_as_lossy, case, case_with, lossy_trace};
use crate::support::{Rocprof, Run, Trace, code_object, only, program};

const PROGRAM: &str = "hsa_queues.c";

fn run(name: &str) -> Run {
    case(PROGRAM, name).run()
}

fn untraced(name: &str) -> Rocprof {
    case_with(Rocprof::on_virtual_gpu().arg("--no-trace"), PROGRAM, name)
}

fn grids(trace: &Trace) -> Vec<u64> {
    trace.kernels().iter().map(|kernel| kernel.begin.number("grid_x")).collect()
}

/// HIP picks the queue for a stream by its depth.
#[test]
fn a_queue_is_as_deep_as_it_is_untraced() {
    let traced = run("depth");
    traced.trace_with_kernels(64);
    for run in [traced, untraced("depth").run()] {
        assert_eq!(run.printed_once("depth").number("packets"), 64);
    }
}

#[test]
fn a_packet_behind_an_unwritten_one_goes_with_that_ones_doorbell_and_keeps_its_thread() {
    let trace = run("out_of_order").trace_with_kernels(3);
    let [first, second] = [0, 1].map(|n| trace.kernels()[n].begin.numbers(["tid", "grid_x"]));
    assert!(first[0] == first[1] && second[0] == second[1] && first != second);
}

#[test]
fn the_last_laps_packet_is_not_taken_for_one_that_is_reserved_beyond_a_full_ring() {
    let trace = run("beyond_the_ring").trace_with_kernels(65);
    assert!(grids(&trace).into_iter().eq((1..=64).chain([1])));
}

#[test]
fn a_batch_that_is_larger_than_the_ring_has_one_origin() {
    let trace = run("large_batch").trace_with_kernels(3 * 64 + 1);
    let kernels = trace.kernels();
    let ids: HashSet<_> = kernels[..3 * 64].iter().map(|kernel| kernel.correlation_id()).collect();
    assert_ne!(only(ids), 0);
}

#[test]
fn a_header_that_is_set_after_its_doorbell_still_runs() {
    assert_eq!(grids(&run("late_header").trace_with_kernels(2)), [2, 1]);
}

#[test]
fn stored_and_swapped_indices_and_silent_doorbells_work() {
    let trace = run("store_and_swap").trace_with_kernels(3);
    assert_eq!(grids(&trace), [2, 3, 1]);
    assert!(trace.kernels().iter().all(|kernel| kernel.correlation_id() != 0));
}

#[test]
fn a_pause_between_a_reservation_and_its_doorbell_loses_no_packet() {
    let run = run("pause_and_resume");
    let trace = run.trace();
    trace.assert_complete();
    assert_eq!(run.gpu_log().kernels().len(), 199);
    assert!(grids(&trace).into_iter().eq((2..200).step_by(2).chain([1])));
}

#[test]
fn a_cooperative_queue_is_watched_until_its_last_user_destroys_it() {
    assert_eq!(run("cooperative").trace_with_kernels(4).named("queue").len(), 2);
}

#[test]
fn kernels_that_are_queued_without_the_api_run_and_are_counted() {
    let run = run("without_the_api");
    assert_eq!(grids(&lossy_trace(&run, 3, "without the HSA API")), [1, 1]);
    assert_eq!(run.gpu_log().kernels().len(), 5);
}

#[test]
fn profiling_is_on_from_the_start_and_our_signals_are_the_runtimes_and_have_no_event() {
    run("our_signal").trace_with_kernels(2);
}

/// The program asks for the times of a kernel that has not run, which spoils the runtime's rate for
/// ticks from before its start. With a slow clock, every kernel of the run is near to those.
#[test]
fn kernels_just_after_the_runtimes_start_have_their_true_times() {
    let run = case(PROGRAM, "our_signal").env("ROCPROF_RS_VGPU_CLOCK_HZ", "1000000").run();
    let (trace, log) = (run.trace(), run.gpu_log());
    trace.assert_complete();
    assert_eq!([trace.kernels().len(), log.kernels().len()], [2; 2]);
    for (kernel, line) in trace.kernels().iter().zip(log.kernels()) {
        // A tick is a microsecond here.
        let is_near = |time: u64, key| time.abs_diff(line.number(key)) <= 10_000;
        let is_true = is_near(kernel.begin.time, "start") && is_near(kernel.end.time, "end");
        assert!(is_true, "the trace has {kernel:#?}\nand the GPU ran {line:?}");
    }
}

#[test]
fn a_cluster_dispatch_is_timed_with_its_whole_grid() {
    let trace = run("cluster").trace_with_kernels(3);
    assert_eq!(trace.kernels()[0].begin.xyz("grid"), [5 * 2 * 64, 6 * 3 * 2, 7 * 4]);
    assert_eq!(trace.count("unknown_packets"), 0);
}

/// Its event is also in the metadata ring, which we do not patch.
#[test]
fn the_signal_of_a_cluster_dispatch_is_never_replaced() {
    let run = run("cluster_sharing");
    lossy_trace(&run, 2, "shares its completion signal");
    let (log, shared) = (run.gpu_log(), run.printed_once("shared").number("signal"));
    assert!(log.kernels()[..2].iter().all(|kernel| kernel.number("signal") == shared));
}

#[test]
fn pm4_packets_are_counted_as_what_may_hide_kernels() {
    let run = run("pm4");
    assert_eq!(run.trace().count("pm4_packets"), 3);
    assert_reported_as_lossy(&run, "3 of the queued packets held PM4 commands");
}

#[test]
fn a_malformed_packet_gives_the_same_fault_as_untraced() {
    let fault = |rocprof: Rocprof| {
        let run = rocprof.finish();
        assert_eq!(run.status.signal(), Some(libc::SIGABRT));
        only(run.stderr.lines().filter(|line| line.contains("virtual GPU:"))).to_owned()
    };
    for name in ["bad_header", "bad_signal", "no_kernel"] {
        assert_eq!(fault(case(PROGRAM, name)), fault(untraced(name)), "{name}");
    }
}

#[test]
fn a_hundred_kernels_that_overlap_on_one_queue_need_no_late_stream() {
    for name in ["nested", "staggered"] {
        let rocprof = Rocprof::on_virtual_gpu().env("ROCPROF_RS_VGPU_OVERLAP", "128");
        let rocprof = rocprof.env("KERNEL", "vgpu_grid_us.kd").arg(program(PROGRAM));
        let trace =
            rocprof.arg(code_object("vgpu_grid_us")).arg(name).run().trace_with_kernels(101);
        assert_eq!(trace.count("late_operations"), 0, "{name}");
        assert!(trace.count("overlapping_operations") > 64, "{name}");
    }
}

#[test]
fn the_runtimes_options_that_would_hide_a_queue_are_switched_off() {
    let names = ["DEBUG_CLR_DIRECT_DOORBELL", "HSA_ALLOCATE_QUEUE_DEV_MEM"];
    let rocprof = Rocprof::on_virtual_gpu().env(names[0], "1").env(names[1], "1");
    let run = rocprof.arg("printenv").args(names).run();
    assert_eq!(run.stdout, "0\n0\n");
    names.iter().for_each(|name| run.assert_says(&format!("{name} is set to 0")));
}

#[test]
fn queues_are_left_alone_if_the_program_switches_direct_doorbells_on_again() {
    let rocprof = Rocprof::on_virtual_gpu().words("env DEBUG_CLR_DIRECT_DOORBELL=1");
    let run = case_with(rocprof, PROGRAM, "cluster").run();
    assert!(lossy_trace(&run, 0, "DEBUG_CLR_DIRECT_DOORBELL").kernels().is_empty());
    assert_eq!(run.gpu_log().kernels()[0].number("signal"), 0);
}
