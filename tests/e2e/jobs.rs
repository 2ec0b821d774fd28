//! Jobs with the real Open MPI, and Slurm jobs on several hosts by the variables that `srun` sets.

mod elsewhere;
mod flux;
mod locks;
mod missing;
mod mpich;
mod slurm;
mod torchrun;

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;

use crate::support::{BINARY, Mpi, Rocprof, Run, Trace, code_object, only, program};

const RECORD: &str = "--virtual-gpu --virtual-gpu-log gpu -d out";

/// Defines `on HOST COMMAND...`, with which a host has its own name and its own `/dev/shm`.
const HOSTS: &str = r#"
    cd "${FOLDER:-.}"
    on() {
        mkdir -p "memory/$1"
        unshare --uts --mount sh -ec '
            echo "$0" >/proc/sys/kernel/hostname; mount --bind "memory/$0" /dev/shm; exec "$@"' "$@"
    }
"#;

fn on_hosts(script: &str) -> Rocprof {
    Rocprof::in_namespace(&[HOSTS, script].concat())
}

#[track_caller]
fn assert_check(run: &Run, folder: &str, code: i32, text: &str) {
    let check = run.then().args(["check", folder]).finish();
    assert!(check.stdout.contains(text) && check.status.code() == Some(code));
}

fn trace_of(run: &Run, host: &str) -> Trace {
    Trace::read(&run.path(&format!("out/{host}/CTF_trace")))
}

/// The one job that all processes name.
#[track_caller]
fn job_of(trace: &Trace) -> String {
    let starts = trace.named("process_start");
    only(starts.iter().map(|start| start.text("job")).collect::<HashSet<_>>()).into()
}

fn mpi_program() -> [OsString; 3] {
    [program("mpi_ranks.c").into(), code_object("tick").into(), "tick.kd".into()]
}

fn mpirun(ranks: &str, options: &str) -> Rocprof {
    let mpirun = Mpi::Open.run().args(["-n", ranks, BINARY]);
    mpirun.words(RECORD).words(options).args(mpi_program())
}

fn summaries(run: &Run) -> usize {
    run.stderr.matches("rocprof-rs: wrote").count()
}

fn ranks(trace: &Trace) -> Vec<u64> {
    let starts = trace.named("process_start");
    starts.iter().map(|start| start.number("rank")).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Rank n of `mpi_ranks.c` has run n + 1 kernels, and no id stands for two things.
#[track_caller]
fn assert_ranks_are_apart(run: &Run, trace: &Trace) {
    let kernels = trace.kernels();
    for start in trace.named("process_start") {
        let [pid, rank] = start.numbers(["pid", "rank"]);
        let printed = run.printed("process").into_iter();
        assert_eq!(only(printed.filter(|line| line.number("pid") == pid)).number("rank"), rank);
        let own = kernels.iter().filter(|kernel| kernel.begin.number("pid") == pid);
        assert_eq!(own.count() as u64, rank + 1);
    }
    let distinct =
        |field| kernels.iter().map(|one| one.begin.number(field)).collect::<HashSet<_>>();
    assert_eq!(distinct("correlation_id").len(), kernels.len());
    assert_eq!(distinct("queue_id").len(), ranks(trace).len());
    assert_eq!(distinct("kernel_name").len(), 1);
    assert_ne!(job_of(trace), "");
}

#[test]
fn eight_mpi_ranks_share_a_folder_and_a_summary() {
    let run = mpirun("8", "").run();
    let trace = run.trace_with_kernels(36);
    assert_eq!(ranks(&trace), [0, 1, 2, 3, 4, 5, 6, 7]);
    assert_ranks_are_apart(&run, &trace);
    assert_eq!(summaries(&run), 1);
    run.assert_says("8 processes");
}

#[test]
fn mpirun_can_be_the_traced_program() {
    let rocprof = Rocprof::on_loopback().arg(BINARY).words(RECORD).words("--profile-mpi-ranks 1-2");
    let run = rocprof.words(Mpi::Open.launcher()).words("-n 3").args(mpi_program()).run();
    let trace = run.trace();
    trace.assert_complete();
    assert_eq!(ranks(&trace), [1, 2]);
    assert_ranks_are_apart(&run, &trace);
}

#[test]
fn ranks_that_are_not_chosen_run_untraced() {
    let run = mpirun("4", "--profile-mpi-ranks 0-1,3").run();
    assert_eq!((run.printed("process").len(), summaries(&run)), (4, 1));
    let trace = run.trace();
    assert_eq!(ranks(&trace), [0, 1, 3]);
    assert_ranks_are_apart(&run, &trace);
}

#[test]
fn another_mpi_job_is_refused_unless_it_overwrites() {
    let first = mpirun("2", "").run();
    let again = |options| {
        let mpirun = Mpi::Open.run().args(["-n", "3", BINARY, "-d"]);
        mpirun.arg(first.path("out")).words(options).args(mpi_program()).finish()
    };
    let refused = again("--virtual-gpu");
    refused.assert_says("--overwrite");
    assert!(!refused.status.success() && refused.printed("process").is_empty());
    assert_eq!(ranks(&first.trace()), [0, 1]);

    let second = again("--virtual-gpu --overwrite");
    assert_eq!(ranks(&first.trace()), [0, 1, 2]);
    assert_ranks_are_apart(&second, &first.trace());
}

/// Defines `task RANK HOST`, which runs the arguments as that task of a step of four tasks on
/// `$HOSTS` hosts. Each task has its own pid namespace, so the pids of different hosts are equal.
const SLURM: &str = r#"
    export SLURM_JOB_ID=${JOB:-77} SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=4 SLURM_STEP_NUM_NODES=$HOSTS
    export SLURM_STEP_TASKS_PER_NODE="$((4 / HOSTS))(x$HOSTS)"
    host() {
        number=$1 first=$(($1 * 4 / HOSTS))
        shift
        SLURM_NODEID=$number unshare --uts --pid --fork --mount-proc sh -ec '
            echo "node$SLURM_NODEID" >/proc/sys/kernel/hostname
            ranks=$1; shift
            for rank in $ranks; do SLURM_PROCID=$rank "$ROCPROF" "$@"; done
        ' sh "$(seq $first $((first + 4 / HOSTS - 1)))" "$@"
    }
    for number in $(seq 0 $((HOSTS - 1))); do host "$number" "$@" & hosts="$hosts $!"; done
    for host in $hosts; do wait "$host"; done
"#;

fn srun(hosts: &str) -> Rocprof {
    Rocprof::in_namespace(SLURM).env("HOSTS", hosts)
}

#[test]
fn slurm_tasks_of_one_host_share_a_trace_even_one_after_the_other() {
    let run = srun("1").words("-d out").steps("marks 1").run();
    let trace = run.trace();
    assert_eq!((ranks(&trace), summaries(&run)), (vec![0, 1, 2, 3], 1));
    assert!(trace.named("process_start").iter().all(|start| start.text("job") == "77.0"));
}

#[test]
fn each_host_of_a_job_has_its_own_trace_and_summary() {
    let run = srun("2").words("--virtual-gpu -d out").steps("kernels 2").run();
    let traces = ["node0", "node1"].map(|host| {
        let trace = Trace::read(&run.path(&format!("out/{host}/CTF_trace")));
        trace.assert_complete();
        assert_eq!(trace.kernels().len(), 4);
        assert!(trace.metadata().contains(&format!("hostname = \"{host}\"")));
        run.assert_says(&format!("wrote out/{host}/CTF_trace"));
        trace
    });
    assert_eq!(traces.each_ref().map(ranks), [[0, 1], [2, 3]]);
    let first_pid = |trace: &Trace| trace.named("process_start")[0].number("pid");
    assert_eq!(first_pid(&traces[0]), first_pid(&traces[1]));
    run.then().words("check out").run();
}

#[test]
fn a_job_on_other_hosts_does_not_mix_with_an_earlier_one() {
    let first = srun("2").words("-d out").steps("marks 1").run();
    assert_eq!(summaries(&first), 2);
    let again = |options| {
        let srun = srun("1").env("JOB", "78").arg("-d").arg(first.path("out"));
        srun.words(options).steps("marks 1").finish()
    };
    again("").assert_says("--overwrite");
    assert!(again("--overwrite").status.success());
    assert_eq!(ranks(&first.trace()), [0, 1, 2, 3]);
    assert!(!first.path("out/node0").exists() && !first.path("out/node1").exists());
}

#[test]
fn a_rank_that_alone_runs_under_rocprof_rs_prints_the_summary() {
    let variables = [("RANK", "0"), ("SIZE", "2"), ("LOCAL_SIZE", "2")].into_iter();
    let rocprof = variables.fold(Rocprof::bare(), |rocprof, (name, value)| {
        rocprof.env(&format!("OMPI_COMM_WORLD_{name}"), value)
    });
    // For five seconds, the other rank's launcher might still come.
    assert_eq!(summaries(&rocprof.words("sleep 5").run()), 1);
}
