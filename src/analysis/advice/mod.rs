//! What is slow, and what to change: each GPU's time by cause, and the findings of the rules.

mod calls;
mod finding;
mod idle;
mod inputs;
mod occupancy;
mod pass;
mod ranks;
mod rules;
mod stalls;
mod suspects;
mod tally;
mod time;
mod watcher;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use self::finding::Findings;
pub use self::finding::{Finding, Place};
use self::pass::Pass;
pub use self::ranks::RULES as RULES_OF_JOBS;
pub use self::rules::RULES;
pub use self::time::GpuTime;
use super::capture::{Capture, Condition};
use super::clocks::HostClock;
use super::lines::Lines;
use crate::trace::{Trace, Window, stacks};

const FORMAT: &str = "rocprof-rs analyze";
/// Rises only when a reader of the last version would misread the file. New keys do not raise it.
const VERSION: u64 = 1;
const COUNTED: &str = "counters were collected, which makes kernels run one by one and leaves \
    gaps between them; analyze a run without --pmc";
const SPLIT: &str = "the folder holds several traces of one host, whose times are added up; in \
    each, the others' work on its GPUs counts as idle time";

#[derive(Serialize)]
pub struct Advice {
    format: &'static str,
    version: u64,
    #[serde(flatten)]
    pub condition: Condition,
    pub gpus: Vec<GpuTime>,
    /// The costliest first.
    pub findings: Vec<Finding>,
    pub unchecked: BTreeSet<Unchecked>,
    /// The rules whose fault is there in some process, but may cost too little for a finding.
    #[serde(skip)]
    pub slight: BTreeSet<&'static str>,
    /// How many calls of each function stopped the host.
    pub blocking_calls: BTreeMap<String, u64>,
    /// It has calls of MPI or RCCL.
    #[serde(skip)]
    pub communicates: bool,
    /// Of the hosts, if there are several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub clocks: Vec<HostClock>,
}

/// A rule that could not look at all of the capture.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Unchecked {
    pub rule: &'static str,
    pub reason: String,
}

pub fn analyze(capture: &Capture, window: Window, lines: &mut Lines) -> Advice {
    let (mut gpus, mut findings) = (Vec::new(), Findings::default());
    let (mut unchecked, mut slight) = (BTreeSet::new(), BTreeSet::new());
    let (mut blocking_calls, mut gpu_places, mut has_counters) =
        (BTreeMap::new(), Default::default(), false);
    for (index, trace) in capture.traces.iter().enumerate() {
        let trace = &trace.for_one_pass();
        has_counters |= !trace.names().dispatch_counters.is_empty();
        if capture.is_repeat(trace) {
            continue;
        }
        let mut rules = Vec::new();
        for &rule in RULES {
            match inputs::why_lacking(rule.needs, trace) {
                Some(reason) => _ = unchecked.insert(Unchecked { rule: rule.name, reason }),
                None => rules.push(rule),
            }
        }
        let mut pass = Pass::over(trace, window, &rules);
        for (function, count) in pass.blocking_calls() {
            *blocking_calls.entry(function.to_owned()).or_default() += count;
        }
        pass.conclude(|rule, pid, verdict| {
            let reasons = verdict.unchecked.iter().cloned();
            unchecked.extend(reasons.map(|reason| Unchecked { rule: rule.name, reason }));
            slight.extend(verdict.is_slight.then_some(rule.name));
            findings.add(rule, (capture, index, pid), trace, verdict, lines);
        });
        pass.times.add_to(&mut gpus, &mut gpu_places, capture, trace);
    }
    gpus.retain(|gpu| gpu.span_ns > 0);
    let of_job = ranks::judge(capture, window, lines);
    of_job.found.into_iter().for_each(|finding| findings.join(finding));
    unchecked.extend(of_job.unchecked.into_iter().map(|(rule, reason)| Unchecked { rule, reason }));
    slight.extend(of_job.slight);
    let (findings, mut condition) = (findings.costliest_first(), capture.condition());
    condition.notes.extend(lines.notes());
    condition.notes.extend(has_counters.then(|| COUNTED.to_owned()));
    condition.notes.extend(capture.clocks().notes());
    condition.notes.extend(capture.splits_a_host().then(|| SPLIT.to_owned()));
    if !findings.is_empty() && !capture.traces.iter().any(Trace::has_stacks) {
        let how = stacks::how_to_get(&capture.traces);
        condition.notes.push(format!("the findings have no lines: {how}"));
    }
    let (format, version) = (FORMAT, VERSION);
    let (communicates, clocks) = (capture.communicates(), capture.clocks().listed());
    Advice {
        format,
        version,
        condition,
        gpus,
        findings,
        unchecked,
        slight,
        blocking_calls,
        communicates,
        clocks,
    }
}
