//! Output folders whose file system has no locks.

use super::ranks;
use crate::support::{Rocprof, program};

fn without_locks(error: i32) -> Rocprof {
    let rocprof = Rocprof::bare().env("LD_PRELOAD", program("odd_mount.c"));
    rocprof.env("MOUNT_LOCK_ERROR", error.to_string())
}

fn rank(rank: &str) -> Rocprof {
    let variables = [("JOB_ID", "7"), ("STEP_ID", "0"), ("NTASKS", "2"), ("PROCID", rank)];
    variables.iter().fold(without_locks(libc::ENOSYS), |rocprof, (name, value)| {
        rocprof.env(&format!("SLURM_{name}"), value)
    })
}

#[test]
fn a_single_launcher_records_and_names_the_mount_options_once() {
    for error in [libc::ENOSYS, libc::ENOLCK, libc::EOPNOTSUPP] {
        let run = without_locks(error).words("-d out").steps("marks 3").run();
        assert_eq!(run.stderr.matches("has no locks").count(), 1);
        ["`flock`", "`localflock`", "`nolock`", "lockd"].iter().for_each(|it| run.assert_says(it));
        run.trace().assert_numbered_marks(3);
        run.trace().assert_complete();
    }
    assert!(!Rocprof::bare().words("-d out true").run().stderr.contains("locks"));
}

#[test]
fn launchers_may_share_the_trace_in_turn_but_not_at_once() {
    let mut first = rank("0").words("-d out").steps("marks 1 say ready await go").spawn();
    first.wait_until_said("ready");
    let out = first.path("out");
    let second = |folder| rank("1").arg("-d").arg(folder).steps("say started marks 1");
    let refused = second(&out).finish();
    ["has no locks", "`flock`", "-d out/%rank%"].iter().for_each(|it| refused.assert_says(it));
    assert_eq!((refused.status.code(), refused.stdout.as_str()), (Some(2), ""));

    first.release("go");
    let first = first.finish();
    second(&out).run();
    assert_eq!(ranks(&first.trace()), [0, 1]);
}

#[test]
fn ranks_with_folders_of_their_own_record_at_once() {
    let mut first = rank("0").words("-d out/%rank%").steps("marks 1 say ready await go").spawn();
    first.wait_until_said("ready");
    let second = rank("1").arg("-d").arg(first.path("out/%rank%")).steps("marks 1").run();
    first.release("go");
    let first = first.finish();
    assert_eq!([&first, &second].map(|run| run.stderr.contains("has no locks")), [true, false]);
    super::assert_check(&first, "out", 0, "is whole");
}
