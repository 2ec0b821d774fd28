//! Counters of a whole GPU, with no program.

use super::{sq_waves, with_double};
use crate::support::{BINARY, Rocprof};

fn monitor() -> Rocprof {
    with_double(Rocprof::bare()).args(["monitor", "--virtual-gpu", "--interval=10ms"])
}

/// The printed rows, without their time.
fn rows(stdout: &str) -> Vec<Vec<f64>> {
    let rows = stdout.lines().skip_while(|line| !line.contains("TIME")).skip(1);
    rows.map(|row| row.split_whitespace().skip(1).map(|cell| cell.parse().unwrap()).collect())
        .collect()
}

#[test]
fn the_terminal_and_the_trace_get_the_same_exact_values() {
    let run = monitor()
        .args([
            "--virtual-gpus=2",
            "--gpu=1",
            "--pmc=SQ_WAVES,FETCH_SIZE",
            "--duration=200ms",
            "-d",
            "out",
        ])
        .run();
    let trace = run.trace();
    trace.assert_complete();
    assert_eq!(trace.counter_names("sample"), ["SQ_WAVES", "FETCH_SIZE"]);
    let (samples, rows) = (trace.samples(1), rows(&run.stdout));
    assert_eq!(samples.len(), rows.len());
    assert!(samples[samples.len() - 1].time - samples[0].time >= 200_000_000);
    for ((scale, sample), row) in (1001..).zip(samples).zip(rows) {
        let (waves, fetched) = (sq_waves(scale), scale as f64 / 4.0);
        assert_eq!((sample.metrics(), row), (vec![waves, fetched], vec![1.0, waves, fetched]));
    }
    assert!(trace.samples(0).is_empty());
    assert!(run.stdout.contains("virtual GPU"));
}

#[test]
fn ctrl_c_or_sigterm_ends_it_cleanly() {
    for (signal, whole_group) in [(libc::SIGINT, true), (libc::SIGTERM, false)] {
        let mut running = monitor().args(["--pmc=SQ_WAVES", "-d", "out"]).spawn();
        running.wait_for_output(&format!(" {}\n", sq_waves(3)));
        let target = if whole_group { -running.pid() } else { running.pid() };
        // SAFETY: no memory is involved, and the process is our own child, not yet reaped.
        unsafe { libc::kill(target, signal) };
        let run = running.finish();
        assert!(run.status.success());
        run.trace().assert_complete();
        assert_eq!(run.trace().samples(0).len(), rows(&run.stdout).len());
    }
}

#[test]
fn it_stops_when_its_reader_does_and_leaves_no_files() {
    let script = r#"set -o pipefail; mkdir tmp; TMPDIR=$PWD/tmp "$0" monitor --virtual-gpu --pmc SQ_WAVES | head -4"#;
    let run = with_double(Rocprof::other("bash")).args(["-c", script, BINARY]).run();
    assert_eq!(rows(&run.stdout), [[0.0, sq_waves(1)], [0.0, sq_waves(2)]]);
    assert!(!run.path("rocprof-out").exists());
    let mut left = run.path("tmp").read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    assert!(!left.any(|name| name.to_string_lossy().contains("monitor")));
}

#[test]
fn a_failure_of_the_sdk_ends_it_with_an_error() {
    for call in ["create_context", "start_context", "sample_device_counting_service"] {
        let run = monitor().env("SDK_DOUBLE_FAIL", call).arg("--pmc=SQ_WAVES").finish();
        assert_eq!(run.status.code(), Some(1));
        assert!(run.stderr.contains(&format!("rocprofiler_{call} failed")), "{call}");
    }
}

#[test]
fn a_set_too_large_for_one_pass_is_refused_with_the_sets_that_fit() {
    let run = monitor().arg("--pmc=SQ_WAVES,SQ_INSTS_VALU,SQ_INSTS_SALU").finish();
    assert!(!run.status.success());
    assert!(run.stderr.contains("SQ_WAVES,SQ_INSTS_VALU; SQ_INSTS_SALU"));
}

#[test]
fn rates_are_the_differences_of_the_trace_s_values() {
    let options = "--rates --pmc=SQ_WAVES,FETCH_SIZE,VALU_PER_WAVE --duration=100ms -d out";
    let run = monitor().env("SDK_DOUBLE_RATIO", "1").words(options).run();
    assert!(run.stdout.contains(" SQ_WAVES/s ") && run.stdout.contains(" VALU_PER_WAVE\n"));
    let (trace, rows) = (run.trace(), rows(&run.stdout));
    let samples = trace.samples(0);
    assert_eq!(rows.len() + 1, samples.len());
    for (pair, row) in samples.windows(2).zip(rows) {
        let seconds = (pair[1].time - pair[0].time) as f64 / 1e9;
        assert!((row[1] - 40.0 / seconds).abs() < 0.01 && (row[2] - 0.25 / seconds).abs() < 0.01);
        assert_eq!(row[3], pair[1].metrics()[2]);
    }
    let summary = run.then().words("stats out --domain counter --format csv").run().stdout;
    let lacks_rate = Vec::from_iter(summary.lines().skip(1).map(|line| line.ends_with(",,,")));
    assert_eq!(lacks_rate, [false, false, true]);
}
