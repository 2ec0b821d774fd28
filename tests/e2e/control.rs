//! Recording only part of a run: `ctl`, periods, regions, ranges and function globs.

use std::fs;
use std::time::{Duration, Instant};

use crate::support::{BINARY, Rocprof, Run, Running, Trace, only, program, program_with};

fn steps(flags: &str, words: &str) -> Rocprof {
    let rocprof = Rocprof::on_virtual_gpu().args(flags.split_whitespace());
    rocprof.arg(program("steps.hip")).args(words.split(' '))
}

/// The numbered steps whose kernels are in the trace, which must also be those whose calls are.
#[track_caller]
fn recorded_steps(trace: &Trace) -> Vec<u64> {
    let kernels = trace.kernels();
    let mut steps = Vec::from_iter(kernels.iter().map(|it| it.begin.number("grid_x") / 64));
    let calls = trace.calls("hipMalloc");
    let sizes = calls.iter().map(|call| call.begin.number("size"));
    let mut sizes = Vec::from_iter(sizes.filter(|&size| size != 4096));
    steps.sort();
    sizes.sort();
    assert_eq!(steps, sizes, "kernels and calls");
    assert_eq!(trace.calls("hipLaunchKernel").len(), steps.len());
    assert!(trace.unfinished_calls().is_empty(), "{:?}", trace.unfinished_calls());
    assert_eq!(trace.named("roctx_begin").len(), trace.named("roctx_end").len());
    trace.assert_complete();
    steps
}

/// The trace's switches are these pauses (1) and starts (0), and each launch follows a start.
#[track_caller]
fn assert_switches(trace: &Trace, expected: &[u64]) {
    let switches = trace.named("recording_switch");
    let mut switches = Vec::from_iter(switches.iter().map(|it| it.numbers(["time", "paused"])));
    switches.sort();
    assert_eq!(Vec::from_iter(switches.iter().map(|switch| switch[1])), expected);
    for launch in trace.calls("hipLaunchKernel") {
        let before = switches.iter().rfind(|switch| switch[0] <= launch.begin.time);
        assert_eq!(before.unwrap()[1], 0);
    }
}

fn beside(running: &Running, command: &str, words: &[&str]) -> Run {
    Rocprof::bare().arg(command).arg(running.path("out")).args(words).finish()
}

#[track_caller]
fn ctl(running: &Running, action: &str) -> String {
    let run = beside(running, "ctl", &[action]);
    assert!(run.status.success());
    run.stdout
}

fn release(running: &Running, file: &str) {
    fs::write(running.path(file), "").unwrap();
}

/// Switches the capture while the program waits for `file`.
#[track_caller]
fn switch_at(running: &mut Running, file: &str, action: &str) {
    running.wait_for_output(&format!("at {file}."));
    ctl(running, action);
    release(running, file);
}

#[track_caller]
fn wait_until(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(300);
    while !holds() {
        assert!(Instant::now() < deadline, "this never came true");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn a_paused_program_holds_exactly_the_work_between_start_and_stop() {
    let words = "1 2 wait:a 3 copy 4 wait:b 5 copy wait:c 6 wait:d 7";
    let mut running = steps("--trace-start off", words).spawn();
    running.wait_for_output("at a.");
    assert!(ctl(&running, "status").contains("paused (1 process)"));
    for (file, action) in [("a", "start"), ("b", "stop"), ("c", "start"), ("d", "stop")] {
        switch_at(&mut running, file, action);
    }
    let run = running.finish();
    assert_eq!(recorded_steps(&run.trace()), [3, 4, 6]);
    assert_switches(&run.trace(), &[1, 0, 1, 0, 1]);
    assert_eq!(run.trace().calls("hipMemcpy").len(), 1);
    assert!(run.trace().calls("hipDeviceSynchronize").is_empty());
    run.then().args(["check", "out"]).run();

    let late = run.then().args(["ctl", "out", "start"]).finish();
    assert_eq!(late.status.code(), Some(1));
    assert!(late.stderr.contains("the program has ended"));
    let elsewhere = run.then().args(["ctl", "nowhere", "start"]).finish();
    assert!(elsewhere.status.code() == Some(2) && elsewhere.stderr.contains("nowhere"));
}

#[test]
fn a_kernel_belongs_to_the_window_of_its_launch() {
    let words = "hold:go 1 push:early wait:a 2 pop push:late wait:b 3 pop";
    let mut running = steps("--trace-start off", words).spawn();
    switch_at(&mut running, "a", "start");
    switch_at(&mut running, "b", "stop");
    release(&running, "go");
    let trace = running.finish().trace();
    assert_eq!(recorded_steps(&trace), [2]);
    assert_eq!(only(trace.named("roctx_begin")).text("message"), "late");

    let mut running = steps("--trace-start off", "hold:a 1 wait:a sync 2").spawn();
    switch_at(&mut running, "a", "start");
    assert_eq!(recorded_steps(&running.finish().trace()), [2]);
}

#[test]
fn a_call_that_a_stop_interrupts_keeps_its_end() {
    for flush in ["--flush-rate 10ms", "--ctf -fi 10"] {
        let mut running = steps(flush, "hold:go 1 wait:a sync 2").spawn();
        running.wait_for_output("at a.");
        release(&running, "a");
        // Only flushing shows the open call to a reader.
        wait_until(|| beside(&running, "print", &[]).stdout.contains("hipStreamSynchronize"));
        ctl(&running, "stop");
        release(&running, "go");
        let trace = running.finish().trace();
        assert_eq!(recorded_steps(&trace), [1]);
        assert_eq!(trace.calls("hipStreamSynchronize").len(), 1);
    }
}

#[test]
fn one_switch_reaches_all_processes_and_those_that_start_later() {
    let script = r#""$0" -d out --virtual-gpu --trace-start off sh -c '
        "$0" 1 wait:a 2 wait:c 3 & "$0" 4 wait:b 5; "$0" 6 wait:d 7; wait' "$1""#;
    let rocprof = Rocprof::other("sh").args(["-c", script, BINARY]).arg(program("steps.hip"));
    let mut running = rocprof.spawn();
    running.wait_for_output("at a.");
    running.wait_for_output("at b.");
    assert!(ctl(&running, "start").contains("recording (2 processes)"));
    ["a", "b"].iter().for_each(|file| release(&running, file));
    running.wait_for_output("at c.");
    switch_at(&mut running, "d", "stop");
    release(&running, "c");
    assert_eq!(recorded_steps(&running.finish().trace()), [2, 5, 6]);
}

#[test]
fn periods_switch_the_capture() {
    let cases: [(&str, &[&str], &[u64]); 5] = [
        ("--trace-period 1h:1s:2s", &["paused"], &[]),
        ("--trace-period 200ms:60m:60m", &["recording"], &[1]),
        ("--ctf -tp 0:200", &["paused"], &[]),
        ("-P 0:200:1 --collection-period-unit msec", &["paused"], &[]),
        ("-P 0:0.1:1 0.1:3600:1 --", &["recording"], &[1]),
    ];
    for (flags, states, expected) in cases {
        let mut running = steps(flags, "wait:a 1").spawn();
        running.wait_for_output("at a.");
        // The last case passes through both states first.
        std::thread::sleep(Duration::from_millis(300));
        states.iter().for_each(|state| wait_until(|| ctl(&running, "status").contains(state)));
        release(&running, "a");
        assert_eq!(recorded_steps(&running.finish().trace()), expected, "{flags}");
    }
}

#[test]
fn periods_repeat() {
    for flags in ["--trace-period 0:300ms:600ms", "-P 0.3:0.3:0"] {
        let mut running = steps(flags, "wait:a").spawn();
        running.wait_for_output("at a.");
        for state in ["recording", "paused", "recording", "paused"] {
            wait_until(|| ctl(&running, "status").contains(state));
        }
        release(&running, "a");
        assert_eq!(recorded_steps(&running.finish().trace()), [0; 0]);
    }
}

#[test]
fn the_program_can_choose_its_regions() {
    let words = "1 resume 2 pause 3 resume 4 pause 5";
    let selected = steps("--ctf --selected-regions --hip-trace", words).run().trace();
    assert_eq!(recorded_steps(&selected), [2, 4]);
    assert_switches(&selected, &[1, 0, 1, 0, 1]);
    assert_eq!(recorded_steps(&steps("", words).run().trace()), [1, 2, 4]);
}

#[test]
fn a_range_is_recorded_with_all_inside_it() {
    let words =
        "1 push:other 2 push:hot 3 push:hot 4 pop push:inner 5 pop pop 6 pop push:hot 7 pop 8";
    let trace = steps("--range hot", words).run().trace();
    assert_eq!(recorded_steps(&trace), [3, 4, 5, 7]);
    assert_switches(&trace, &[1, 0, 1, 0, 1]);
    let ranges = Vec::from_iter(trace.named("roctx_begin").iter().map(|it| it.text("message")));
    assert_eq!(ranges, ["hot", "hot", "inner", "hot"]);
    let unmarked = steps("--ctf --range hot --hip-trace", words).run().trace();
    assert_eq!(recorded_steps(&unmarked), [3, 4, 5, 7]);
    assert!(
        steps("--range cold", words).run().stderr.contains("no ROCTx range was named \"cold\"")
    );
}

#[test]
fn globs_choose_functions_and_leave_the_kernels() {
    let functions = |flags: &str| {
        let trace = steps(flags, "1 copy sync").run().trace();
        assert_eq!(trace.kernels().len(), 1, "{flags}");
        let mut names = Vec::from_iter(trace.calls_of("hip").iter().map(|it| it.name.to_owned()));
        names.sort();
        names.dedup();
        names.join(" ")
    };
    assert_eq!(functions("--include hipM*"), "hipMalloc hipMemcpy");
    assert_eq!(
        functions("--include hipM*,hipLaunchKerne? --exclude *cpy"),
        "hipLaunchKernel hipMalloc"
    );
    assert_eq!(
        functions("--exclude hipStream* --exclude hipM*,hipLaunch*"),
        "hipDeviceSynchronize"
    );
    let typo = steps("--include Malloc", "1").finish();
    assert!(typo.status.code() == Some(2) && typo.stderr.contains("matches no"));
}

#[test]
fn roctracer_and_hip_switch_only_a_capture_that_starts_paused() {
    let library = program("roctracer_stub.c");
    let library = library.to_str().unwrap();
    let plain = program("switches.c");
    let linked = program_with("switches.c", &["-Wl,--no-as-needed,-z,now", library]);
    for (program, way) in [(&linked, "linked"), (&plain, library), (&plain, "hip")] {
        for (flags, calls) in
            [("--trace-start off", 2), ("--selected-regions", 2), ("", 7), ("-P 900:1:1", 0)]
        {
            let run = Rocprof::on_virtual_gpu().words(flags).arg(program).arg(way).run();
            let trace = run.trace();
            trace.assert_complete();
            assert_eq!(trace.calls("hipGetDeviceCount").len(), calls, "{way} {flags}");
            assert_eq!(run.stdout, if way == "hip" { "" } else { "started\nstopped\n" });
        }
    }
}
