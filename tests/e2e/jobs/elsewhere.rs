//! Traces of other hosts, on a mount whose locks no other host sees.

use std::fs;

use super::{assert_check, on_hosts, trace_of};
use crate::support::{BINARY, Rocprof, Run, STAGING, Trace, contents, only, program, wait_for_end};

const LUSTRE: &str = "0x0bd00bd0";
/// Neither a file system to stage on, nor one that is known to be shared.
const UNKNOWN: &str = "0x1234";
/// Whatever the tests run on, the launcher takes it for ext4.
const LOCAL: &str = "0xef53";

/// rocprof-rs on `host`, which sees the folder `out` on a file system of this type.
fn on(host: &str, file_system: &str) -> Rocprof {
    let rocprof = on_hosts(r#"on "$@""#).args([host, "env"]);
    let shim = format!("LD_PRELOAD={}", program("odd_mount.c").display());
    rocprof.args([&shim, &format!("MOUNT_TYPE={file_system}"), "MOUNT_LOCK_ERROR=0", BINARY])
}

fn then(run: &Run, host: &str, file_system: &str) -> Rocprof {
    on(host, file_system).env("FOLDER", run.path(""))
}

fn killed(rocprof: Rocprof, options: &str) -> Run {
    let run = rocprof.words(options).steps("kernels 2 marks 5 say done kill-group").finish();
    wait_for_end(run.pid_of("done"));
    run
}

fn killed_on_a(file_system: &str) -> Run {
    killed(on("a", file_system), "--virtual-gpu -d out")
}

#[test]
fn only_the_writer_s_host_recovers() {
    // The third is seen from the file server, and the last is a local disk that is exported.
    for (writer, reader) in [(LUSTRE, LUSTRE), (UNKNOWN, UNKNOWN), (LUSTRE, LOCAL), (LOCAL, LUSTRE)]
    {
        let run = killed_on_a(writer);
        let before = contents(&run.path("out"));
        let check = then(&run, "b", reader).words("check out").finish();
        assert!(check.stdout.contains("has not ended") && check.status.code() == Some(1));
        let recover = then(&run, "b", reader).words("recover out").finish();
        recover.assert_says("the host a may still be recording this");
        recover.assert_says("--job-ended");
        assert_eq!(recover.status.code(), Some(2));
        assert!(contents(&run.path("out")) == before);

        then(&run, "a", writer).words("recover out").run();
        run.trace().assert_numbered_marks(5);
        then(&run, "b", reader).words("recover out").run();
        then(&run, "b", reader).words("--overwrite -d out true").run();
        assert!(!run.path("out/.set-aside").exists());
    }
}

#[test]
fn a_live_trace_is_whole_after_another_host_has_read_it() {
    let steps = "marks 3 say ready await go marks 4";
    let mut running = on("a", LOCAL).words("-d out").steps(steps).spawn();
    running.wait_until_said("ready");
    let before = contents(&running.path("out"));
    for command in ["stats out", "recover out"] {
        on("b", LUSTRE).env("FOLDER", running.path("")).words(command).finish();
    }
    assert!(contents(&running.path("out")) == before);
    running.release("go");
    running.finish().trace().assert_numbered_marks(7);
}

#[test]
fn once_the_job_has_ended_any_host_recovers_what_it_can_reach() {
    let run = killed_on_a(LOCAL);
    then(&run, "b", LUSTRE).words("recover --job-ended out").run();
    run.trace().assert_numbered_marks(5);
    assert_check(&run, "out", 0, "is whole");
}

#[test]
fn what_did_not_fit_into_the_host_s_memory_is_kept_for_that_host() {
    let run = killed_on_a(LUSTRE);
    let entries = fs::read_dir(run.path("memory/a")).unwrap().map(|entry| entry.unwrap().path());
    let memory = only(entries.filter(|path| path.is_dir()));
    fs::create_dir(run.path(STAGING)).unwrap();
    for name in contents(&memory).keys().filter(|name| !name.ends_with("0.status")) {
        fs::rename(memory.join(name), run.path(STAGING).join(name)).unwrap();
    }
    let recover = then(&run, "b", LUSTRE).words("recover --job-ended out").finish();
    recover.assert_says("/dev/shm of the host a");
    assert_eq!(recover.status.code(), Some(2));
    assert!(run.trace().metadata().contains("tick"));
    then(&run, "b", LUSTRE).words("stats out").run();

    then(&run, "a", LUSTRE).words("recover out").run();
    run.trace().assert_numbered_marks(5);
}

#[test]
fn a_copy_on_a_local_disk_is_recovered() {
    for (writer, code) in [(LOCAL, 0), (LUSTRE, 2)] {
        let run = killed_on_a(writer);
        fs::rename(run.path("out"), run.path("original")).unwrap();
        Rocprof::other("cp").arg("-a").args([run.path("original"), run.path("out")]).run();
        let recover = then(&run, "b", LOCAL).words("recover out").finish();
        assert_eq!(recover.status.code(), Some(code));
        assert!(run.trace().metadata().contains("tick"));
        assert_eq!(run.trace().marks().len(), if code == 0 { 5 } else { 0 });
    }
}

#[test]
fn so_is_the_trace_of_a_container_that_shares_our_memory() {
    let run = killed_on_a(LUSTRE);
    fs::rename(run.path("memory/a"), run.path("memory/b")).unwrap();
    then(&run, "b", LUSTRE).words("stats out").run();
    run.trace().assert_numbered_marks(5);
}

#[test]
fn overwrite_sets_an_unfinished_trace_aside_where_it_can_be_recovered() {
    let as_task = |rocprof: Rocprof, job| {
        let step = rocprof.env("SLURM_JOB_ID", job).env("SLURM_STEP_ID", "0");
        step.env("SLURM_PROCID", "0").env("SLURM_NNODES", "2")
    };
    for is_spread in [false, true] {
        let start = |rocprof, job| if is_spread { as_task(rocprof, job) } else { rocprof };
        let run = killed(start(on("a", LUSTRE), "1"), "--virtual-gpu -d out");
        let rerun = |options| start(then(&run, "b", LUSTRE), "2").words(options).steps("marks 1");
        rerun("-d out").finish().assert_says("--overwrite");
        rerun("-d out --overwrite").run().assert_says("is kept in out/.set-aside/a-");
        trace_of(&run, if is_spread { "b" } else { "." }).assert_numbered_marks(1);
        assert!(!run.path("out/a").exists());
        assert_check(&run, "out", 0, "is whole");

        then(&run, "a", LUSTRE).words("recover out/.set-aside").run();
        let kept = only(fs::read_dir(run.path("out/.set-aside")).unwrap()).unwrap().path();
        Trace::read(&kept.join("CTF_trace")).assert_numbered_marks(5);
    }
}

#[test]
fn overwrite_keeps_what_a_live_run_has_written_and_the_two_do_not_mix() {
    let steps = "marks 30000 say ready await go marks 30000";
    let mut running = on("a", LUSTRE).words("-d out").steps(steps).spawn();
    running.wait_until_said("ready");
    let written = Trace::read(&running.path("out/CTF_trace")).marks().len();
    let rerun = on("b", LUSTRE).env("FOLDER", running.path(""));
    rerun.words("--overwrite -d out").steps("marks 1").run();
    running.release("go");
    let run = running.finish();
    run.assert_says("was moved during the run");
    run.trace().assert_numbered_marks(1);
    let kept = only(fs::read_dir(run.path("out/.set-aside")).unwrap()).unwrap().path();
    assert!(written > 0 && Trace::read(&kept.join("CTF_trace")).marks().len() >= written);
}
