//! The rules about how the host feeds the GPU, and the causes of idle time.

use serde_json::json;

use super::{analyzed, assert_clean, finding};
use crate::support::{Rocprof, Run, program};

fn record(case: &str) -> Run {
    Rocprof::on_virtual_gpu()
        .arg("--stacks=native")
        .arg(program("advice/pacing.hip"))
        .arg(case)
        .run()
}

#[track_caller]
fn assert_planted(run: &Run, rule: &str, name: &str) {
    let place = &finding(run, rule)["places"][0];
    let line = format!("pacing.hip:{}", run.printed_once("planted").number("line"));
    assert!(place["line"].as_str().unwrap().ends_with(&line), "{place}");
    assert_eq!(
        json!([place["name"], place["range"], place["stream"], place["gpu"]]),
        json!([name, "loop", "stream 1", "GPU 0"])
    );
}

#[test]
fn a_late_host_is_found_unless_the_gpu_has_work_in_hand() {
    let run = record("late");
    assert_planted(&run, "host-bound", "vgpu_grid_us()");
    assert_clean(&record("late-but-ahead"));

    let trace = run.trace_with_kernels(40);
    let (gpu, kernels) = (&analyzed(&run)["gpus"][0], trace.kernels());
    assert_eq!(gpu["span_ns"], kernels[39].end.time - kernels[0].begin.time);
    assert_eq!(
        gpu["kernels_ns"],
        kernels.iter().map(|it| it.end.time - it.begin.time).sum::<u64>()
    );
    assert_eq!([&gpu["idle"]["host_waiting_ns"], &gpu["idle"]["unknown_ns"]], [0, 0]);
}

#[test]
fn a_pause_of_the_recording_is_not_taken_for_a_late_host() {
    let run = record("paused");
    assert_clean(&run);
    let gpu = &analyzed(&run)["gpus"][0];
    assert!(gpu["idle_ns"].as_u64().unwrap() >= 89_000_000, "{gpu}");
    assert_eq!(gpu["idle"]["unknown_ns"], gpu["idle_ns"]);
}

#[test]
fn short_kernels_are_found_unless_a_graph_launches_them() {
    assert_planted(&record("short"), "short-kernels", "vgpu_grid_us()");
    assert_clean(&record("short-in-a-graph"));
}

#[test]
fn frequent_waits_are_found_unless_they_bring_results() {
    assert_planted(&record("waits"), "frequent-sync", "hipStreamSynchronize");
    assert_clean(&record("waits-for-results"));
    assert_clean(&record("waits-once"));
}
