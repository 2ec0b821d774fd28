//! The gates that are compared only if they are named, and the names behind a rise.
//! `tests/e2e/gates.rs` has real programs.

use serde_json::{Value, json};

use super::{against, launches, usual};
use crate::builder::Builder;
use crate::support::{AWKWARD, Folder, columns, here};

const ALL: &str = "--gate blocking,allocations,memory,calls,findings";

/// Those of one metric.
fn changes(folder: &Folder, arguments: &str, code: i32, metric: &str) -> Value {
    let output = folder.run(&format!("diff {arguments} --format json")).exits(code);
    let mut changes = output.json()["changes"].take();
    changes.as_array_mut().unwrap().retain(|change| change["metric"] == metric);
    changes
}

fn rows(folder: &Folder, arguments: &str, code: i32, metric: &str) -> Value {
    let changes = changes(folder, &format!("{arguments} --gate {metric}"), code, metric);
    columns(&changes, &["name", "base", "new", "status"])
}

/// Writes the baseline of `out` with a change.
fn edited(folder: &Folder, name: &str, change: impl FnOnce(&mut Value)) {
    let mut baseline = folder.run("stats out --format json").json();
    change(&mut baseline);
    folder.write(name, baseline.to_string());
}

#[test]
fn every_format_names_the_kernels_with_more_launches() {
    let folder = against(|trace| {
        launches(trace, "gemm", 52, 1000);
        launches(trace, "relu", 49, 10_000);
        launches(trace, AWKWARD, 5, 1);
        trace.copy(1_000_000_000, 1, 2);
    });
    let rises = &changes(&folder, "out new", 1, "launches")[0]["rises"];
    assert_eq!(
        columns(rises, &["name", "base", "new"]),
        json!([[AWKWARD, 0.0, 5.0], ["gemm", 50.0, 52.0]])
    );
    let title = "Kernels with more launches";
    let table = folder.run("diff out new").says(title).says("    50   52    +2  gemm\n");
    assert!(!table.stdout.contains('\u{1b}'));
    folder.run("diff out new --format markdown").says("| ` gemm ` | 50 | 52 | +2 |");
    folder.run("diff out new --format junit --gate launches -o junit.xml").exits(1);
    assert_eq!(folder.parsed("junit", "junit.xml"), json!([["launches", true]]));
    folder.shell("cat junit.xml").says("gemm: 50 before, 52 now");
    folder.shell("$R report new --baseline out && cat report.html").says(title);
    for quiet in ["new out", "out new --threshold launches=6", "out new --ignore =* --ignore gemm"]
    {
        assert!(!folder.run(&format!("diff {quiet}")).stdout.contains(title), "{quiet}");
    }
}

#[test]
fn many_risen_kernels_are_cut_short_except_in_json() {
    let folder = against(|trace| {
        usual(trace);
        (0..30).for_each(|index| launches(trace, &format!("k{index}"), 1, 1));
    });
    folder.run("diff out new").says("Kernels with more launches: 20 of 30");
    assert_eq!(
        changes(&folder, "out new", 1, "launches")[0]["rises"].as_array().unwrap().len(),
        30
    );
}

/// One after another.
fn allocations(trace: &mut Builder, kind: &str, count: u64, bytes: u64) {
    for _ in 0..count {
        let block = trace.allocate(kind, bytes, 0);
        trace.free(block, 0);
    }
}

fn with_memory(count: u64, bytes: u64) -> impl Fn(&mut Builder) {
    move |trace| {
        usual(trace);
        allocations(trace, "device", count, bytes);
        allocations(trace, "pinned", 1, 2000 - bytes);
    }
}

#[test]
fn allocations_and_peaks_are_gated_apart_and_only_on_request() {
    let folder = Folder::with(with_memory(1, 1000));
    folder.capture("often", with_memory(3, 1000));
    folder.capture("large", with_memory(1, 1100));
    folder.run("stats out --format json -o base.json").exits(0);
    for base in ["out", "base.json"] {
        let (often, large) = (format!("{base} often"), format!("{base} large"));
        assert_eq!(changes(&folder, &large, 0, "memory"), json!([]));
        assert_eq!(
            changes(&folder, &format!("{often} --gate allocations"), 1, "allocations")[0]["rises"],
            json!([{ "name": "GPU 0", "base": 1.0, "new": 3.0 }])
        );
        assert_eq!(
            rows(&folder, &large, 1, "memory"),
            json!([
                ["GPU 0", 1000.0, 1100.0, "regression"],
                ["Pinned host memory", 1000.0, 900.0, "better"]
            ])
        );
        for passing in [
            format!("{often} --gate memory"),
            format!("{often} --gate allocations --threshold allocations=100"),
            format!("{often} --gate allocations --ignore GPU*"),
            format!("{large} --gate allocations"),
            format!("{large} --gate memory --threshold memory=10"),
            format!("{large} --gate memory --ignore GPU?0"),
        ] {
            let output = folder.run(&format!("diff {passing}")).exits(0);
            assert!(!output.stdout.contains("matches no"), "{passing}");
        }
    }
    folder.write("rules.toml", "gate = ['memory']\n[thresholds]\nmemory = 9");
    folder.run("diff out large --config rules.toml").exits(1).says("1.07 KiB  +10.0%       9%");
    folder.run("diff out large --threshold memory=1").exits(0).says("is not among the gates");
    let report = "$R report large --baseline base.json --config rules.toml && cat report.html";
    folder.shell(report).says("1 regression against").says("Memories, peak");
}

#[test]
fn the_peak_does_not_depend_on_how_processes_overlap_or_which_gpu_they_get() {
    let folder = Folder::new();
    for (name, agent, second) in [("out", 0, 20), ("together", 0, 5), ("moved", 1, 20)] {
        folder.capture(name, |trace| {
            usual(trace);
            trace.agent = agent;
            for (pid, start) in [(200, 2), (300, second)] {
                trace.start_process(pid, -1, "gfx90a");
                trace.end_process(true);
                let block = trace.allocate("device", 100, start);
                trace.free(block, start + 10);
            }
        });
    }
    assert_eq!(
        rows(&folder, "out together", 0, "memory"),
        json!([["GPU 0", 200.0, 200.0, "same"]])
    );
    assert_eq!(
        rows(&folder, "out moved", 0, "memory"),
        json!([["All GPUs", 200.0, 200.0, "same"]])
    );
}

#[test]
fn memory_that_was_not_followed_is_not_taken_for_none() {
    let folder = Folder::with(with_memory(1, 1000));
    folder.capture("unfollowed", usual);
    folder.run("diff out unfollowed --gate blocking").exits(0).says("may miss copies");
    for (sides, lacking) in [("out unfollowed", "new capture"), ("unfollowed out", "base")] {
        let output = folder.run(&format!("diff {sides} --gate launches,allocations")).exits(2);
        output.says(&format!("the {lacking} has no record")).says("--memory-allocation-trace");
    }
}

#[test]
fn a_recording_of_memory_alone_serves_its_gates() {
    let folder = Folder::with(|trace| allocations(trace, "device", 1, 100));
    folder.capture("new", |trace| allocations(trace, "device", 1, 101));
    folder.run("stats out --format json -o base.json");
    folder.run("diff base.json new --gate memory").exits(1);
    folder.run("diff base.json new").exits(2).says("base.json is empty");
}

#[test]
fn each_function_is_counted_and_a_new_one_fails() {
    let folder = against(|trace| {
        usual(trace);
        trace.call("hipMalloc", 5000, Some(5001));
        trace.collective(6000, Some(6001));
    });
    assert_eq!(
        rows(&folder, "out new", 1, "calls"),
        json!([["hipMalloc", 0.0, 1.0, "regression"], ["hipLaunchKernel", 100.0, 100.0, "same"]])
    );
    folder.run("diff out new --gate calls --ignore hipMalloc").exits(0);
    folder.run("diff out new --gate call").exits(0);
    folder.run("diff new out --gate calls").exits(0);
    folder.run("diff out new --new new --gate calls").exits(0).says("(noise)");
}

#[test]
fn calls_whose_number_depends_on_timing_do_not_fail() {
    let folder = Folder::with(usual);
    let gate = |calls: &[(&str, &str)]| {
        edited(&folder, "new.json", |baseline| {
            let rows = baseline["rows"].as_array_mut().unwrap();
            for &(domain, name) in calls {
                let mut row = rows[0].clone();
                (row["domain"], row["name"]) = (domain.into(), name.into());
                rows.push(row);
            }
        });
        folder.run("diff out new.json --gate calls")
    };
    gate(&[("hip", "hipStreamQuery_spt")]).exits(0).says("any (timing)");
    gate(&[("hsa", "hsa_signal_load_relaxed"), ("kfd", "hsaKmtIoctlWaitEvents")]).exits(0);
    gate(&[("hip", "hipEventQuery"), ("hip", "hipGetLastError"), ("hip", "hipGetDevice")]).exits(0);
    gate(&[("hip", "hipGetLastError")]).exits(1);
    gate(&[("hip", "hipEventQuery"), ("hip", "hipEventRecord")]).exits(1);
}

#[test]
fn blocking_calls_are_counted_by_function() {
    let folder = against(|trace| {
        usual(trace);
        trace.call("hipDeviceSynchronize", 6000, Some(6001));
        trace.call("hipDeviceSynchronize", 7000, Some(7001));
    });
    assert_eq!(
        changes(&folder, "out new --gate blocking", 1, "blocking")[0]["rises"],
        json!([{ "name": "hipDeviceSynchronize", "base": 0.0, "new": 2.0 }])
    );
    folder.run("diff out new --gate blocking --ignore *Synchronize").exits(0);
}

#[test]
fn only_a_rule_that_is_new_fails() {
    let folder = Folder::with(usual);
    let found = |share: f64| json!({ "at_stake_percentage": { "gemm": share }, "slight": false });
    for (name, rule, result) in [
        ("found", "frequent-sync", found(12.5)),
        ("costlier", "frequent-sync", found(60.0)),
        ("slight", "frequent-sync", json!({ "at_stake_percentage": {}, "slight": true })),
        ("later-release", "unheard-of", found(50.0)),
    ] {
        edited(&folder, name, |baseline| baseline["findings"][rule] = result);
    }
    edited(&folder, "unchecked", |baseline| {
        baseline["findings"].as_object_mut().unwrap().remove("frequent-sync").unwrap();
    });
    for (arguments, code, message) in [
        ("out found", 1, "12.5%"),
        ("out found --threshold findings=12", 1, "12%"),
        ("out found --threshold findings=12.5", 0, "new"),
        ("out found --ignore frequent-sync", 0, "No regression"),
        ("out found --ignore gem?", 0, "No regression"),
        ("found costlier", 0, "any (known)"),
        ("found out", 0, "vanished"),
        ("slight found", 0, "worse"),
        ("out slight", 0, "slight"),
        ("out found --new found", 0, "any (known)"),
        ("out --new found out", 0, "No regression"),
        ("unchecked found", 0, "frequent-sync"),
        ("out later-release", 0, "unheard-of, which not every capture could check"),
    ] {
        let output = folder.run(&format!("diff {arguments} --gate findings"));
        assert!(!output.exits(code).says(message).stdout.contains("matches no"), "{arguments}");
    }
    folder.run("diff out found --gate findings --format junit -o junit.xml").exits(1);
    assert_eq!(folder.parsed("junit", "junit.xml")[0], json!(["frequent-sync", true]));
}

#[test]
fn a_gate_that_a_baseline_cannot_serve_is_an_error() {
    let folder = Folder::with(usual);
    std::os::unix::fs::symlink(here("data"), folder.path("data")).unwrap();
    let released = "diff data/baseline-1.json data/layout-1 --gate launches";
    folder.run(&format!("{released},calls")).exits(0);
    for gate in ["blocking", "allocations", "memory", "findings"] {
        let output = folder.run(&format!("{released},{gate}")).exits(2);
        output.says(&format!("`{gate}` cannot be compared")).says("stats DIR --format json");
    }
    folder.run("report data/layout-1 --baseline data/baseline-1.json --gate launches,memory");
    folder.shell("cat report.html").says("but 1 gate not compared").says("verdict bad");

    folder.run("stats out --format json --domain kernel -o kernels.json");
    folder.run("diff kernels.json out --gate launches,calls").exits(2).says("the domain hip");
    folder.capture("copies", |trace| trace.copy(1, 1, 2));
    folder.run(&format!("diff copies copies {ALL}")).exits(2).says("--hip-trace");
}

#[test]
fn only_what_can_be_a_baseline_has_the_figures() {
    let folder = Folder::with(with_memory(1, 1000));
    let keys = |options: &str| {
        let summary = folder.run(&format!("stats out --format json{options}")).json();
        ["allocations", "peak_bytes", "blocking_calls", "findings"].map(|it| !summary[it].is_null())
    };
    assert_eq!(keys(""), [true; 4]);
    assert_eq!(keys(" --domain kernel"), [true, true, false, false]);
    for options in [" --by gpu", " --top 1", " --domain memory", " --domain counter"] {
        assert_eq!(keys(options), [false; 4], "{options}");
    }
}
