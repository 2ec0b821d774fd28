//! Jobs with the real MPICH, whose Hydra gives them no name.

use std::ffi::OsString;

use super::{RECORD, assert_check, assert_ranks_are_apart, job_of, ranks, summaries, trace_of};
use crate::support::{BINARY, Mpi, Rocprof, code_object, program};

/// The `exit` keeps the shell there, so each launcher has a parent of its own.
const WRAPPER: [&str; 4] = ["sh", "-c", r#""$@"; exit"#, "sh"];

/// Hydra listens on the first free port of this range.
const PORTS: &str = "MPIEXEC_PORT_RANGE";

pub fn mpich_program() -> [OsString; 3] {
    [program("mpich_ranks.c").into(), code_object("tick").into(), "tick.kd".into()]
}

fn mpirun(options: &str) -> Rocprof {
    Mpi::Mpich.run().words(options)
}

#[test]
fn ranks_behind_wrapper_scripts_share_a_trace() {
    let run = mpirun("-n 3").args(WRAPPER).arg(BINARY).words(RECORD).args(mpich_program()).run();
    let trace = run.trace_with_kernels(6);
    assert_eq!((ranks(&trace), summaries(&run)), (vec![0, 1, 2], 1));
    assert_ranks_are_apart(&run, &trace);
    assert!(job_of(&trace).starts_with("localhost:"));
}

/// Hydra starts a proxy for each name in `-hosts`. Only `$RANKS` run under rocprof-rs.
fn two_hosts(ranks: &str) -> Rocprof {
    let script = r#"echo "node$((PMI_RANK / 2))" >/proc/sys/kernel/hostname
        case $RANKS in *$PMI_RANK*) "$@";; esac"#;
    let mpirun = mpirun("-hosts 127.0.0.1:2,127.0.0.2:2 -n 4").env("RANKS", ranks);
    mpirun.words("unshare --uts sh -ec").args([script, "sh", BINARY])
}

#[test]
fn two_hosts_have_the_same_name_for_their_job() {
    let run = two_hosts("0123").words("-d out").steps("marks 1").run();
    let traces = ["node0", "node1"].map(|host| trace_of(&run, host));
    assert_eq!(traces.each_ref().map(ranks), [[0, 1], [2, 3]]);
    assert_eq!(job_of(&traces[0]), job_of(&traces[1]));
    assert_check(&run, "out", 0, "is whole");
}

#[test]
fn a_second_job_of_the_same_size_is_refused_although_no_rank_repeats() {
    // Left to the kernel, the two ports would be equal once in some 7,000 runs.
    let job = |ranks, ports| two_hosts(ranks).env(PORTS, ports).arg("-d");
    let first = job("0", "20000:20009").arg("out").steps("marks 1").run();
    let second = job("2", "20010:20019").arg(first.path("out")).steps("marks 1").finish();
    second.assert_says("holds the trace of another run");
    assert!(!first.path("out/node1").exists());
}

#[test]
fn a_larger_job_on_the_same_port_does_not_join_a_smaller_one() {
    // The ranks that the first job had wait until the others have ended.
    let script = r#"
        while [ $PMI_SIZE = 4 ] && [ $PMI_RANK -lt 2 ] && ! [ -e ended2 -a -e ended3 ]; do sleep 0.01; done
        "$@" || echo refused; touch ended$PMI_RANK"#;
    let job = |size: &str| {
        let mpirun = mpirun("-n").arg(size).env(PORTS, "20000:20009");
        mpirun.args(["sh", "-c", script, "sh", BINARY, "-d"])
    };
    let first = job("2").arg("out").steps("marks 1").run();
    let refused = job("4").arg(first.path("out")).steps("marks 1").run();
    assert_eq!((refused.stdout.matches("refused").count(), ranks(&first.trace())), (4, vec![0, 1]));
    job("4").arg(first.path("out")).arg("--overwrite").steps("marks 1").run();
    assert_eq!(ranks(&first.trace()), [0, 1, 2, 3]);
}
