//! Guards the cost of a traced call or launch with counts that do not depend on time.

use std::fs;

use crate::launch_cost::LaunchCost;
use crate::support::{Line, Rocprof, Run, program};

const APIS: [(&str, &str); 2] = [("hsa", "hsa_signal_load_relaxed"), ("hip", "hipGetDevice")];

const RECORDING_INSTRUCTIONS: u64 = 160;
const PAUSED_INSTRUCTIONS: u64 = 12;
const LAUNCH_INSTRUCTIONS: u64 = 250;
const PAUSED_LAUNCH_INSTRUCTIONS: u64 = 150;
/// Two calls of `clock_gettime`, where the tracer cannot use the TSC.
const SLOW_CLOCK_INSTRUCTIONS: u64 = 600;
/// A full buffer is written with a few system calls.
const CALLS_PER_SYSTEM_CALL: u64 = 400;

fn traced(api: &str, flags: &[&str]) -> Run {
    let rocprof = Rocprof::on_virtual_gpu().arg(format!("--{api}-trace")).args(flags);
    rocprof.arg(program("fast_path.c")).arg(api).run()
}

fn untraced(api: &str) -> Line {
    let rocprof = Rocprof::bare().args(["--virtual-gpu", "--no-trace", "--"]);
    rocprof.arg(program("fast_path.c")).arg(api).run().printed_once("cost")
}

fn added(key: &str, traced: &Line, untraced: &Line) -> u64 {
    traced.number(key).saturating_sub(untraced.number(key))
}

fn clock_allowance() -> u64 {
    let source = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
    let is_tsc = fs::read_to_string(source).is_ok_and(|name| name.trim() == "tsc");
    if is_tsc { 0 } else { SLOW_CLOCK_INSTRUCTIONS }
}

#[test]
fn the_counters_see_an_allocation_and_a_system_call() {
    let cost = untraced("control");
    assert_eq!(cost.number("allocations"), cost.number("calls"));
    assert_eq!(cost.number("system_calls"), cost.number("calls"));
    assert!(cost.number("instructions_per_call") > 20, "{cost:?}");
    // Setting up takes some from the tracer's own heap.
    assert!(traced("hsa", &[]).printed_once("tracer").number("allocations") > 0);
}

#[test]
fn a_recorded_call_needs_no_allocation_no_system_call_and_few_instructions() {
    for (api, function) in APIS {
        let run = traced(api, &[]);
        let (cost, base) = (run.printed_once("cost"), untraced(api));
        assert_eq!(run.trace().calls(function).len() as u64, cost.number("made"));
        assert_eq!(added("allocations", &cost, &base), 0, "{api}");
        let system_calls = added("system_calls", &cost, &base);
        assert!(system_calls <= cost.number("calls") / CALLS_PER_SYSTEM_CALL, "{api}: {cost:?}");
        let instructions = added("instructions_per_call", &cost, &base);
        let limit = RECORDING_INSTRUCTIONS + clock_allowance();
        assert!((1..=limit).contains(&instructions), "{api}: {instructions} instructions");
    }
}

#[test]
fn a_paused_call_needs_only_a_few_instructions() {
    for (api, function) in APIS {
        let run = traced(api, &["--trace-start", "off"]);
        let (cost, base) = (run.printed_once("cost"), untraced(api));
        assert_eq!(run.trace().calls(function).len(), 0);
        assert_eq!(added("allocations", &cost, &base), 0, "{api}");
        assert_eq!(added("system_calls", &cost, &base), 0, "{api}");
        let instructions = added("instructions_per_call", &cost, &base);
        assert!(instructions <= PAUSED_INSTRUCTIONS, "{api}: {instructions} instructions");
    }
}

#[test]
fn a_recorded_launch_needs_no_allocation_no_system_call_and_few_instructions() {
    let cost = LaunchCost::of("launch", &[]);
    cost.run.trace_with_kernels(cost.kernels());
    cost.assert_adds_only_instructions(LAUNCH_INSTRUCTIONS);
}

#[test]
fn a_paused_launch_needs_fewer_instructions_still() {
    let cost = LaunchCost::of("launch", &["--trace-start", "off"]);
    assert_eq!(cost.run.gpu_log().kernels().len(), cost.kernels());
    assert!(cost.run.trace().kernels().is_empty());
    cost.assert_adds_only_instructions(PAUSED_LAUNCH_INSTRUCTIONS);
}
