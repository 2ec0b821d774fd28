//! Sums up a capture.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::collect::Collector;
use super::gpus::HostGpus;
use super::groups::{Grouper, Groups, NO_OPERATOR};
use super::summary::{FORMAT, GateFigures, Grouping, Selection, Summary, VERSION};
use super::totals::Totals;
use super::{spread, top};
use crate::analysis::capture::Capture;
use crate::analysis::lines::Lines;
use crate::trace::operators::HOW_TO_RECORD;
use crate::trace::{Domain, FEW_TRACES, KernelNames, Trace};
use crate::util::format::text;

/// Sums up some of the selection's domains.
fn sum(
    capture: &Capture,
    selection: &Selection,
    domains: &[Domain],
    lines: &mut Lines,
) -> (Totals, Groups) {
    let (mut totals, mut groups) = (Totals::new(&selection.domains), Groups::new());
    let mut by_name = FxHashMap::<_, Vec<_>>::default();
    capture
        .traces
        .iter()
        .for_each(|trace| by_name.entry(trace.hostname()).or_default().push(trace));
    let (mut hosts, mut places) = (Vec::new(), FxHashMap::default());
    let names_processes = selection.by.is_some_and(|by| Grouper::needs_processes(by, capture));
    for trace in &capture.traces {
        let host = *places.entry(trace.hostname()).or_insert_with(|| {
            hosts.push(HostGpus::of(capture, &by_name[trace.hostname()]));
            hosts.len() - 1
        });
        let counts = |domain: &Domain| *domain == Domain::Counter || !capture.is_repeat(trace);
        let domains: Vec<_> = domains.iter().copied().filter(counts).collect();
        let trace = &trace.for_one_pass();
        let grouper = selection
            .by
            .map(|by| Grouper::new(by, names_processes, capture, trace, &mut groups, lines));
        Collector::new(&mut totals, &mut hosts[host], grouper, trace, selection, &domains)
            .read(&domains);
    }
    for gpus in hosts {
        totals.gpu_numbers.extend(gpus.numbers());
        totals.gpus.extend(gpus.into_rows());
    }
    (totals, groups)
}

/// Gives the calls of the APIs that launch to a second thread, where they share no groups or ranges
/// with the rest. This thread still decodes them, for the launches, and so finds any damage.
fn sum_in_parallel(capture: &Capture, selection: &Selection) -> Option<(Totals, Groups)> {
    let launches = |domain: &Domain| match *domain {
        Domain::Api(name) => {
            capture.traces.iter().filter_map(|trace| trace.api(name)).all(|api| api.launches)
        }
        _ => false,
    };
    let (calls, rest): (Vec<_>, Vec<_>) = selection.domains.iter().copied().partition(launches);
    if calls.is_empty()
        || capture.traces.len() > FEW_TRACES
        || !rest.contains(&Domain::Kernel)
        || selection.by.is_some()
        || selection.kernel_names == KernelNames::Range
    {
        return None;
    }
    let openers = Vec::from_iter(capture.traces.iter().map(Trace::opener));
    let sum_calls = || {
        let traces = openers.into_iter().map(|open| open().ok()).collect::<Option<_>>()?;
        Some(sum(&Capture::of(traces), selection, &calls, &mut Lines::default()).0)
    };
    std::thread::scope(|scope| {
        let other = std::thread::Builder::new().spawn_scoped(scope, sum_calls).ok()?;
        let (mut totals, groups) = sum(capture, selection, &rest, &mut Lines::default());
        let of_calls = other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        for (ours, theirs) in totals.durations.iter_mut().zip(of_calls.durations) {
            if calls.contains(&theirs.domain) {
                *ours = theirs;
            }
        }
        totals.unfinished += of_calls.unfinished;
        Some((totals, groups))
    })
}

pub fn summarize(capture: &Capture, selection: &Selection) -> Summary {
    summarize_with(capture, selection, &mut Lines::default())
}

/// `lines` names the groups of `--by line` and `--by function`, and keeps its own notes.
pub fn summarize_with(capture: &Capture, selection: &Selection, lines: &mut Lines) -> Summary {
    let (mut totals, groups) = sum_in_parallel(capture, selection)
        .unwrap_or_else(|| sum(capture, selection, &selection.domains, lines));
    let mut condition = capture.condition();
    condition.notes.extend(totals.notes(capture, &groups));
    let distinct =
        |names: &mut dyn Iterator<Item = String>| Vec::from_iter(names.collect::<BTreeSet<_>>());
    let runtimes =
        capture.traces.iter().flat_map(Trace::processes).flat_map(|process| &process.runtimes);
    let (gpus, gpu_numbers) = (std::mem::take(&mut totals.gpus), totals.gpu_numbers.clone());
    let ranges = std::mem::take(&mut totals.range_times).into_rows();
    let (rows, counters) = totals.into_rows(selection.by, &groups.into_names());
    let mut summary = Summary {
        format: FORMAT.to_owned(),
        version: VERSION,
        condition,
        selection: selection.clone(),
        gpu_models: distinct(
            &mut capture.traces.iter().flat_map(Trace::gpus).map(|gpu| gpu.model()),
        ),
        runtimes: distinct(
            &mut runtimes
                .map(|it| format!("{} {}", text(&it.name), text(&it.version)).trim().to_owned()),
        ),
        rows,
        ranges,
        further_ranges: Vec::new(),
        gpus,
        counters,
        ranks: Vec::new(),
        clocks: Vec::new(),
        memory: None,
        gated: GateFigures::default(),
        api_titles: capture.api_titles(),
        gpu_numbers,
    };
    spread::add_waits(&mut summary, capture);
    let mut groups = summary.rows.iter().filter_map(|row| row.group.as_deref());
    if selection.by == Some(Grouping::Operator) && groups.all(|group| group == NO_OPERATOR) {
        summary.condition.notes.push(format!("nothing here has an operator: {HOW_TO_RECORD}"));
    }
    if let Some(count) = selection.top {
        top::keep(&mut summary, count);
    }
    summary
}
