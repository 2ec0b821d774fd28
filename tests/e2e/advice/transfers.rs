//! The rules about copies and allocations, and which calls stop the host.

use std::fs;

use serde_json::Value;

use super::{analyzed, assert_clean, finding};
use crate::support::{Rocprof, Run, program};

const RULES: [&str; 4] = ["blocking-copy", "pageable-copy", "small-copies", "allocation-in-loop"];

fn record(options: &str, arguments: &str) -> Run {
    let rocprof = Rocprof::on_virtual_gpu().words(options);
    rocprof.arg(program("advice/transfers.hip")).words(arguments).run()
}

/// By the virtual GPU's log: the time from the first kernel to the last, and that between kernels.
fn span_and_lulls(run: &Run) -> (u64, u64) {
    let log = run.gpu_log();
    let times =
        Vec::from_iter(log.kernels().iter().map(|it| (it.number("start"), it.number("end"))));
    let span = times[times.len() - 1].1 - times[0].0;
    (span, span - times.iter().map(|(start, end)| end - start).sum::<u64>())
}

fn reason(advice: &Value, rule: &str) -> String {
    let unchecked = advice["unchecked"].as_array().unwrap().iter().find(|it| it["rule"] == rule);
    let unchecked = unchecked.unwrap_or_else(|| panic!("{rule} was checked: {advice:#}"));
    unchecked["reason"].as_str().unwrap().to_owned()
}

#[test]
fn a_call_stops_the_host_if_the_runtime_makes_it_wait() {
    let probes = record("--virtual-gpus 2", "measure").printed("probe");
    let stopping = |numbers: &[&str]| {
        let advice =
            analyzed(&record("--virtual-gpus 2", &format!("replay {}", numbers.join(" "))));
        let mut calls = advice["blocking_calls"].as_object().unwrap().clone();
        assert_eq!(calls.remove("hipDeviceSynchronize").unwrap(), 1);
        calls.values().map(|count| count.as_u64().unwrap() as usize).sum::<usize>()
    };
    for waits in [0, 1] {
        let chosen = Vec::from_iter(probes.iter().filter(|it| it.number("waits") == waits));
        let numbers = Vec::from_iter(chosen.iter().map(|it| it.text("number")));
        assert!(numbers.len() >= 10, "{probes:#?}");
        if stopping(&numbers) != numbers.len() * waits as usize {
            let wrong = chosen.iter().filter(|it| stopping(&[it.text("number")]) != waits as usize);
            panic!("misjudged: {:#?}", Vec::from_iter(wrong));
        }
    }
}

#[test]
fn each_fault_is_found_at_its_line_with_no_more_at_stake_than_the_gpu_lost() {
    let functions = ["hipMemcpyWithStream", "hipMemcpyAsync", "hipMemcpyAsync", "hipMalloc"];
    for (rule, function) in RULES.into_iter().zip(functions) {
        let run = record("--stacks=native", &format!("{rule} 1000"));
        let found = finding(&run, rule);
        let places = found["places"].as_array().unwrap();
        // An allocation's release is the other place, and may be the costlier by far.
        let is_release = |place: &Value| place["name"] == "hipFree";
        let line = run.printed("planted")[0].number("line");
        for place in places {
            let line = format!("transfers.hip:{}", line - u64::from(is_release(place)));
            assert!(place["line"].as_str().unwrap().ends_with(&line), "{found:#}");
            assert_eq!(place["range"], "step");
            assert!(place["name"] == function || is_release(place), "{found:#}");
            assert_eq!(place["stream"] == "stream 1", function != "hipMalloc", "{found:#}");
        }
        let mut most = span_and_lulls(&run).1 + 50_000;
        if rule == "small-copies" {
            // Copies in one buffer count before the first kernel too, from the second call on.
            // The GPU may start the first copy long after that.
            let trace = run.trace();
            most += trace.kernels()[0].begin.time - trace.calls(function)[0].end.time;
        }
        assert!(found["at_stake_ns"].as_u64().unwrap() <= most, "{most}: {found:#}");
    }
}

#[test]
fn each_fault_is_found_beside_short_kernels_and_in_a_loop_without_any() {
    for rule in RULES {
        finding(&record("", &format!("{rule} 5")), rule);
    }
    for (case, rule) in ["pageable", "small", "allocation"].into_iter().zip(&RULES[1..]) {
        finding(&record("", &format!("{case}-alone 5")), rule);
    }
}

#[test]
fn the_twins_and_near_misses_are_clean() {
    for case in ["pinned", "registered", "packed", "pooled", "growing", "once", "beside"] {
        println!("{case}");
        assert_clean(&record("", &format!("{case} 5000")));
    }
}

#[test]
fn a_fault_that_costs_next_to_nothing_is_no_finding() {
    let run = record("", "blocking-copy 50000");
    let (span, lulls) = span_and_lulls(&run);
    // On a loaded machine the copies do cost something.
    let findings = analyzed(&run)["findings"].clone();
    assert!(findings[0].is_null() || lulls > span / 201, "{lulls} of {span}: {findings:#}");
    // A run in which they cost more must not fail the gate.
    let baseline = run.then().words("stats out --format json").run().stdout;
    let baseline: Value = serde_json::from_str(&baseline).unwrap();
    assert_eq!(baseline["findings"]["blocking-copy"]["slight"], true);
}

#[test]
fn a_rule_that_lacks_its_input_names_the_option() {
    let advice = analyzed(&record("--kernel-trace", "pageable-copy 5"));
    for rule in RULES {
        assert!(reason(&advice, rule).contains("--hip-trace"), "{advice:#}");
    }
    let advice = analyzed(&record("--hip-runtime-trace", "pageable-copy 5"));
    for rule in RULES {
        assert!(reason(&advice, rule).contains("--kernel-trace"), "{advice:#}");
    }
    for rule in ["pageable-copy", "allocation-in-loop"] {
        assert!(reason(&advice, rule).contains("--memory-allocation-trace"), "{advice:#}");
    }
    assert!(advice["blocking_calls"]["hipMemcpyAsync"].is_null(), "{advice:#}");
}

#[test]
fn pinned_memory_whose_allocation_is_lost_is_not_called_pageable() {
    let run = record("", "pinned 5");
    let files = fs::read_dir(run.path("out/CTF_trace")).unwrap().map(|it| it.unwrap().path());
    for file in files.filter(|file| file.to_str().unwrap().contains("_memory_")) {
        let mut bytes = fs::read(&file).unwrap();
        // `events_discarded` of the first packet.
        bytes[44] = 1;
        let name = memchr::memmem::find(&bytes, b"pinned").unwrap();
        bytes[name] = b'?';
        fs::write(file, bytes).unwrap();
    }
    let advice = analyzed(&run);
    assert!(reason(&advice, "pageable-copy").contains("which memory is pinned"));
    assert!(advice["blocking_calls"]["hipMemcpyAsync"].is_null(), "{advice:#}");
}
