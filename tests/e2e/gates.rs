//! The gates of `diff` on changes that leave the GPU's work as it was.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::{Rocprof, Run, program};

const GATES: &str = "--gate blocking,allocations,memory,calls,findings";
const STEPS: f64 = 40.0;

fn record(rocprof: Rocprof, folder: &str, change: &str) -> Run {
    let rocprof = rocprof.words("--virtual-gpu --sys-trace -d").arg(folder);
    rocprof.arg(program("gates.hip")).arg(change).run()
}

/// Each regression by `METRIC NAME`, against the unchanged program. Its baseline file must agree.
fn regressions(change: &str) -> BTreeMap<String, Value> {
    let base = record(Rocprof::bare(), "base", "none");
    base.then().words("stats base --format json -o base.json").run();
    let new = record(base.then(), "new", change);
    let [of_folder, of_file] = ["base", "base.json"]
        .map(|base| new.then().words(&format!("diff {base} new {GATES} --format json")).finish());
    assert_eq!((of_file.status, &of_file.stdout), (of_folder.status, &of_folder.stdout));
    let comparison: Value = serde_json::from_str(&of_file.stdout).unwrap();
    let changes = comparison["changes"].as_array().unwrap().iter();
    let failed = changes.filter(|change| change["status"] == "regression").map(|change| {
        let name = ["metric", "name"].map(|key| change[key].as_str().unwrap()).join(" ");
        (name, change.clone())
    });
    let failed = BTreeMap::from_iter(failed);
    assert_eq!(of_file.status.code(), Some(i32::from(!failed.is_empty())));
    failed
}

#[test]
fn another_run_of_the_same_program_passes() {
    assert_eq!(regressions("none"), BTreeMap::new());
}

#[test]
fn copies_that_now_block_fail() {
    let failed = regressions("blocking");
    assert_eq!(
        failed["blocking blocking calls"]["rises"],
        json!([{ "name": "hipMemcpy", "base": 0.0, "new": 2.0 * STEPS }])
    );
    assert_eq!(failed["calls hipMemcpy"]["new"], 2.0 * STEPS);
    assert!(
        !failed.keys().any(|name| name.starts_with("allocations") || name.starts_with("memory"))
    );
}

#[test]
fn an_allocation_that_has_moved_into_the_loop_fails() {
    let failed = regressions("malloc");
    assert_eq!(
        failed["allocations allocations"]["rises"],
        json!([{ "name": "GPU 0", "base": 1.0, "new": STEPS }])
    );
    assert_eq!(
        failed["blocking blocking calls"]["rises"],
        json!([{ "name": "hipFree", "base": 1.0, "new": STEPS }])
    );
    assert_eq!(failed["calls hipMalloc"]["new"], STEPS);
    assert!(!failed.keys().any(|name| name.starts_with("memory")));
}

#[test]
fn a_program_without_allocations_differs_from_a_recording_without_them() {
    let record = |rocprof: Rocprof, options: &str| {
        rocprof.words("--virtual-gpu").words(options).arg(program("gates.hip")).arg("idle").run()
    };
    let base = record(Rocprof::bare(), "-d followed");
    let new = record(base.then(), "-d unfollowed --memory-allocation-trace=no");
    new.then().words("diff followed followed --gate memory").run();
    let refused = new.then().words("diff followed unfollowed --gate memory").finish();
    assert!(refused.stderr.contains("the new capture has no record of allocations"));
}
