//! Checks a trace against the virtual GPU's log.

use std::collections::{BTreeSet, HashMap};
use std::process::Command;

use super::{Call, GpuLog, Line, Operation, Trace};

/// Two readings of one moment differ by at most a microsecond.
pub fn is_close(a: u64, b: u64) -> bool {
    a.abs_diff(b) <= 1000
}

/// The trace has the log's kernels and no others: same GPU, queue, name, shape, memory and times.
/// Returns how many.
#[track_caller]
pub fn assert_kernels_match(trace: &Trace, log: &GpuLog) -> usize {
    let (mut traced, mut logged) = (trace.kernels(), log.kernels());
    assert_eq!(traced.len(), logged.len(), "kernels in the trace and in the GPU's log");

    let queues = trace.named("queue").into_iter();
    let hsa_ids: HashMap<_, _> =
        queues.map(|q| (q.number("queue_id"), q.number("hsa_id"))).collect();
    let traced_queue = |kernel: &Operation| {
        let [pid, gpu, queue] = kernel.begin.numbers(["pid", "agent_id", "queue_id"]);
        [pid, gpu, hsa_ids[&queue]]
    };
    let logged_queue = |line: &Line| ["pid", "gpu", "hsa_queue"].map(|key| line.number(key));
    traced.sort_by_cached_key(|kernel| (traced_queue(kernel), kernel.begin.time));
    logged.sort_by_cached_key(|line| (logged_queue(line), line.number("start")));

    let names = demangled(logged.iter().map(|line| line.text("name")).collect());
    for (kernel, line) in traced.iter().zip(&logged) {
        let shape = |name| kernel.begin.xyz(name).map(|size| size.to_string()).join(",");
        let same = traced_queue(kernel) == logged_queue(line)
            && kernel.name() == names[line.text("name")]
            && shape("grid") == line.text("grid")
            && shape("workgroup") == line.text("workgroup")
            && kernel.begin.numbers(["lds", "scr"]) == [line.number("lds"), line.number("scratch")]
            && ran_during(kernel, line.number("start"), line.number("end"));
        assert!(same, "the trace has {kernel:#?}\nand the GPU ran {line:?}");
    }
    traced.len()
}

/// Each operation carries the id and the thread of one of the calls, which began before it.
#[track_caller]
pub fn assert_launched_by(operations: &[Operation], calls: &[Call]) {
    let by_id: HashMap<_, _> = calls.iter().map(|call| (call.correlation_id(), call)).collect();
    assert_eq!(by_id.len(), calls.len(), "calls share a correlation id");
    for operation in operations {
        let Some(call) = by_id.get(&operation.correlation_id()) else {
            panic!("no call launched {operation:#?}")
        };
        let in_order = call.begin.time <= operation.begin.time
            || is_close(call.begin.time, operation.begin.time);
        let same_thread = operation.begin.number("tid") == call.thread();
        assert!(in_order && same_thread, "{operation:#?} does not fit {call:#?}");
    }
}

pub(super) fn ran_during(operation: &Operation, start: u64, end: u64) -> bool {
    is_close(operation.begin.time, start) && is_close(operation.end.time, end)
}

/// Asks binutils, so that the product's demangler is not its own judge.
fn demangled(names: BTreeSet<&str>) -> HashMap<&str, String> {
    let output =
        Command::new("c++filt").arg("--").args(&names).output().expect("cannot run c++filt");
    let text = String::from_utf8(output.stdout).unwrap();
    names.into_iter().zip(text.lines().map(String::from)).collect()
}
