//! Measures what the gates need beyond the rows of a summary.

use super::rules::{Metric, Rules};
use crate::analysis::capture::Capture;
use crate::analysis::memory::{self, MemoryRow, Split};
use crate::analysis::stats::summarize;
use crate::analysis::stats::summary::{Counts, GateFigures, Selection, Summary};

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
    if wants(Metric::Allocations) || wants(Metric::Memory) {
        let rows = memory::measure(capture, selection.window, Split::Rank, None).rows;
        let sum = |figure: fn(&MemoryRow) -> u64| {
            added_up(rows.iter().map(|row| (row.space.name(), figure(row))))
        };
        figures.allocations = Some(sum(|row| row.figures.allocations));
        figures.peak_bytes = Some(sum(|row| row.figures.own_peak_bytes));
    }
    figures
}

fn added_up(counts: impl Iterator<Item = (String, u64)>) -> Counts {
    let mut sums = Counts::new();
    for (name, count) in counts {
        let sum = sums.entry(name).or_default();
        *sum = sum.saturating_add(count);
    }
    sums
}
