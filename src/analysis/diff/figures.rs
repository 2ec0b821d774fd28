//! Measures what the gates need beyond the rows of a summary.

use std::collections::BTreeMap;

use rocprof_rs::settings::Domains;

use super::rules::{Metric, Rules};
use crate::analysis::advice::{Advice, RULES, RULES_OF_JOBS, analyze};
use crate::analysis::capture::Capture;
use crate::analysis::lines::Lines;
use crate::analysis::memory::{self, MemoryRow, Split};
use crate::analysis::stats::summarize;
use crate::analysis::stats::summary::{Counts, GateFigures, RuleResult, Selection, Summary};
use crate::trace::memory::Space;
use crate::trace::{ApiName, Class, Domain, Trace};

/// A summary with all that these rules compare.
pub fn summarize_for(capture: &Capture, selection: &Selection, rules: &Rules) -> Summary {
    let gated = measure(capture, selection, |metric| rules.gates(metric));
    Summary { gated, ..summarize(capture, selection) }
}

/// Call it before summing up, so that the summary knows of any damage that it finds.
pub fn measure(
    capture: &Capture,
    selection: &Selection,
    wants: impl Fn(Metric) -> bool,
) -> GateFigures {
    let mut figures = GateFigures::default();
    if [Metric::Allocations, Metric::Memory, Metric::Blocking].into_iter().any(&wants) {
        let rows = memory::measure(capture, selection.window, Split::Rank, None).rows;
        // One count of 0 tells a program that allocates nothing from a trace that does not say.
        let none = (rows.is_empty() && follows_memory(capture)).then(|| (Space::Gpu(0).name(), 0));
        let sum = |figure: fn(&MemoryRow) -> u64| {
            added_up(rows.iter().map(|row| (row.space.name(), figure(row))).chain(none.clone()))
        };
        figures.allocations = Some(sum(|row| row.figures.allocations));
        figures.peak_bytes = Some(sum(|row| row.figures.own_peak_bytes));
    }
    let mut files = capture.traces.iter().flat_map(Trace::files);
    if (wants(Metric::Blocking) || wants(Metric::Findings))
        && selection.domains.contains(&Domain::HIP)
        && files.any(|file| file.class == Class::Calls(ApiName::HIP))
    {
        let advice = analyze(capture, selection.window, &mut Lines::default());
        figures.findings = Some(by_rule(&advice));
        figures.blocking_calls = Some(advice.blocking_calls);
    }
    figures
}

/// False also for a trace that is too old to tell.
fn follows_memory(capture: &Capture) -> bool {
    let mut processes = capture.traces.iter().flat_map(Trace::processes);
    processes.all(|it| it.asked.as_ref().is_some_and(|it| it.domains.contains(Domains::MEMORY)))
}

/// A rule that has found nothing is left out if it could not look at everything.
fn by_rule(advice: &Advice) -> BTreeMap<String, RuleResult> {
    let result = |rule: &str| {
        let mut result = RuleResult { slight: advice.slight.contains(rule), ..Default::default() };
        for finding in advice.findings.iter().filter(|finding| finding.rule == rule) {
            let name = finding.places.first().map(|place| place.name.clone()).unwrap_or_default();
            // The costliest comes first, and 0 would stand for a slight fault.
            result.at_stake_percentage.entry(name).or_insert(finding.at_stake_percentage.max(0.01));
        }
        let is_clean = !result.slight && result.at_stake_percentage.is_empty();
        let is_unchecked = is_clean && advice.unchecked.iter().any(|it| it.rule == rule);
        (!is_unchecked).then(|| (rule.to_owned(), result))
    };
    let of_jobs = RULES_OF_JOBS.into_iter().filter(|_| advice.communicates);
    RULES.iter().map(|rule| rule.name).chain(of_jobs).filter_map(result).collect()
}

fn added_up(counts: impl Iterator<Item = (String, u64)>) -> Counts {
    let mut sums = Counts::new();
    for (name, count) in counts {
        let sum = sums.entry(name).or_default();
        *sum = sum.saturating_add(count);
    }
    sums
}
