//! Traces whose launcher was killed too.

mod containers;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use crate::support::{
    BINARY, Rocprof, Run, STAGING, Trace, contents, only, send_signal, wait_for_end,
};

/// Runs the steps, and kills the program and its launcher.
fn killed(steps: &str) -> Run {
    let rocprof = Rocprof::on_virtual_gpu().env("ROCPROF_RS_VGPU_LOG_SYNC", "1");
    let run = rocprof.steps(steps).words("say done kill-group").finish();
    assert_eq!(run.status.signal(), Some(libc::SIGKILL));
    wait_for_end(run.pid_of("done"));
    run
}

#[test]
fn the_streams_open_as_they_are_and_recover_appends_the_rest() {
    let run = killed("kernels 20 marks 30000");
    let written = run.trace().marks().len();
    assert!((1..30000).contains(&written), "{written}");

    run.then().words("recover out").run().assert_says("completed the trace of 1 process");
    let trace = run.trace_with_kernels(20);
    trace.assert_numbered_marks(30000);
    assert_eq!(trace.endings(), [0]);
    assert!(!run.path(STAGING).exists());

    let once = contents(&run.path("out"));
    run.then().words("recover out").run().assert_says("no ended process had anything staged");
    assert!(contents(&run.path("out")) == once);
}

#[test]
fn readers_recover_a_process_that_never_filled_a_buffer() {
    let run = killed("kernels 2");
    assert_eq!(run.trace().named("process_start").len(), 0);
    assert!(run.then().words("stats out").run().stdout.contains("tick"));
    run.trace_with_kernels(2);
}

#[test]
fn readers_that_cannot_recover_say_that_it_is_needed() {
    let run = killed("marks 5");
    let script = r#"cd "$1"; mount --bind -o ro out out; exec "$ROCPROF" check out"#;
    let check = Rocprof::in_namespace(script).arg(run.path("")).finish();
    assert_eq!(check.status.code(), Some(1));
    assert!(check.stdout.contains("rocprof-rs recover"));
}

#[test]
fn recover_says_so_if_the_staging_files_are_elsewhere() {
    let run = killed("marks 5");
    fs::rename(run.path(STAGING), run.path("elsewhere")).unwrap();
    let recover = run.then().words("recover out").finish();
    recover.assert_says("the staging files of 1 process are not here");
    assert_eq!(recover.status.code(), Some(2));

    fs::rename(run.path("elsewhere"), run.path(STAGING)).unwrap();
    run.then().words("recover out").run();
    run.trace().assert_numbered_marks(5);
}

#[test]
fn recover_leaves_a_live_writer_alone() {
    let steps = "marks 100 say ready await go marks 100 say done kill";
    let mut running = Rocprof::on_virtual_gpu().steps(steps).spawn();
    let pid = running.wait_until_said("ready");
    send_signal(running.pid(), libc::SIGKILL);
    let run = running.finish();

    let staged = contents(&run.path(STAGING));
    run.then().words("recover out").run().assert_says(&format!("recording: 1 process ({pid})"));
    assert!(contents(&run.path(STAGING)) == staged);

    fs::write(run.path("go"), "").unwrap();
    wait_for_end(pid as u64);
    run.then().words("recover out").run();
    run.trace().assert_numbered_marks(200);
}

/// All processes share the kernel names, so reading them for each takes quadratic time.
#[test]
fn recover_reads_the_names_no_more_often_for_more_processes() {
    let reads = |programs: usize| {
        let run = killed(&("launch vgpu_hang exec ".repeat(programs - 1) + "launch vgpu_hang"));
        let strace = Rocprof::other("strace").args(["-y", "-e", "pread64", BINARY, "recover"]);
        let log = strace.arg(run.path("out")).run().stderr;
        assert_eq!(run.trace().named("unfinished_operation").len(), programs);
        log.lines().filter(|line| line.contains(".ledger>") && line.contains("vgpu_hang")).count()
    };
    let (one, four) = (reads(1), reads(4));
    assert!(one > 0 && four == one, "{one} and {four}");
}

const STAGING_VERSIONS: [u32; 5] = [1, 2, 3, 4, 5];

/// A real trace, killed with its launcher. docs/reliability.md has its command.
fn unpack_staged_trace(version: u32) -> Run {
    let archive = format!("{}/tests/staged/version-{version}.tar.gz", env!("CARGO_MANIFEST_DIR"));
    Rocprof::other("tar").words("--no-same-owner -xzf").arg(archive).run()
}

#[test]
fn a_trace_of_each_staging_version_is_completed() {
    for version in STAGING_VERSIONS {
        let run = unpack_staged_trace(version);
        run.then().words("recover out").run();
        let trace = run.trace();
        trace.assert_numbered_marks(400);
        assert_eq!(trace.calls("hipGetDevice").len(), 10);
        let names: Vec<_> = trace.kernels().iter().map(|kernel| kernel.name()).collect();
        assert_eq!(names, ["tick"; 3]);
        assert_eq!(only(trace.named("unfinished_operation")).text("name"), "vgpu_hang");
        assert_eq!((trace.count("roctx_events"), trace.endings()), (400, vec![0]));
    }
}

fn recovered(run: &Run) -> BTreeMap<PathBuf, Vec<u8>> {
    run.then().words("recover out").run();
    contents(&run.path("out"))
}

#[test]
fn recover_can_be_killed_before_any_change_that_it_makes() {
    STAGING_VERSIONS.into_iter().for_each(kill_recover_everywhere);
}

fn kill_recover_everywhere(version: u32) {
    let expected = recovered(&unpack_staged_trace(version));
    for call in ["pwrite64", "ftruncate", "unlink", "rename"] {
        for number in 1.. {
            let run = unpack_staged_trace(version);
            let strace = Rocprof::other("strace").args(["-o", "/dev/null", "-e"]);
            let strace = strace.arg(format!("inject={call}:signal=KILL:when={number}"));
            let status = strace.args([BINARY, "recover"]).arg(run.path("out")).finish().status;
            if status.success() {
                assert!(number > 1, "recover makes no {call} call");
                break;
            }
            assert_eq!(status.signal(), Some(libc::SIGKILL));
            if call == "pwrite64" {
                Trace::read_with_warnings(&run.path("out/CTF_trace"));
            }
            assert!(recovered(&run) == expected, "killed at {call} number {number}");
        }
    }
}
