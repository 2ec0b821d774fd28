//! Flux jobs, by the variables that flux-environment(7) lists.

use super::{assert_check, job_of, on_hosts, ranks, trace_of};
use crate::support::Rocprof;

/// Four tasks on two hosts, of a Flux that `srun` has started.
fn flux_run(id: &str) -> Rocprof {
    let script = r#"
        export FLUX_JOB_ID_PATH=/ƒA/$FLUX_JOB_ID FLUX_JOB_SIZE=4 FLUX_JOB_NNODES=2 PMI_SIZE=4
        export SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_NTASKS=2
        for r in $RANKS; do FLUX_TASK_RANK=$r PMI_RANK=$r on node$((r / 2)) "$ROCPROF" "$@"; done"#;
    on_hosts(script).env("FLUX_JOB_ID", id).env("RANKS", "0 1 2 3")
}

#[test]
fn two_hosts_share_a_folder_that_the_next_job_is_refused() {
    let run = flux_run("ƒB").words("-d out").steps("marks 1").run();
    let traces = ["node0", "node1"].map(|host| trace_of(&run, host));
    assert_eq!(traces.each_ref().map(ranks), [[0, 1], [2, 3]]);
    assert_eq!(traces.each_ref().map(job_of), ["/ƒA/ƒB"; 2]);
    assert_check(&run, "out", 0, "is whole");

    let next = |options| flux_run("ƒC").env("FOLDER", run.path("")).words(options).steps("marks 1");
    next("-d out").finish().assert_says("holds the trace of another run");
    next("-d out --overwrite").run();
    assert_eq!(job_of(&trace_of(&run, "node1")), "/ƒA/ƒC");
    std::fs::remove_dir_all(run.path("out/node1")).unwrap();
    assert_check(&run, "out", 1, "no trace of ranks 2-3");
}
