use serde_json::json;

use crate::builder::Builder;
use crate::support::{Folder, columns};

fn mixed(trace: &mut Builder) {
    trace.range("step", 5, 2000);
    trace.call("hipMalloc", 10, Some(1510));
    trace.kernel("k", 1600, 1700, 1800);
    trace.tid = 101;
    trace.mark("here", 20);
    trace.call("hipDeviceSynchronize", 1650, None);
}

#[test]
fn shows_calls_with_arguments_result_and_duration() {
    let output = Folder::with(mixed).run("print out").exits(0);
    let lines: Vec<_> = output
        .stdout
        .lines()
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect();
    let expected = [
        "0.000000005 2.00 us 100/100 roctx step",
        "0.000000010 1.50 us 100/100 hip hipMalloc(size=4096) = hipSuccess",
        "0.000000020 100/101 roctx here",
        "0.000001600 10 ns 100/100 hip hipLaunchKernel(correlation_id=3, stream=0xbeef) = hipSuccess",
        "0.000001650 unfinished 100/101 hip hipDeviceSynchronize()",
        "0.000001700 100 ns 100/gpu0/q1 kernel k {correlation_id=3, grid=[256, 1, 1], workgroup=[64, 1, 1], lds=0, scratch=0, range=\"step\"}",
    ];
    assert_eq!(lines, expected);
}

#[test]
fn filters() {
    let folder = Folder::with(mixed);
    let names = |filter| {
        columns(&folder.run(&format!("print out --format json {filter}")).json_lines(), &["name"])
    };
    assert_eq!(names("--tid 101"), json!([["here"], ["hipDeviceSynchronize"]]));
    assert_eq!(names("--domain kernel,roctx --from 10ns"), json!([["here"], ["k"]]));
    assert_eq!(names("--name *Mall* --name k"), json!([["hipMalloc"], ["k"]]));
    assert_eq!(names("--pid 7"), json!([]));
}

fn long_and_short(trace: &mut Builder) {
    for call in 0..30_000 {
        trace.call("hipMalloc", 10 * call, Some(10 * call + 3));
    }
    for range in 0..10 {
        trace.range("long", 1000 * range + 5, 299_000 - 1000 * range);
    }
}

#[test]
fn long_ranges_come_where_they_start() {
    let items = Folder::with(long_and_short).run("print out --format json").json_lines();
    let times: Vec<_> =
        items.as_array().unwrap().iter().map(|item| item["time_ns"].as_u64().unwrap()).collect();
    assert_eq!(times.len(), 30_010);
    assert!(times.is_sorted_by(|a, b| a < b));
}

#[test]
fn a_closed_pipe_is_quiet_and_a_full_disk_is_not() {
    let folder = Folder::with(long_and_short);
    for command in ["print out", "print out --format json", "export out --format json -o -"] {
        assert_eq!(
            folder.shell(&format!("set -o pipefail; $R {command} | head -n 1")).exits(0).stderr,
            ""
        );
    }
    folder.shell("$R stats out >/dev/full").exits(2).says("No space left");
}
