//! Two processes or threads are never taken for one, nor one for two, and each has its name.

use std::collections::BTreeMap;

use super::without_gpu;
use crate::support::{BINARY, Rocprof, Trace, program};

const CONTAINED: &str = "--map-root-user --pid --fork --mount-proc";

/// Each mark with its process, its thread and the last name of that.
fn marks(trace: &Trace) -> Vec<(&str, u64, u64, &str)> {
    let names = trace.named("thread_name").into_iter();
    let names = BTreeMap::from_iter(names.map(|it| (it.numbers(["pid", "tid"]), it.text("name"))));
    let describe = |mark: &&'_ crate::support::Event| mark.numbers(["pid", "thread_id"]);
    let marks = trace.named("roctx_mark").into_iter();
    marks
        .map(|mark| {
            let thread @ [pid, tid] = describe(&mark);
            (mark.text("message"), pid, tid, names.get(&thread).copied().unwrap_or(""))
        })
        .collect()
}

fn namesakes(kind: &str) -> Trace {
    let rocprof = without_gpu().arg("unshare").words(CONTAINED);
    rocprof.arg(program("guest/namesakes.c")).arg(kind).run().trace()
}

#[test]
fn a_pid_that_comes_round_again_gets_a_stand_in() {
    let trace = namesakes("processes");
    let expected = [("first", 100), ("second", 10_000_100), ("third", 20_000_100)];
    assert_eq!(marks(&trace), expected.map(|(name, pid)| (name, pid, pid, name)));
    assert!(trace.named("process_start").iter().all(|start| start.number("os_pid") == 100));
}

#[test]
fn a_thread_id_that_comes_round_again_gets_a_stand_in() {
    let expected = [("first", 100), ("second", 10_000_100), ("third", 20_000_100)];
    assert_eq!(marks(&namesakes("threads")), expected.map(|(name, tid)| (name, 1, tid, name)));
}

#[test]
fn a_process_stays_one_across_exec() {
    assert_eq!(marks(&namesakes("exec")), [("before", 1, 1, ""), ("after", 1, 1, "")]);
}

#[test]
fn ranks_in_containers_keep_their_own_kernels() {
    let rank = format!(
        "OMPI_COMM_WORLD_RANK=$rank unshare {CONTAINED} \"$0\" --virtual-gpu -q -d out \"$1\" $((rank + 1))"
    );
    let job =
        Rocprof::other("sh").args(["-c", &format!("for rank in 0 1 2; do {rank} & done; wait")]);
    let job = job.env("PMIX_NAMESPACE", "job").env("OMPI_COMM_WORLD_SIZE", "3");
    let run =
        job.env("OMPI_COMM_WORLD_LOCAL_SIZE", "3").arg(BINARY).arg(program("launches.hip")).run();
    let trace = run.trace();
    trace.assert_complete();
    let starts = trace.named("process_start");
    assert_eq!(starts.len(), 3);
    for start in &starts {
        assert_eq!(start.number("os_pid"), starts[0].number("os_pid"));
        let mut kernels = trace.kernels();
        kernels.retain(|kernel| kernel.begin.number("pid") == start.number("pid"));
        assert_eq!(kernels.len() as u64, start.number("rank") + 1);
    }
    let verdict = run.then().words("check out").run().stdout;
    assert_eq!(verdict.lines().filter(|line| line.starts_with("Process")).count(), 3);
}

#[test]
fn a_thread_has_its_name_whenever_it_was_named_and_however_the_process_ends() {
    for ending in ["exit", "kill"] {
        let trace =
            without_gpu().arg(program("guest/named_threads.c")).arg(ending).finish().trace();
        let marks = marks(&trace);
        assert_eq!(marks.len(), 6);
        assert!(marks.iter().all(|(expected, .., name)| name == expected), "{marks:?}");
    }
}
