//! torchrun on two hosts, played by `tests/programs/torchrun` or by its variables.

use std::fs;

use super::{assert_check, on_hosts, ranks, summaries, trace_of};
use crate::support::{Rocprof, Run, contents, source};

const STATIC: &str = "--nnodes 2 --node-rank $NODE";
const C10D: &str = "--nnodes=2:3 --rdzv_backend=c10d --rdzv_endpoint=a:1";

/// Node 0 runs on the first of `hosts`. The script fails if both launchers do.
fn around(hosts: &str, options: &str, torchrun: &str) -> Rocprof {
    let script = format!(
        r#"MEETING=$(mktemp -d meeting.XXXX); export MEETING NODE=0
        for host in {hosts}; do
            on $host "$ROCPROF" {options} "$TORCHRUN" {torchrun} --no-python "$@" &
            NODE=$((NODE + 1)) first=${{first:-$!}}
        done
        wait $! || wait $first; wait"#
    );
    on_hosts(&script).env("TORCHRUN", source("torchrun")).steps("marks 1")
}

fn hosts(run: &Run) -> Vec<String> {
    let entries = fs::read_dir(run.path("out")).unwrap();
    let mut names =
        Vec::from_iter(entries.map(|it| it.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

#[test]
fn two_nodes_share_a_folder_and_either_is_missed() {
    for (torchrun, lacking) in [(STATIC, "node 1"), (C10D, "at least 1 node")] {
        let run = around("a b", "-d out", torchrun).run();
        assert_eq!(["a", "b"].map(|host| ranks(&trace_of(&run, host))), [[0], [1]]);
        assert_eq!(summaries(&run), 2);
        assert_check(&run, "out", 0, "is whole");
        assert_check(&run, "out/a", 0, &format!("a part of a job, without {lacking}:"));
        fs::remove_dir_all(run.path("out/b")).unwrap();
        assert_check(
            &run,
            "out",
            1,
            &format!("a host's folder is gone: there is no trace of {lacking}\n"),
        );
    }
}

#[test]
fn the_same_command_is_refused_later_on_any_hosts_unless_it_appends_or_overwrites() {
    for torchrun in [STATIC, C10D] {
        let run = around("a b", "-d out", torchrun).run();
        let again = |hosts, options| around(hosts, options, torchrun).env("FOLDER", run.path(""));
        let before = contents(&run.path("out"));
        for hosts in ["a b", "b a", "c d"] {
            let refused = again(hosts, "-d out").finish();
            assert_eq!(refused.stderr.matches("holds the trace of another run").count(), 2);
        }
        assert!(contents(&run.path("out")) == before);

        again("b a", "-d out --append").run();
        assert_eq!(ranks(&trace_of(&run, "a")), [0, 1]);
        again("b c", "-d out --overwrite").run();
        assert_eq!(hosts(&run), ["b", "c"]);
        assert_eq!(trace_of(&run, "b").marks().len(), 1);
        assert_check(&run, "out", 0, "is whole");
    }
}

#[test]
fn a_node_that_replaces_another_keeps_that_one_s_trace() {
    let script = format!(
        r#"mkdir meeting; export MEETING=meeting
        node() {{ host=$1; shift; on $host "$ROCPROF" --overwrite -d out "$TORCHRUN" {C10D} --no-python "$@"; }}
        NODE=0 node a "$@" await go &
        for host in b c; do NODE=1 node $host "$@"; done
        touch go; wait"#
    );
    let run = on_hosts(&script).env("TORCHRUN", source("torchrun")).steps("marks 1").run();
    assert_eq!(hosts(&run), ["a", "b", "c"]);
    assert_check(&run, "out", 0, "is whole");
}

#[test]
fn two_nodes_on_one_host_share_its_trace() {
    for torchrun in [STATIC, C10D] {
        let run = around("a a", "-d out", torchrun).run();
        assert_eq!(ranks(&trace_of(&run, "a")), [0, 1]);
        assert_check(&run, "out", 0, "is whole");
    }
}

#[test]
fn the_chosen_ranks_are_workers_and_the_placeholder_is_the_node() {
    let run = around("a b", "-d out/%rank% --profile-mpi-ranks 1", STATIC).run();
    assert_eq!(["0", "1"].map(|node| trace_of(&run, node).marks().len()), [0, 1]);
    let unranked = around("a b", "-d out/%rank%", C10D).run();
    assert_eq!(["0/a", "0/b"].map(|host| ranks(&trace_of(&unranked, host))), [[0], [1]]);
}

#[test]
fn each_node_has_result_files_of_its_own() {
    let run = around("a b", "--virtual-gpu --stats -d out", STATIC).words("kernels 1").run();
    assert!(["a", "b"].iter().all(|host| run.path(&format!("results.{host}.csv")).exists()));
}

#[test]
fn hosts_that_differ_share_a_folder_when_torchrun_starts_the_launchers() {
    let script = r#"
        export TORCHELASTIC_RUN_ID=none WORLD_SIZE=3 GROUP_WORLD_SIZE=2 MASTER_PORT=29500
        RANK=0 GROUP_RANK=0 LOCAL_WORLD_SIZE=1 MASTER_ADDR=localhost on a "$ROCPROF" "$@"
        for r in 1 2; do RANK=$r GROUP_RANK=1 LOCAL_WORLD_SIZE=2 MASTER_ADDR=a on b "$ROCPROF" "$@"; done"#;
    let run = on_hosts(script).words("-d out").steps("marks 1").run();
    assert_eq!(["a", "b"].map(|host| ranks(&trace_of(&run, host))), [vec![0], vec![1, 2]]);
    assert_check(&run, "out", 0, "is whole");
}
