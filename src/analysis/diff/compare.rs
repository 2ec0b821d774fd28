//! Judges the summaries of new captures against those of a base.

use serde::Serialize;

use super::counts;
use super::findings::{self, Stakes};
use super::matching::match_kernels;
use super::noise::{Noise, Reading, Readings, Sides, mean};
use super::rules::{Metric, Rules};
use super::warning::{self, Warning};
use crate::analysis::stats::summary::{DurationRow, Summary};
use crate::trace::Domain;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// Worse, in a metric that is gated.
    Regression,
    Worse,
    Better,
    New,
    Vanished,
    Same,
}

impl Status {
    /// As in JSON.
    pub fn name(self) -> &'static str {
        ["regression", "worse", "better", "new", "vanished", "same"][self as usize]
    }
}

#[derive(Serialize)]
pub struct Change {
    pub metric: Metric,
    pub name: String,
    pub status: Status,
    pub gated: bool,
    /// The mean over the side's captures: nanoseconds, bytes or a count. For a rule, see [`Stakes`].
    pub base: Option<f64>,
    pub new: Option<f64>,
    /// `None` for a rise from nothing.
    pub change_percent: Option<f64>,
    pub threshold_percent: f64,
    pub noise_percent: f64,
    /// Of a total that is worse: the names behind that, the largest rise first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rises: Vec<Rise>,
}

#[derive(Serialize)]
pub struct Rise {
    pub name: String,
    pub base: f64,
    pub new: f64,
}

#[derive(Serialize)]
pub struct Comparison {
    pub regressions: usize,
    pub simulated: bool,
    pub base_captures: usize,
    pub new_captures: usize,
    pub warnings: Vec<Warning>,
    /// In the order of [`Metric::ALL`], and within a metric the gravest first.
    pub changes: Vec<Change>,
}

impl Comparison {
    /// The gates that were asked for and cannot be compared.
    pub fn unmet(&self) -> impl Iterator<Item = &Warning> {
        self.warnings.iter().filter(|warning| matches!(warning, Warning::Lacks { .. }))
    }

    pub fn passes(&self) -> bool {
        self.regressions == 0 && self.unmet().next().is_none()
    }
}

pub fn compare(base: &[Summary], new: &[Summary], rules: &Rules) -> Comparison {
    let sides = [base, new];
    let all = || base.iter().chain(new);
    let simulated = all().any(|summary| summary.condition.simulated);
    let mixed = simulated && !all().all(|summary| summary.condition.simulated);
    let (kernels, alike) = match_kernels(&Vec::from_iter(all()));
    let mut warnings = warning::about_inputs(sides, &kernels, rules);
    warnings.extend(alike.into_iter().map(Warning::KernelsAlike));
    if simulated {
        warnings.push(if mixed { Warning::PartlySimulated } else { Warning::Simulated });
    }

    let mut changes = Vec::new();
    for metric in Metric::ALL.into_iter().filter(|&metric| rules.compares(metric)) {
        if let Some(reason) = unmeasured(metric, sides) {
            warnings.extend(rules.gates(metric).then_some(reason));
        } else if metric == Metric::Findings {
            let (stakes, unchecked) = findings::stakes(sides, rules);
            warnings.extend((!unchecked.is_empty()).then_some(Warning::RulesUnchecked(unchecked)));
            changes.extend(judge_findings(&stakes, rules));
        } else if !(mixed && metric.is_time()) {
            changes.extend(changes_of(metric, sides, &kernels, rules));
        }
    }
    let regressions = changes.iter().filter(|change| change.status == Status::Regression).count();
    Comparison {
        regressions,
        simulated,
        base_captures: base.len(),
        new_captures: new.len(),
        warnings,
        changes,
    }
}

/// The domain without which a metric cannot be measured.
fn main_domain(metric: Metric) -> Domain {
    match metric {
        Metric::Total | Metric::Launches | Metric::Kernel => Domain::Kernel,
        Metric::Copies | Metric::Bytes => Domain::Copy,
        Metric::Allocations | Metric::Memory => Domain::Memory,
        Metric::Syncs | Metric::Blocking | Metric::Findings | Metric::Calls | Metric::Call => {
            Domain::HIP
        }
    }
}

fn measures(metric: Metric, domain: Domain) -> bool {
    match metric {
        Metric::Call => matches!(domain, Domain::Api(_)) && domain != Domain::KFD,
        _ => domain == main_domain(metric),
    }
}

/// Why a metric's absence from a side says nothing about the program.
fn unmeasured(metric: Metric, sides: [&[Summary]; 2]) -> Option<Warning> {
    if metric.is_on_request() {
        return sides.into_iter().zip([true, false]).find_map(|(side, in_base)| {
            let lack = side.iter().find_map(|summary| counts::lack(metric, summary))?;
            Some(Warning::Lacks { metric, in_base, lack })
        });
    }
    let domain = main_domain(metric);
    let mut all = sides.into_iter().flatten();
    if all.clone().any(|summary| !summary.selection.domains.contains(&domain)) {
        return Some(Warning::DomainLeftOut(metric, domain));
    }
    let has_calls = |summary: &Summary| summary.rows_of(Domain::HIP).next().is_some();
    (domain == Domain::HIP && all.clone().any(has_calls) && !all.all(has_calls))
        .then_some(Warning::PartlyWithoutHipCalls(metric))
}

/// `kernels` has the rows of the base and then of the new summaries, with matching names.
fn changes_of(
    metric: Metric,
    sides: [&[Summary]; 2],
    kernels: &[Vec<DurationRow>],
    rules: &Rules,
) -> Vec<Change> {
    let counts = || counts::by_name(metric, sides, kernels, rules);
    let is_gated = |name: &str| rules.gates(metric) && !counts::goes_by_timing(metric, name, sides);
    let readings = match metric {
        Metric::Memory | Metric::Calls => counts(),
        _ => readings(metric, sides, kernels, rules),
    };
    let mut changes = judge(metric, &readings, rules, is_gated);
    if let (Metric::Launches | Metric::Blocking | Metric::Allocations, [total]) =
        (metric, &mut changes[..])
        && total.status <= Status::Worse
    {
        total.rises = rises(&counts());
    }
    changes
}

fn readings<'a>(
    metric: Metric,
    sides: [&'a [Summary]; 2],
    kernels: &'a [Vec<DurationRow>],
    rules: &Rules,
) -> Readings<'a> {
    let average = |row: &DurationRow| {
        Reading::average(
            row.total_ns as f64,
            row.calls as f64,
            row.noise_ns.unwrap_or(row.stddev_ns),
        )
    };
    let mut readings = Readings::new();
    for (index, summary) in sides.into_iter().flatten().enumerate() {
        let side = usize::from(index >= sides[0].len());
        let mut add = |name, reading| readings.entry(name).or_default()[side].push(reading);
        let rows =
            if main_domain(metric) == Domain::Kernel { &kernels[index] } else { &summary.rows };
        let rows =
            rows.iter().filter(|row| measures(metric, row.domain) && !rules.ignores(&row.name));
        let sum = |count: fn(&DurationRow) -> u64| {
            Reading::count(rows.clone().fold(0.0, |sum, row| sum + count(row) as f64))
        };
        let figure = || {
            let counts = counts::figure(metric, summary).into_iter().flatten();
            let counts = counts.filter(|(name, _)| !rules.ignores(name));
            Reading::count(counts.fold(0.0, |sum, (_, &count)| sum + count as f64))
        };
        match metric {
            Metric::Kernel | Metric::Call => rows.for_each(|row| add(&row.name, average(row))),
            Metric::Total => add("total kernel time", Reading::total(rows.map(average))),
            Metric::Launches => add("launches", sum(|row| row.calls)),
            Metric::Copies => add("copies", sum(|row| row.calls)),
            Metric::Bytes => add("bytes copied", sum(|row| row.bytes.unwrap_or(0))),
            Metric::Syncs => add(
                "synchronisations",
                sum(|row| if row.name.contains("Synchronize") { row.calls } else { 0 }),
            ),
            Metric::Blocking => add("blocking calls", figure()),
            Metric::Allocations => add("allocations", figure()),
            Metric::Memory | Metric::Findings | Metric::Calls => {}
        }
    }
    readings
}

fn rises(readings: &Readings) -> Vec<Rise> {
    let all = readings.iter().map(|(&name, [base, new])| Rise {
        name: name.to_owned(),
        base: mean(base),
        new: mean(new),
    });
    let mut rises = Vec::from_iter(all.filter(|rise| rise.new > rise.base));
    rises.sort_by(|a, b| (b.new - b.base).total_cmp(&(a.new - a.base)));
    rises
}

fn judge(
    metric: Metric,
    readings: &Readings,
    rules: &Rules,
    is_gated: impl Fn(&str) -> bool,
) -> Vec<Change> {
    fn both([base, new]: &[Vec<Reading>; 2]) -> Option<Sides<'_>> {
        (!base.is_empty() && !new.is_empty()).then_some([base, new])
    }
    let noise = Noise::of(readings.values().filter_map(both));
    let change = |(name, readings): (&&str, &[Vec<Reading>; 2])| {
        let [base, new] = readings.each_ref().map(|side| (!side.is_empty()).then(|| mean(side)));
        let margin = both(readings).map_or(0.0, |sides| {
            if metric.is_time() { noise.margin(sides) } else { count_margin(sides) }
        });
        let (gated, threshold_percent) = (is_gated(name), rules.threshold(metric, name));
        // The last term keeps a rise of exactly the threshold from failing by a rounding error.
        let factor = 1.0 + margin.max(threshold_percent / 100.0) + 1e-14;
        let status = match (base, new) {
            (None, _) => Status::New,
            (_, None) => Status::Vanished,
            (Some(base), Some(new)) if new > base * factor => {
                if gated {
                    Status::Regression
                } else {
                    Status::Worse
                }
            }
            (Some(base), Some(new)) if new * factor < base => Status::Better,
            _ => Status::Same,
        };
        let change_percent = base
            .zip(new)
            .map(|(base, new)| if new == base { 0.0 } else { 100.0 * (new - base) / base });
        let change_percent = change_percent.filter(|percent| percent.is_finite());
        Change {
            metric,
            name: (*name).to_owned(),
            status,
            gated,
            base,
            new,
            change_percent,
            threshold_percent,
            noise_percent: 100.0 * margin,
            rises: Vec::new(),
        }
    };
    let mut changes: Vec<_> = readings.iter().map(change).collect();
    let size = |change: &Change| change.change_percent.map_or(f64::INFINITY, f64::abs);
    changes.sort_by(|a, b| a.status.cmp(&b.status).then(size(b).total_cmp(&size(a))));
    changes
}

/// A stake is a time, and so varies. Only a rule whose fault was not there at all can fail.
fn judge_findings(stakes: &[Stakes], rules: &Rules) -> Vec<Change> {
    let change = |&Stakes { rule, base, new }: &Stakes| {
        let threshold_percent = rules.threshold(Metric::Findings, rule);
        let is_over = new.is_some_and(|new| new > threshold_percent);
        let status = match (base, new) {
            (None, _) if is_over => Status::Regression,
            (Some(0.0), _) if is_over => Status::Worse,
            (None, Some(_)) => Status::New,
            (Some(_), None) => Status::Vanished,
            _ => Status::Same,
        };
        Change {
            metric: Metric::Findings,
            name: rule.to_owned(),
            status,
            gated: true,
            base,
            new,
            change_percent: None,
            threshold_percent,
            noise_percent: 0.0,
            rises: Vec::new(),
        }
    };
    let mut changes = Vec::from_iter(stakes.iter().map(change));
    changes.sort_by_key(|change| change.status);
    changes
}

/// A count has no noise, unless the base captures themselves disagree on it.
fn count_margin([base, _]: Sides) -> f64 {
    let highest = base.iter().map(|reading| reading.value).fold(0.0, f64::max);
    if highest > 0.0 { highest / mean(base) - 1.0 } else { 0.0 }
}
