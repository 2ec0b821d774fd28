//! Jobs on a real Slurm of one node.

use super::mpich::mpich_program;
use super::{RECORD, assert_check, assert_ranks_are_apart, job_of, ranks, summaries};
use crate::support::{BINARY, LOOPBACK, Rocprof, Trace, program};

/// Starts the daemons. They need no key in a network of their own, and end with their pid namespace.
const CLUSTER: &str = r#"
    mkdir state spool
    export SLURM_CONF=$PWD/slurm.conf
    printf '%s\n' >slurm.conf ClusterName=test 'SlurmctldHost=localhost(127.0.0.1)' \
        AuthType=auth/none CredType=cred/none SlurmUser=root MailProg=/bin/true \
        "StateSaveLocation=$PWD/state" "SlurmdSpoolDir=$PWD/spool" \
        "SlurmctldPidFile=$PWD/slurmctld.pid" "SlurmdPidFile=$PWD/slurmd.pid" \
        ProctrackType=proctrack/pgid TaskPlugin=task/none SlurmdParameters=config_overrides \
        'NodeName=localhost NodeAddr=127.0.0.1 CPUs=4' 'PartitionName=all Nodes=ALL Default=YES'
    slurmctld -D -i >slurmctld.log 2>&1 & controller=$!
    slurmd -D >slurmd.log 2>&1 & node=$!
    until sinfo -h -t idle -o %D | grep -q 1; do
        kill -0 $controller && kill -0 $node || { cat slurmctld.log slurmd.log >&2; exit 1; }
        sleep 0.05
    done
"#;

fn on_cluster(script: &str) -> Rocprof {
    // The daemons call `setgroups`, which a user namespace allows only with subordinate ids.
    let user = if rocprof_rs::sys::user_id() == 0 { "" } else { "--map-root-user --map-auto" };
    let unshare = Rocprof::other("unshare").env("ROCPROF", BINARY).words(user);
    let unshare = unshare.words("--net --uts --pid --kill-child --mount-proc sh -ec");
    unshare.arg([LOOPBACK, CLUSTER, script].join("\n")).arg("sh").endless_stdin()
}

#[test]
fn the_tasks_of_a_step_share_a_trace_whatever_the_mpi_plugin() {
    let script = r#"
        for mpi in none pmi2 cray_shasta; do srun -n 3 --mpi=$mpi "$ROCPROF" -d $mpi "$@"; done
        srun -n 3 --mpi=cray_shasta "$ROCPROF" -d cray_shasta "$@" || echo refused"#;
    let run = on_cluster(script).steps("marks 2").run();
    let jobs = ["none", "pmi2", "cray_shasta"].map(|folder| {
        let trace = Trace::read(&run.path(folder).join("CTF_trace"));
        assert_eq!((ranks(&trace), trace.marks().len()), (vec![0, 1, 2], 6));
        assert_check(&run, folder, 0, "is whole");
        job_of(&trace)
    });
    assert_eq!((jobs, summaries(&run)), (["1.0", "2.0", "3.0"].map(String::from), 3));
    run.assert_says("holds the trace of another run");
    assert_eq!(run.stdout, "refused\n");
}

#[test]
fn an_mpi_program_starts_through_slurm_s_pmi() {
    let srun = on_cluster(r#"srun -n 2 --mpi=pmi2 "$ROCPROF" "$@""#);
    let run = srun.words(RECORD).args(mpich_program()).run();
    assert_ranks_are_apart(&run, &run.trace_with_kernels(3));
}

#[test]
fn two_hydra_jobs_of_one_allocation_are_told_apart() {
    // Left to the kernel, the two ports would be equal once in some 7,000 runs.
    let script = r#"salloc -n 2 sh -ec 'for port in 20000 20001; do
        MPIEXEC_PORT_RANGE=$port:$port mpirun.mpich -n 2 "$ROCPROF" -d $port "$0" marks 1
        done' "$1""#;
    let run = on_cluster(script).arg(program("scripted.hip")).run();
    for port in ["20000", "20001"] {
        let trace = Trace::read(&run.path(port).join("CTF_trace"));
        assert_eq!((ranks(&trace), job_of(&trace)), (vec![0, 1], format!("1.localhost:{port}.2")));
    }
}
