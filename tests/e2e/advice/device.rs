//! The rules about kernels and the driver.

use std::fs;

use serde_json::{Value, json};

use super::{analyzed, assert_clean, finding};
use crate::support::{Rocprof, Run, only, program};

fn run(options: &str, case: &str) -> Run {
    let rocprof = Rocprof::on_virtual_gpu().env("ROCPROF_RS_VGPU_SMI_EVENTS", "1").words(options);
    rocprof.arg(program("advice/device.hip")).arg(case).run()
}

/// Each finding about a kernel as a line of its name, its rule, what was seen and the advice.
fn about_kernels(run: &Run) -> Vec<String> {
    let line = |finding: &Value| {
        let words =
            [&finding["places"][0]["name"], &finding["rule"], &finding["seen"], &finding["advice"]];
        words.map(|text| text.as_str().unwrap()).join(" ").replace("_vgpu_grid_us", "")
    };
    let lines = analyzed(run)["findings"].as_array().unwrap().iter().map(line).collect::<Vec<_>>();
    lines.into_iter().filter(|line| line.contains("of one kernel took")).collect()
}

#[test]
fn each_limit_of_a_kernel_is_named() {
    let run = run("", "planted");
    let held = |waves| format!("so a compute unit holds only {waves} of its 32 waves.");
    let grid = "The longest launch had only 20 workgroups for the GPU's 104 compute units.";
    let expected = [
        (
            "registers low-occupancy",
            format!("has 256, {} Twice the waves need 128 registers", held(8)),
        ),
        (
            "lds low-occupancy",
            format!("of 256 has 48.00 KiB, {} Twice the waves need 32.00 KiB", held(4)),
        ),
        ("dynamic_lds low-occupancy", format!("64.00 KiB, {} {grid}", held(4))),
        ("small_grid low-occupancy", format!("{grid} No other kernel")),
        ("narrow low-occupancy", "workgroup size: that is 8, and a wave has room for 64".into()),
        ("scratch scratch-use", "bytes in scratch memory".into()),
        ("spilling scratch-use", "bytes in scratch memory".into()),
    ];
    let found = about_kernels(&run);
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for (start, text) in expected {
        let line = only(found.iter().filter(|line| line.starts_with(start)));
        assert!(
            line.contains(&text) && line.contains("6 launches of one kernel took 14%"),
            "{line}"
        );
    }
}

#[test]
fn kernels_that_fit_or_are_trivial_rare_tuned_or_side_by_side_are_clean() {
    let run = run("--hip-trace --kfd-trace", "clean");
    assert_clean(&run);
    assert_eq!(analyzed(&run)["unchecked"], json!([]));

    // On hardware, a kernel that takes this long is not trivial.
    let metadata = run.path("out/CTF_trace/metadata");
    let text = fs::read_to_string(&metadata).unwrap();
    fs::write(metadata, text.replace("simulated = 1;", "simulated = 0;")).unwrap();
    assert!(only(about_kernels(&run)).starts_with("trivial low-occupancy"));
}

#[test]
fn migrations_and_evictions_are_found_with_or_without_kernels() {
    for options in ["--kfd-trace", "--kfd-trace --hip-trace"] {
        let run = run(options, "driver");
        let (migrations, evictions) =
            (finding(&run, "page-migration"), finding(&run, "queue-eviction"));
        let seen = migrations["seen"].as_str().unwrap();
        assert!(seen.starts_with("Page faults led to 24 migrations of 3.00 MiB"), "{seen}");
        assert_eq!(migrations["places"][0]["gpu"], "GPU 0");

        let trace = run.trace();
        let total = |name| trace.named(name).iter().map(|event| event.time).sum::<u64>();
        let stopped = total("kfd_queue_restore") - total("kfd_queue_eviction");
        assert_eq!([&evictions["count"], &evictions["at_stake_ns"]], [24, stopped]);
    }
}

#[test]
fn a_rule_without_its_input_names_the_option() {
    let advice = analyzed(&run("--hip-api", "driver"));
    let reason = |rule: &str| {
        let mut unchecked = advice["unchecked"].as_array().unwrap().iter();
        unchecked.find(|it| it["rule"] == rule).unwrap()["reason"].as_str().unwrap().to_owned()
    };
    assert!(reason("page-migration").ends_with("record with --kfd-trace"));
    assert!(reason("queue-eviction").ends_with("record with --kfd-trace"));
    assert!(reason("scratch-use").ends_with("record with --kernel-trace"));

    let filtered = analyzed(&run("--exclude hipMem*", "driver"))["unchecked"].to_string();
    assert!(filtered.contains("record without --include and --exclude"), "{filtered}");
}
