//! Hosts whose clocks have a planted offset and drift.

use serde_json::{Value, json};

use crate::builder::job::{Clock, Job, LATENCY};
use crate::support::{Folder, Random, columns};

const CLOCKS: [Clock; 3] = [
    Clock { offset: 0, ppm: 0.0 },
    Clock { offset: 250_000_000, ppm: 40.0 },
    Clock { offset: -3_000_000_000, ppm: -15.0 },
];

/// Three hosts with two ranks each, and 200 steps of 100 ms and what `more` gives for each rank.
fn planted(mut more: impl FnMut(usize) -> u64) -> Folder {
    let (folder, mut job) = (Folder::new(), Job::new(3, 2));
    job.steps(200, |rank, _| 100_000_000 + more(rank));
    job.clocks = CLOCKS.into();
    job.write(&folder.path("out"));
    folder
}

fn noisy() -> Folder {
    let mut random = Random(1);
    planted(|_| (random.uniform() * 1e6) as u64)
}

/// Returns the largest error bound.
#[track_caller]
fn assert_found(folder: &Folder) -> u64 {
    let summary = folder.run("stats out --domain mpi --format json").exits(0).json();
    let found = summary["clocks"].as_array().unwrap();
    assert_eq!(found.len(), CLOCKS.len());
    for (found, planted) in found.iter().zip(CLOCKS) {
        // The offset is that at the first collective.
        let offset = planted.offset + (planted.ppm * 100.0) as i64;
        assert!(found["offset_ns"].as_i64().unwrap().abs_diff(offset) < 1000, "{found}");
        assert!((found["drift_ppm"].as_f64().unwrap() - planted.ppm).abs() < 0.1, "{found}");
    }
    found.iter().map(|it| it["error_ns"].as_u64().unwrap()).max().unwrap()
}

#[test]
fn the_offset_and_the_drift_are_found_with_a_bound_near_the_latency() {
    let folder = noisy();
    let error = assert_found(&folder);
    assert!((LATENCY..3 * LATENCY).contains(&error), "{error}");
    let result = folder.run("analyze out --format json").json();
    assert_eq!(result["findings"], json!([]));
}

#[test]
fn a_rank_that_is_always_late_widens_the_bound_but_does_not_shift_the_clocks() {
    let folder = planted(|rank| if rank == 3 { 20_000_000 } else { 0 });
    let summary = folder.run("stats out --domain mpi --by rank --format json").json();
    assert!(summary["clocks"][1]["error_ns"].as_u64().unwrap() >= 20_000_000);
    for rank in summary["ranks"].as_array().unwrap() {
        let expected = if rank["rank"] == 3 { 0 } else { 200 * 20_000_000 };
        // Durations are on each host's own clock, and those drift apart by 1.3 ms in the run.
        assert!(rank["wait_ns"].as_u64().unwrap().abs_diff(expected) < 2_000_000, "{rank}");
    }
}

/// The ranks start each step's kernel at the same true time.
#[track_caller]
fn assert_together(mut starts: Vec<i64>) {
    starts.sort();
    assert_eq!(starts.len(), 6 * 200);
    assert!(starts.chunks(6).all(|step| step[5] - step[0] < 2000), "{:?}", &starts[..12]);
}

#[test]
fn the_exports_have_one_timeline() {
    let folder = noisy();
    folder.run("export out -o out.pftrace").exits(0).says("aligned with that of node000");
    let slices = folder.parsed("perfetto", "out.pftrace")["slices"].take();
    let kernels = slices.as_array().unwrap().iter().filter(|slice| slice["name"] == "work");
    assert_together(kernels.map(|slice| slice["start"].as_i64().unwrap()).collect());

    let events = folder.run("export out --format json -o -").json()["traceEvents"].take();
    let kernels = events.as_array().unwrap().iter().filter(|it| it["name"] == "work");
    assert_together(kernels.map(|it| (it["ts"].as_f64().unwrap() * 1e3) as i64).collect());

    let table = folder.run("export out --format csv -o -").stdout;
    let last = |row: &str| row.rsplit(',').next().unwrap().parse().unwrap();
    assert_together(table.lines().skip(1).map(last).collect());

    folder.run("report out -o report.html").exits(0);
    let page = std::fs::read_to_string(folder.path("report.html")).unwrap();
    assert!(page.contains("aligned with that of node000 by their collectives, to within"));
}

#[test]
fn a_clock_that_is_slewed_half_way_is_followed_in_windows() {
    let (folder, mut job) = (Folder::new(), Job::new(2, 1));
    for step in 0..100_u64 {
        let slewed = [0, step.saturating_sub(50) * 50_000];
        for (rank, ahead) in job.ranks.iter_mut().zip(slewed) {
            let start = step * 100_000_000 + ahead;
            rank.mpi_all_reduce(8, start, Some(start + LATENCY));
        }
    }
    job.write(&folder.path("out"));
    let summary = folder.run("stats out --format json").json();
    assert!(summary["clocks"][1]["error_ns"].as_u64().unwrap() < 10 * LATENCY, "{summary:#}");
    assert!(summary["rows"][0]["wait_ns"].as_u64().unwrap() < 100 * 1000, "{summary:#}");
}

#[test]
fn without_collectives_the_hosts_keep_their_time_of_day() {
    let (folder, mut job) = (Folder::new(), Job::new(2, 1));
    job.ranks.iter_mut().for_each(|rank| rank.kernel("work", 10, 20));
    job.clocks[1].offset = 5000;
    job.write(&folder.path("out"));
    folder.run("export out -o out.pftrace").says("not aligned, and keep their own time of day");
    let slices = folder.parsed("perfetto", "out.pftrace")["slices"].take();
    let starts = columns(&slices, &["start"]);
    let start = |index: usize| Value::as_i64(&starts[index][0]).unwrap();
    assert_eq!(start(0).abs_diff(start(1)), 5000);
}
