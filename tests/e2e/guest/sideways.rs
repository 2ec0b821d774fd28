//! Calls that the program leaves without their returning.

use std::process::Command;

use crate::support::{Rocprof, Run, Running, Trace, assert_launched_by, only, program, wait_until};

/// The ends that are marked as abandoned, in order.
fn abandoned(trace: &Trace) -> Vec<&str> {
    let calls = trace.in_files("_api_");
    let marks = calls.events.iter().zip(&calls.events[1..]);
    let ends = marks.filter(|(mark, _)| mark.name == "call_abandoned").map(|(_, end)| end);
    let original = |end: &crate::support::Event| {
        assert_eq!(end.signed("retval"), -1);
        only(trace.events.iter().filter(|it| it.time == end.time && it.name == end.name))
    };
    ends.map(|end| original(end).name.as_str()).collect()
}

fn assert_goes_on(run: &Run, ends: &[&str]) {
    let trace = run.trace();
    trace.assert_complete();
    assert_eq!(abandoned(&trace), ends);
    assert_eq!(trace.count("abandoned_calls"), ends.len() as u64);
    assert!(trace.unfinished_calls().is_empty());
    let left = run.printed_once("left").number("time");
    assert!(trace.named("call_abandoned").iter().all(|mark| mark.time < left + 1000));
    assert_eq!(trace.calls("hsa_system_get_info").len(), 10);
}

fn leave(way: &str, flags: &str) -> Rocprof {
    let rocprof = Rocprof::on_virtual_gpu().arg("--hsa-trace").words(flags);
    rocprof.arg(program("guest/sideways.cpp")).arg(way)
}

#[test]
fn every_call_that_a_jump_or_an_exception_leaves_ends_there() {
    for way in "longjmp _longjmp fortified setcontext handler alternate-stack throw".split(' ') {
        let ends = ["hsa_agent_iterate_regions_end", "hsa_iterate_agents_end"];
        assert_goes_on(&leave(way, "").run(), &ends);
    }
}

#[test]
fn a_call_that_a_jump_stays_within_goes_on() {
    assert_goes_on(&leave("inner", "").run(), &["hsa_agent_iterate_regions_end"]);
    assert_goes_on(&leave("none", "").run(), &[]);
}

/// The live trace shows when the program is inside the call.
fn interrupt_at(running: Running, begin: &str) -> Run {
    wait_until(|| {
        let output = Command::new("babeltrace2").arg(running.path("out")).output().unwrap();
        String::from_utf8_lossy(&output.stdout).contains(begin)
    });
    running.release("go");
    let run = running.finish();
    assert!(run.status.success());
    run
}

#[test]
fn a_call_ends_with_its_thread() {
    for way in ["cancel", "pthread_exit"] {
        let running = leave(way, "--flush-rate 20ms").spawn();
        let run = interrupt_at(running, "hsa_signal_wait_scacquire_begin");
        assert_goes_on(&run, &["hsa_signal_wait_scacquire_end"]);
    }
}

#[test]
fn a_watchdog_can_call_hip_inside_a_hip_call_and_jump_out_of_that() {
    for (action, ends) in [("call", &[][..]), ("jump", &["hipEventSynchronizeEnd"])] {
        let rocprof = Rocprof::on_virtual_gpu().words("--hip-trace --flush-rate 20ms");
        let running = rocprof.arg(program("guest/watchdog.hip")).arg(action).spawn();
        let trace = interrupt_at(running, "hipEventSynchronizeBegin").trace_with_kernels(11);
        assert_eq!(abandoned(&trace), ends);
        let wait = only(trace.calls("hipEventSynchronize"));
        assert!(wait.encloses(&only(trace.calls("hipGetDeviceCount"))));
        assert_launched_by(&trace.kernels(), &trace.calls("hipLaunchKernel"));
    }
}
