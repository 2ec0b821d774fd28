use serde_json::{Value, json};

use crate::builder::Builder;
use crate::support::{AWKWARD, Folder, columns};

fn program(trace: &mut Builder) {
    trace.counter_names("dispatch", &["SQ_WAVES"]);
    trace.counter_names("sample", &["GPU_UTIL"]);
    let outer = trace.begin_range("outer", 5, true);
    trace.range("inner", 5, 25);
    trace.end_range(outer, 900);
    trace.counted_kernel("a", [10, 100, 300], 256, &[7.0]);
    trace.kernel(AWKWARD, 30, 200, 400);
    trace.sample(50, &[0.5]);
    trace.call("hipDeviceSynchronize", 500, None);
}

#[test]
fn perfetto_reads_slices_arrows_and_counters() {
    let folder = Folder::with(program);
    folder.run("export out --format perfetto -o out.pftrace").exits(0);
    let trace = folder.parsed("perfetto", "out.pftrace");
    let expected = json!([
        ["ROCTx, thread 100", "outer", 5, 900, []],
        ["ROCTx, thread 100", "inner", 5, 25, []],
        ["Thread 100", "hipLaunchKernel", 10, 20, [3]],
        ["Thread 100", "hipLaunchKernel", 30, 40, [4]],
        ["GPU 0 queue 1", "a", 100, 300, [3]],
        ["GPU 0 queue 1, row 2", AWKWARD, 200, 400, [4]],
        ["Thread 100", "hipDeviceSynchronize", 500, null, []],
    ]);
    assert_eq!(columns(&trace["slices"], &["track", "name", "start", "end", "flows"]), expected);
    assert_eq!(trace["slices"][2]["stream"], 0xbeef);
    assert_eq!(trace["slices"][2]["result.retval"], "hipSuccess");
    assert_eq!(
        trace["counters"],
        json!([["GPU 0 GPU_UTIL", 50, 0.5], ["GPU 0 SQ_WAVES per kernel", 100, 7.0]])
    );
}

#[test]
fn hosts_with_the_same_pid_stay_apart() {
    let folder = Folder::new();
    folder.capture("out/a", program);
    folder.capture("out/b", program);
    folder.run("export out -o out.pftrace").exits(0);
    let trace = folder.parsed("perfetto", "out.pftrace");
    assert_ne!(trace["pids"][0], trace["pids"][1]);
    let launches = trace["slices"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|slice| slice["name"] == "hipLaunchKernel");
    assert_eq!(
        launches
            .map(|slice| slice["flows"].to_string())
            .collect::<std::collections::HashSet<_>>()
            .len(),
        4
    );
}

#[test]
fn chrome_json_has_slices_and_arrows() {
    let trace = Folder::with(program).run("export out --format json -o -").json();
    let of = |phases: &str| -> Value {
        let events = trace["traceEvents"].as_array().unwrap().iter();
        events.filter(|event| phases.contains(event["ph"].as_str().unwrap())).cloned().collect()
    };
    let slices = of("X");
    assert_eq!(columns(&slices, &["name", "ts", "dur"])[5], json!([AWKWARD, 0.2, 0.2]));
    let (first_row, second_row) = (&slices[4]["tid"], &slices[5]["tid"]);
    assert_ne!(first_row, second_row);
    let arrows = json!([
        ["s", 1, 100, 0.01],
        ["f", 1, first_row, 0.1],
        ["s", 2, 100, 0.03],
        ["f", 2, second_row, 0.2]
    ]);
    assert_eq!(columns(&of("sf"), &["ph", "id", "tid", "ts"]), arrows);
    assert_eq!(columns(&of("C"), &["args"]), json!([[{ "value": 0.5 }], [{ "value": 7.0 }]]));
}

#[test]
fn csv_has_a_row_for_each_kernel() {
    let folder = Folder::with(program);
    folder.run("export out -o kernels.csv").exits(0);
    let rows = folder.parsed("csv", "kernels.csv");
    let keys =
        ["Start_Timestamp", "Duration_Ns", "Launch_Timestamp", "Grid_Size_X", "Range", "SQ_WAVES"];
    assert_eq!(
        columns(&rows, &keys),
        json!([
            ["100", "200", "10", "256", "inner", "7"],
            ["200", "200", "30", "256", "outer", ""]
        ])
    );
    assert!(rows[1]["Kernel_Name"].as_str().unwrap().starts_with("'=1+1,\"q\""));
}
