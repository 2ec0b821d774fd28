//! Files as each release wrote them, which every later one must read. Never record them again: add
//! new ones beside them. All are of `training 2` on two virtual GPUs, with every source on.
//! From layout 3 on they have stacks, and two further processes: `graphs 3 2` and a Python script.

use serde_json::{Value, json};

use crate::support::{Folder, columns, here};

fn with_stored_files() -> Folder {
    let folder = Folder::new();
    std::os::unix::fs::symlink(here("data"), folder.path("data")).unwrap();
    folder
}

#[test]
fn a_trace_of_each_layout_opens_whole() {
    assert_opens_whole("layout-1", json!({ "kfd": 281 }));
    assert_opens_whole("layout-2", json!({ "kfd": 269 }));
    assert_opens_whole("layout-3", json!({ "kfd": 267, "memory": 4 }));
    assert_opens_whole("layout-4", json!({ "kfd": 268, "memory": 4 }));
    assert_opens_whole("layout-5", json!({ "kfd": 270, "memory": 4 }));
    with_stored_files().run("print data/layout-2 --domain copy").says("dst_gpu=1");
}

fn assert_opens_whole(name: &str, mut recorded: Value) {
    let folder = Folder::new();
    std::os::unix::fs::symlink(here("data").join(name), folder.path("trace")).unwrap();
    let checked = folder.run("check trace --format json").exits(0).json();
    for (domain, count) in [("kernel", 44), ("copy", 4), ("hip", 172), ("hsa", 626), ("roctx", 12)]
    {
        recorded[domain] = count.into();
    }
    assert_eq!(checked["processes"][0]["recorded"], recorded);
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
fn layout_3_has_its_lines_graphs_and_memory_without_its_programs() {
    let folder = with_stored_files();
    folder
        .run("print data/layout-3 --name relu*")
        .says("in null stream at /tmp/app/training.hip:42");
    let last_node = "in stream 1 (graph 1, replay 2, node 3) at /tmp/app/graphs.hip:15";
    folder.run("print data/layout-3 --domain kernel").says(last_node);
    let memory = folder.run("stats data/layout-3 --domain memory --by line --format json").json();
    let leaks = columns(&memory["memory"]["rows"], &["group", "leaked_bytes"]);
    assert!(leaks.as_array().unwrap().contains(&json!(["/tmp/app/leak.py:2", 4096])), "{leaks}");
}

#[test]
fn layout_4_has_its_sources_and_the_figures_of_its_gpus() {
    let printed = with_stored_files().run("print data/layout-4 --domain process");
    printed
        .says("hsa-finalizer,roctx,kfd,kernels,copies,memory")
        .says("compute_units=104, simds_per_unit=4, waves_per_unit=32, lds_per_unit=65536")
        .says("driver_subscription {gpu_id=23041}");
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

#[test]
fn layout_5_has_the_exchanges_of_mpi_and_rccl() {
    let folder = with_stored_files();
    let all_reduce = |trace: &str, name: &str| {
        folder.run(&format!("check data/{trace}")).exits(0);
        let summary = folder.run(&format!("stats data/{trace} --format json")).json();
        let rows = columns(&summary["rows"], &["name", "calls", "bytes"]);
        rows.as_array().unwrap().iter().find(|row| row[0] == name).unwrap().clone()
    };
    assert_eq!(all_reduce("layout-5-mpi", "MPI_Allreduce"), json!(["MPI_Allreduce", 12, 9600]));
    assert_eq!(all_reduce("layout-5-rccl", "ncclAllReduce"), json!(["ncclAllReduce", 12, 48000]));
    let replayed = "(graph 4, replay 3, node 2) doing ncclReduceScatter #7 of 0xfe7a10ed9beab193";
    folder.run("print data/layout-5-rccl --domain kernel").says(replayed);
}

/// Of `mpi_faults absent` on two hosts that were killed. All its events are in the pulse.
#[test]
fn a_pulse_of_version_1_still_shows_the_absent_rank() {
    let folder = Folder::new();
    let archive = here("../staged/pulse-1.tar.gz");
    folder.shell(&format!("tar --no-same-owner -xzf '{}'", archive.display())).exits(0);
    let report = folder.run("hang out --format json").exits(1).json();
    let suspects = columns(&report["suspects"], &["rank", "host", "reason"]);
    assert_eq!(suspects, json!([[2, "node1", "absent"]]));
}
