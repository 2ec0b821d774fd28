//! Files as each release wrote them, which every later one must read. Never record them again: add
//! new ones beside them. All are of `training 2` on two virtual GPUs, with every source on.

use serde_json::json;

use crate::support::{Folder, columns, here};

fn with_stored_files() -> Folder {
    let folder = Folder::new();
    std::os::unix::fs::symlink(here("data"), folder.path("data")).unwrap();
    folder
}

#[test]
fn a_trace_of_each_layout_opens_whole() {
    assert_opens_whole("layout-1", 281);
    assert_opens_whole("layout-2", 269);
    with_stored_files().run("print data/layout-2 --domain copy").says("dst_gpu=1");
}

fn assert_opens_whole(name: &str, driver_calls: u64) {
    let folder = Folder::new();
    std::os::unix::fs::symlink(here("data").join(name), folder.path("trace")).unwrap();
    let checked = folder.run("check trace --format json").exits(0).json();
    assert_eq!(
        checked["processes"][0]["recorded"],
        json!({ "kernel": 44, "copy": 4, "hip": 172, "hsa": 626, "kfd": driver_calls, "roctx": 12 })
    );
    let summary =
        folder.run("stats trace --domain kernel --kernel-names mangled --format json").json();
    assert_eq!(
        columns(&summary["rows"], &["name", "calls"])[0],
        json!(["_Z4gemmILi128EEvPKfPf", 16])
    );
    folder.run("print trace --name hipMalloc").says("size=1048576");

    folder.run("export trace -o out.pftrace").exits(0);
    let slices = folder.parsed("perfetto", "out.pftrace")["slices"].take();
    let linked = |name: &str| {
        let named = slices.as_array().unwrap().iter().filter(|slice| slice["name"] == name);
        named.map(|slice| slice["flows"][0].as_u64().unwrap()).collect::<Vec<_>>()
    };
    let (launches, kernels) = (linked("hipLaunchKernel"), linked("relu(float*)"));
    assert!(kernels.len() == 12 && kernels.iter().all(|id| launches.contains(id)));
}

#[test]
fn a_baseline_of_version_1_still_matches_its_trace() {
    let output = with_stored_files().run("diff data/baseline-1.json data/layout-1 --format json");
    let changes = output.exits(0).json()["changes"].take();
    let gated: Vec<_> =
        changes.as_array().unwrap().iter().filter(|change| change["gated"] == true).collect();
    assert!(
        gated.len() == 9 && gated.iter().all(|change| change["change_percent"] == 0.0),
        "{gated:?}"
    );
}
