//! The metrics that count by name: of kernels, functions or memories.

use super::noise::{Reading, Readings};
use super::rules::{Metric, Rules};
use crate::analysis::stats::summary::{Counts, DurationRow, Summary};
use crate::trace::Domain;

const ALL_GPUS: &str = "All GPUs";

/// Why a summary does not have a metric.
#[derive(Clone, Copy)]
pub enum Lack {
    OlderBaseline,
    HipLeftOut,
    NoHipCalls,
    NoAllocations,
    NoRules,
}

/// The counts of a metric that is not read from rows.
pub fn figure(metric: Metric, summary: &Summary) -> Option<&Counts> {
    match metric {
        Metric::Allocations => summary.gated.allocations.as_ref(),
        Metric::Memory => summary.gated.peak_bytes.as_ref(),
        Metric::Blocking => summary.gated.blocking_calls.as_ref(),
        _ => None,
    }
}

/// For the metrics that are compared on request.
pub fn lack(metric: Metric, summary: &Summary) -> Option<Lack> {
    match (metric, figure(metric, summary)) {
        (Metric::Allocations | Metric::Memory, Some(counts)) => {
            counts.is_empty().then_some(Lack::NoAllocations)
        }
        (Metric::Allocations | Metric::Memory, None) => Some(Lack::OlderBaseline),
        _ if !summary.selection.domains.contains(&Domain::HIP) => Some(Lack::HipLeftOut),
        _ if summary.rows_of(Domain::HIP).next().is_none() => Some(Lack::NoHipCalls),
        (Metric::Blocking, None) => Some(Lack::OlderBaseline),
        (Metric::Findings, _) => match &summary.gated.findings {
            Some(checked) => checked.is_empty().then_some(Lack::NoRules),
            None => Some(Lack::OlderBaseline),
        },
        _ => None,
    }
}

/// Each name's count in every summary, which is 0 where it is absent. `kernels` has their matched rows.
pub fn by_name<'a>(
    metric: Metric,
    sides: [&'a [Summary]; 2],
    kernels: &'a [Vec<DurationRow>],
    rules: &Rules,
) -> Readings<'a> {
    let summaries = Vec::from_iter(sides.into_iter().flatten());
    let is_gpu = |name: &str| name.starts_with("GPU ") || name == "Unknown GPU";
    let gpus = |summary: &'a Summary| {
        let names = figure(metric, summary).into_iter().flat_map(Counts::keys);
        Vec::from_iter(names.filter(|name| is_gpu(name)))
    };
    // A job is not always given the same GPUs.
    let joins_gpus = matches!(metric, Metric::Allocations | Metric::Memory)
        && summaries.iter().any(|it| gpus(it) != gpus(summaries[0]));
    // The runtime's own calls of HSA and the driver depend on timing.
    let is_counted = |row: &&DurationRow| {
        matches!(row.domain, Domain::Api(api) if !api.is_below_the_program())
            && summaries.iter().all(|it| it.selection.domains.contains(&row.domain))
    };
    let mut counts = Readings::new();
    let zeros = || sides.map(|side| vec![Reading::default(); side.len()]);
    for (index, summary) in summaries.iter().enumerate() {
        let (side, at) = index.checked_sub(sides[0].len()).map_or((0, index), |at| (1, at));
        let mut add = |name: &'a str, count: u64| {
            if !rules.ignores(name) {
                let name = if joins_gpus && is_gpu(name) { ALL_GPUS } else { name };
                counts.entry(name).or_insert_with(zeros)[side][at].value += count as f64;
            }
        };
        let add_row = |row: &'a DurationRow| add(&row.name, row.calls);
        match metric {
            Metric::Launches => kernels[index].iter().for_each(add_row),
            Metric::Calls => summary.rows.iter().filter(is_counted).for_each(add_row),
            _ => figure(metric, summary).into_iter().flatten().for_each(|(name, &n)| add(name, n)),
        }
    }
    counts
}

/// Whether two runs of one program can differ in this row, so that it must not fail.
pub fn goes_by_timing(metric: Metric, name: &str, sides: [&[Summary]; 2]) -> bool {
    let polls = |name: &str| name.starts_with("hipStreamQuery") || name == "hipEventQuery";
    // A polling loop also clears `hipErrorNotReady`, and PyTorch's chooses the device each time.
    let goes_with_polls =
        name.contains("Error") || ["hipGetDevice", "hipSetDevice"].contains(&name);
    let mut calls = sides.into_iter().flatten().flat_map(|summary| summary.rows_of(Domain::HIP));
    metric == Metric::Calls && (polls(name) || goes_with_polls && calls.any(|row| polls(&row.name)))
}
