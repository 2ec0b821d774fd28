//! The figures and the rules for ranks, in jobs whose times are chosen.

use serde_json::{Value, json};

use crate::builder::job::{Job, LATENCY};
use crate::support::{Folder, Random, columns};

const MS: u64 = 1_000_000;

fn written(job: Job) -> Folder {
    let folder = Folder::new();
    job.write(&folder.path("out"));
    folder
}

fn findings(job: Job, keys: &[&str]) -> Value {
    columns(&written(job).run("analyze out --format json").exits(0).json()["findings"], keys)
}

/// 20 steps on four ranks: a kernel of 10 ms, `late` longer on rank 2, and an all-reduce of 8 MB
/// that takes `transfer` once all are there. With `is_hidden`, a further kernel runs beside that.
fn training(late: u64, transfer: u64, is_hidden: bool) -> Job {
    let mut job = Job::new(2, 2);
    for step in 0..20 {
        let (start, length) = (1 + step * (10 * MS + late + transfer), 10 * MS + late + transfer);
        for (number, rank) in job.ranks.iter_mut().enumerate() {
            let ready = start + 10 * MS + if number == 2 { late } else { 0 };
            rank.kernel("backward", start, ready);
            rank.rccl_all_reduce(8_000_000, ready, start + length);
            if is_hidden {
                rank.kernel("forward", ready, start + length);
            }
        }
    }
    job
}

#[test]
fn bandwidth_is_as_rccl_tests_define_it_and_the_wait_is_for_the_last_rank() {
    let keys = ["calls", "bytes", "algorithm_bytes_per_second", "bus_bytes_per_second", "wait_ns"];
    let row = |job, domain| {
        let summary =
            written(job).run(&format!("stats out --domain {domain} --format json")).json();
        let rows = columns(&summary["rows"], &keys);
        Vec::from_iter(rows[0].as_array().unwrap().iter().map(|it| it.as_f64().unwrap().round()))
    };
    assert_eq!(row(training(0, MS, false), "rccl"), [80.0, 640e6, 8e9, 12e9, 0.0]);
    assert_eq!(row(training(2 * MS, MS, false), "rccl")[4], 3.0 * 20.0 * 2e6);
    let of_mpi = row(Job::with_late_rank(1, 4, 10, 2), "mpi");
    let seconds = (30 * 5 * MS + 40 * LATENCY) as f64 / 1e9;
    let algorithm = 320.0 / seconds;
    assert_eq!(of_mpi, [40.0, 320.0, algorithm.round(), (1.5 * algorithm).round(), 150e6]);
}

#[test]
fn the_csv_has_the_same_figures() {
    let table = written(training(0, MS, false)).run("stats out --domain rccl --format csv").stdout;
    let [head, row] = [0, 1].map(|line| table.lines().nth(line).unwrap().replace('"', ""));
    let cell = |name| head.split(',').zip(row.split(',')).find(|it| it.0 == name).unwrap().1;
    let cells = ["Calls", "Bytes", "Kernels", "KernelNs", "WaitNs"].map(cell);
    assert_eq!(cells, ["80", "640000000", "80", "80000000", "0"]);
}

#[test]
fn a_straggler_has_its_rank_its_cost_and_what_it_was_doing() {
    let keys = ["rule", "rank", "host", "cost_to_others_ns", "doing"];
    let expected = json!([["straggler", 2, "node001", 3 * 20 * 5 * MS, "work"]]);
    assert_eq!(findings(Job::with_late_rank(2, 2, 20, 2), &keys), expected);
    let expected = json!([["straggler", 2, "node001", 3 * 20 * 5 * MS, "backward"]]);
    assert_eq!(findings(training(5 * MS, MS / 10, false), &keys), expected);
}

#[test]
fn neither_noise_nor_a_slow_start_nor_a_hiccup_makes_a_straggler() {
    for (seed, ranks) in (0..12).zip([2, 4, 16].into_iter().cycle()) {
        let (mut job, mut random) = (Job::new(1, ranks), Random(seed));
        job.steps(200, |rank, step| match (rank, step) {
            (0, 0) | (1, 70) => 200 * MS,
            _ => 10 * MS + (random.uniform() * 2e6) as u64,
        });
        assert_eq!(findings(job, &["rule", "rank"]), json!([]), "seed {seed}");
    }
}

#[test]
fn one_delay_that_takes_most_of_the_run_does() {
    let mut job = Job::new(1, 4);
    job.steps(20, |rank, step| if (rank, step) == (3, 9) { 2000 * MS } else { 10 * MS });
    assert_eq!(findings(job, &["rule", "rank"]), json!([["straggler", 3]]));
}

#[test]
fn communication_is_exposed_if_it_is_long_and_no_kernel_hides_it() {
    let keys = ["rule", "at_stake_ns"];
    let exposed = json!([["exposed-communication", 20 * 5 * MS]]);
    assert_eq!(findings(training(0, 5 * MS, false), &keys), exposed);
    assert_eq!(findings(training(0, 5 * MS, true), &keys), json!([]));
    assert_eq!(findings(training(0, MS, false), &keys), json!([]));

    for (bytes, expected) in [(1 << 20, exposed), (8, json!([]))] {
        let mut job = Job::new(1, 2);
        for (rank, step) in (0..2).flat_map(|rank| (0..21).map(move |step| (rank, step))) {
            let (rank, start) = (&mut job.ranks[rank], 1 + step * 15 * MS);
            rank.kernel("work", start, start + 10 * MS);
            rank.mpi_all_reduce(bytes, start + 10 * MS, Some(start + 15 * MS));
        }
        assert_eq!(findings(job, &keys), expected);
    }
}

#[test]
fn the_hosts_that_are_not_there_are_not_taken_for_absent() {
    let mut job = Job::with_late_rank(3, 2, 3, 0);
    job.hang_without(5);
    let folder = written(job);
    let suspects =
        || columns(&folder.run("hang out --format json").exits(1).json()["suspects"], &["rank"]);
    assert_eq!(suspects(), json!([[5]]));
    std::fs::remove_dir_all(folder.path("out/node002")).unwrap();
    assert_eq!(suspects(), json!([]));
    folder.run("hang out").says("also needs its ranks 4-5");
}
