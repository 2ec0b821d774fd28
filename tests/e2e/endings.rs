//! However the program ends, the trace has all that it finished, and the launcher ends the same way.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use crate::support::{Rocprof, Run, STAGING, Trace, only, program, send_signal, wait_until};

const WORK: &str = "kernels 40 calls 500 marks 500";

fn working() -> Rocprof {
    Rocprof::on_virtual_gpu().env("ROCPROF_RS_VGPU_LOG_SYNC", "1").steps(WORK)
}

#[track_caller]
fn whole_trace(run: &Run) -> Trace {
    let trace = run.trace_with_kernels(40);
    assert_eq!(trace.calls("hipLaunchKernel").len(), 40);
    assert_eq!(trace.calls("hipGetDevice").len(), 500);
    trace.assert_numbered_marks(500);
    assert!(!run.path(STAGING).exists());
    trace
}

#[track_caller]
fn assert_ended_by(run: &Run, signal: i32, name: &str) {
    assert_eq!(run.status.signal(), Some(signal));
    assert_eq!(whole_trace(run).endings(), [0]);
    run.assert_says(&format!("ended by {name}"));
}

#[test]
fn every_kind_of_exit_keeps_even_the_last_kernel() {
    for exit in ["exit", "_exit", "_Exit"] {
        let run = working().args([exit, "7"]).finish();
        assert_eq!(run.status.code(), Some(7));
        assert_eq!(whole_trace(&run).endings(), [1]);
    }
}

#[test]
fn an_abort() {
    assert_ended_by(&working().arg("abort").finish(), libc::SIGABRT, "SIGABRT");
}

#[test]
fn a_segmentation_fault() {
    assert_ended_by(&working().arg("segfault").finish(), libc::SIGSEGV, "SIGSEGV");
}

#[test]
fn sigkill_of_the_program() {
    assert_ended_by(&working().arg("kill").finish(), libc::SIGKILL, "SIGKILL");
}

#[test]
fn sigterm_to_the_launcher() {
    let mut running = working().words("say ready await never").spawn();
    running.wait_until_said("ready");
    send_signal(running.pid(), libc::SIGTERM);
    assert_ended_by(&running.finish(), libc::SIGTERM, "SIGTERM");
}

#[test]
fn ctrl_c_which_reaches_the_whole_group() {
    let mut running = working().words("say ready await never").spawn();
    running.wait_until_said("ready");
    send_signal(-running.pid(), libc::SIGINT);
    assert_ended_by(&running.finish(), libc::SIGINT, "SIGINT");
}

#[test]
fn a_program_that_is_still_dying_when_its_wrapper_script_is_gone() {
    let rocprof = Rocprof::on_virtual_gpu().env("ROCPROF_RS_VGPU_LOG_SYNC", "1");
    let wrapped = rocprof.args(["sh", "-c", r#""$@"; exit"#, "sh"]).steps(WORK);
    let mut running = wrapped.words("say ready await never").spawn();
    running.wait_until_said("ready");
    send_signal(-running.pid(), libc::SIGTERM);
    assert_ended_by(&running.finish(), libc::SIGTERM, "SIGTERM");
}

#[test]
fn exec_keeps_both_programs() {
    let run = Rocprof::on_virtual_gpu().steps(WORK).words("exec").words(WORK).run();
    let trace = run.trace();
    trace.assert_complete();
    let [first, second] = trace.named("process_start")[..] else { panic!("not two programs") };
    assert_eq!(first.number("pid"), second.number("pid"));
    assert_eq!(trace.endings(), [0, 1]);
    assert_eq!((trace.kernels().len(), trace.calls("hipGetDevice").len()), (80, 1000));
    assert_eq!(trace.marks().len(), 1000);
}

#[test]
fn calls_from_destructors_and_a_detached_thread_during_exit() {
    let run = Rocprof::on_virtual_gpu().steps("kernels 1 call-during-exit").run();
    let trace = run.trace_with_kernels(1);
    assert_eq!(trace.calls("hipPeekAtLastError").len(), 1);
    assert_eq!(trace.marks(), ["destructor"]);
    let counters = fs::read(run.path("counters")).unwrap();
    let counted = usize::from_le_bytes(*counters.first_chunk().unwrap());
    let recorded = trace.calls("hipGetLastError").len();
    assert!((counted..=counted + 1).contains(&recorded), "{recorded} of {counted}");
}

#[test]
fn signals_to_the_launcher_or_its_group_reach_the_program_once() {
    let mut running = Rocprof::bare().arg(program("signals.c")).spawn();
    running.wait_for_output("ready");
    let (launcher, group) = (running.pid(), -running.pid());
    // Real-time signals queue, so a second one cannot merge with the first.
    let signals = [
        (launcher, libc::SIGUSR1),
        (launcher, libc::SIGTERM),
        (launcher, libc::SIGHUP),
        (group, libc::SIGINT),
        (group, libc::SIGQUIT),
        (group, libc::SIGRTMIN()),
        (launcher, libc::SIGRTMIN() + 1),
    ];
    for (target, signal) in signals {
        send_signal(target, signal);
        running.wait_for_output(&format!("signal={signal} "));
    }
    // The highest number is taken last.
    send_signal(launcher, libc::SIGRTMAX());
    let run = running.finish();
    let got: Vec<_> = run.printed("got").iter().map(|got| got.number("signal") as i32).collect();
    assert_eq!(got, signals.map(|(_, signal)| signal));
    assert!(run.status.success());
}

/// The line that follows a heading of the summary.
#[track_caller]
fn listed_under<'a>(run: &'a Run, heading: &str) -> &'a str {
    run.assert_says(heading);
    run.stderr.lines().skip_while(|line| !line.contains(heading)).nth(1).unwrap().trim()
}

#[test]
fn the_summary_names_a_hung_kernel_and_the_call_that_waits_for_it() {
    let steps = "launch tick sync launch vgpu_hang launch tock say launched sync";
    let mut running = Rocprof::on_virtual_gpu().words("--flush-rate 10ms").steps(steps).spawn();
    let pid = running.wait_until_said("launched");
    // A live trace tells when the second wait has begun.
    wait_until(|| {
        let print = Rocprof::bare().words("print --name hipDeviceSynchronize");
        print.arg(running.path("out")).run().stdout.lines().count() == 2
    });
    send_signal(running.pid(), libc::SIGTERM);
    let run = running.finish();

    let waiting = format!("hipDeviceSynchronize (process {pid}, thread {pid})");
    assert_eq!(listed_under(&run, "Calls that never returned"), waiting);
    assert!(listed_under(&run, "never finished (2)").starts_with("vgpu_hang, then tock ("));
    let trace = run.trace();
    assert_eq!(only(trace.kernels()).name(), "tick");
    let launches = trace.calls("hipLaunchKernel");
    let unfinished = trace.named("unfinished_operation");
    assert_eq!(unfinished[0].number("correlation_id"), launches[1].correlation_id());
    assert_eq!(run.then().words("check out").finish().status.code(), Some(1));
}

#[test]
fn the_summary_names_a_kernel_that_faulted() {
    let run = Rocprof::on_virtual_gpu().steps("launch tick sync launch vgpu_fault sync").finish();
    assert_eq!(run.status.signal(), Some(libc::SIGABRT));
    assert!(listed_under(&run, "never finished (1)").starts_with("vgpu_fault ("));
    assert_eq!(only(run.trace().named("unfinished_operation")).text("name"), "vgpu_fault");
    let timeline = run.then().words("export out --format json -o -").run().stdout;
    assert!(timeline.contains(r#""name":"vgpu_fault","cat":"unfinished""#));
}
