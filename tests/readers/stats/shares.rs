//! The shares of ranges and calls that lie inside each other.

use serde_json::{Value, json};

use crate::builder::Builder;
use crate::support::{Folder, columns};

fn shares(options: &str, fill: impl FnOnce(&mut Builder)) -> Value {
    let summary = Folder::with(fill).run(&format!("stats out --format json {options}")).json();
    columns(&summary["rows"], &["name", "total_ns", "percentage"])
}

fn epoch(trace: &mut Builder) {
    trace.range("epoch", 100, 900);
    trace.range("step", 200, 400);
    trace.range("load", 250, 300);
    trace.range("step", 500, 700);
    trace.range("save", 1000, 1200);
}

#[test]
fn an_inner_range_takes_nothing_from_the_outer_one() {
    let expected =
        json!([["epoch", 800, 80.0], ["step", 400, 40.0], ["save", 200, 20.0], ["load", 50, 5.0]]);
    assert_eq!(shares("--domain roctx", epoch), expected);
}

#[test]
fn ranges_that_are_left_out_are_not_in_the_whole() {
    let inner = json!([["step", 400, 100.0], ["load", 50, 12.5]]);
    assert_eq!(shares("--domain roctx --from 150ns --to 950ns", epoch), inner);
    let never_closed = |trace: &mut Builder| {
        trace.begin_range("main", 10, true);
        epoch(trace);
    };
    assert_eq!(shares("--domain roctx", never_closed), shares("--domain roctx", epoch));
}

#[test]
fn a_recursive_range_counts_once() {
    let recursive = |trace: &mut Builder| {
        trace.range("solve", 100, 900);
        trace.range("split", 200, 800);
        trace.range("solve", 300, 400);
        trace.range("solve", 500, 700);
        trace.range("other", 900, 1100);
    };
    let expected = json!([["solve", 1100, 80.0], ["split", 600, 60.0], ["other", 200, 20.0]]);
    assert_eq!(shares("--domain roctx", recursive), expected);
}

#[test]
fn started_ranges_overlap_and_threads_add_up() {
    let mixed = |trace: &mut Builder| {
        for (start, end) in [(100, 500), (300, 700)] {
            let id = trace.begin_range("request", start, false);
            trace.end_range(id, end);
        }
        trace.range("parse", 600, 850);
        trace.tid += 1;
        trace.range("parse", 600, 850);
    };
    assert_eq!(
        shares("--domain roctx", mixed),
        json!([["request", 800, 60.0], ["parse", 500, 50.0]])
    );
}

#[test]
fn so_do_calls_from_a_callback() {
    let nested = |trace: &mut Builder| {
        trace.call("hipDeviceSynchronize", 100, Some(900));
        trace.call("hipMalloc", 200, Some(600));
        trace.call("hipDeviceSynchronize", 300, Some(400));
        trace.call("hipMalloc", 700, Some(800));
        trace.call("hipLaunchKernel", 1000, None);
        trace.call("hipMalloc", 1100, Some(1300));
    };
    let expected = json!([["hipDeviceSynchronize", 900, 80.0], ["hipMalloc", 700, 70.0]]);
    assert_eq!(shares("--domain hip", nested), expected);
}
