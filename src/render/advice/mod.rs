//! The words and tables for the result of `analyze`, which its formats and the report share.

pub mod markdown;
pub mod text;

use std::collections::BTreeMap;

use super::table::{Cell, Row, Table};
use crate::analysis::advice::{Advice, Finding, GpuTime, Place};
use crate::util::format::{clipped, counted, duration, percentage};
use crate::util::prose::series;

const NAME_WIDTH: usize = 120;
const MAX_PROCESSES: usize = 8;

/// The kernels, the copies and the idle time make up the span, and the causes the idle time.
pub fn time_table(advice: &Advice) -> Table {
    let has_unknown = advice.gpus.iter().any(|gpu| gpu.idle.unknown_ns > 0);
    let mut columns =
        vec!["Span", "Kernels", "Copies", "Idle", "Host late", "Host waiting", "Work waiting"];
    columns.extend(has_unknown.then_some("Unknown"));
    let row = |gpu: &GpuTime| {
        let GpuTime { span_ns, kernels_ns, copies_ns, idle_ns, idle, .. } = *gpu;
        let causes = [idle.host_late_ns, idle.host_waiting_ns, idle.work_waiting_ns];
        let parts = [kernels_ns, copies_ns, idle_ns].into_iter().chain(causes);
        let shares = parts.chain(has_unknown.then_some(idle.unknown_ns));
        let shares = shares.map(|part| Cell::Percentage(percentage(part, span_ns)));
        let figures = [Cell::Text(duration(span_ns as f64))].into_iter().chain(shares).collect();
        Row { figures, name: gpu.name.clone() }
    };
    let title = format!("GPU time, and why a GPU was idle{}", simulated(advice));
    Table { title, columns, name_column: "GPU", rows: advice.gpus.iter().map(row).collect() }
}

/// What follows a figure of time.
fn simulated(advice: &Advice) -> &'static str {
    if advice.condition.simulated { " (simulated)" } else { "" }
}

/// Such as `up to 3.20 ms, 12.0% of the GPU's span`.
pub fn stake(advice: &Advice, finding: &Finding) -> String {
    let (time, share) = (duration(finding.at_stake_ns as f64), finding.at_stake_percentage);
    format!("up to {time}, or {share:.1}% of the span{}", simulated(advice))
}

/// The process whose figures these are, and the others that have the finding.
pub fn processes(finding: &Finding) -> String {
    let (named, more) = finding.also_in.split_at(finding.also_in.len().min(MAX_PROCESSES));
    let mut others = named.to_vec();
    others.extend((!more.is_empty()).then(|| format!("{} more", more.len())));
    match series(&others, "and") {
        others if others.is_empty() => finding.process.clone(),
        others => format!("{}, and also {others}", finding.process),
    }
}

/// `quote` is given each piece of the user's text.
pub fn place(place: &Place, quote: impl Fn(&str) -> String) -> String {
    let quoted = |text: &str| quote(&clipped(text, NAME_WIDTH));
    let parts = [
        Some(quoted(&place.name)),
        place.line.as_ref().map(|line| format!(" at {}", quote(line))),
        place.range.as_ref().map(|range| format!(", in range {}", quoted(range))),
        place.stream.as_ref().map(|stream| format!(", {stream}")),
        place.gpu.as_ref().map(|gpu| format!(", {}", quote(gpu))),
    ];
    let (count, stake) = (counted(place.count, "time"), duration(place.at_stake_ns as f64));
    format!("{} ({count}, {stake})", String::from_iter(parts.into_iter().flatten()))
}

/// The time to look at, exact enough for `--from`.
pub fn time(place: &Place) -> String {
    format!("{:.3} ms", (place.time_ns / 1000) as f64 / 1e3)
}

/// What stands in place of the findings if there are none.
pub fn all_clear(advice: &Advice) -> &'static str {
    if advice.gpus.is_empty() && !advice.communicates {
        "No findings: there is no GPU work."
    } else {
        "No findings."
    }
}

/// One sentence for each reason why rules could not look.
pub fn unchecked(advice: &Advice) -> Vec<String> {
    let mut rules = BTreeMap::<_, Vec<_>>::new();
    advice.unchecked.iter().for_each(|it| rules.entry(&it.reason).or_default().push(it.rule));
    let sentence = |(reason, rules): (_, Vec<_>)| {
        format!("Not checked for {}: {reason}.", series(&rules, "and"))
    };
    rules.into_iter().map(sentence).collect()
}
