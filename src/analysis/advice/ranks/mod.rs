//! The rules that look at all ranks together. `docs/finding-what-is-slow.md` gives their conditions.

mod doing;
mod exposed;
mod straggler;

use super::finding::Finding;
use super::inputs::{self, Input};
use crate::analysis::capture::Capture;
use crate::analysis::lines::Lines;
use crate::analysis::waits;
use crate::trace::Window;

pub const RULES: [&str; 2] = [exposed::RULE, straggler::RULE];
const NO_CALLS: &str =
    "the trace lacks the calls of MPI and RCCL; record with --mpi-trace --runtime-trace";

#[derive(Default)]
pub struct Verdicts {
    pub found: Vec<Finding>,
    /// Rules whose fault is there, but costs too little for a finding.
    pub slight: Vec<&'static str>,
    /// Rules, and why they could not look.
    pub unchecked: Vec<(&'static str, String)>,
}

pub fn judge(capture: &Capture, window: Window, lines: &mut Lines) -> Verdicts {
    let mut verdicts = Verdicts::default();
    if !capture.communicates() {
        let mut ranks =
            capture.traces.iter().flat_map(|trace| trace.processes()).filter_map(|it| it.rank);
        if ranks.next().is_some_and(|first| ranks.any(|other| other != first)) {
            verdicts.unchecked.extend(RULES.map(|rule| (rule, NO_CALLS.to_owned())));
        }
        return verdicts;
    }
    let ranks = waits::measure(capture, window);
    straggler::judge(capture, window, &ranks, lines, &mut verdicts);
    if verdicts.found.is_empty() {
        // `MPI_Finalize` is one.
        let is_bare = ranks.iter().all(|rank| rank.collectives <= 1);
        let bare = is_bare.then(|| "the trace has too few collectives".to_owned());
        verdicts
            .unchecked
            .extend(waits::why_short(&ranks).or(bare).map(|it| (straggler::RULE, it)));
    }
    let mut traces = capture.traces.iter().filter(|trace| trace.communicates());
    match traces.find_map(|trace| inputs::why_lacking(&[Input::Kernels], trace)) {
        Some(reason) => verdicts.unchecked.push((exposed::RULE, reason)),
        None => exposed::judge(capture, window, &ranks, lines, &mut verdicts),
    }
    verdicts
}
