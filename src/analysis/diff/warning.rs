//! What a reader must know before trusting a comparison.

use std::collections::BTreeSet;

use super::counts::{Lack, figure, lack};
use super::rules::{Metric, Rules};
use crate::analysis::advice::RULES;
use crate::analysis::stats::summary::{DurationRow, Summary};
use crate::trace::Domain;

pub enum Warning {
    /// The lists are those of the base and of the new captures, here and in the next.
    GpusDiffer([Vec<String>; 2]),
    RuntimesDiffer([Vec<String>; 2]),
    /// A problem or a note that a capture or a baseline file carries, here and in the next.
    OfBase(String),
    OfNew(String),
    NoKernelsLeft,
    /// Several kernels have this name, and the symbols that told them apart have changed.
    KernelsAlike(String),
    UnusedPattern(String),
    UnusedThreshold(Metric),
    Simulated,
    PartlySimulated,
    /// The metric is not compared, here and in the next.
    DomainLeftOut(Metric, Domain),
    PartlyWithoutHipCalls(Metric),
    /// Whether a copy stops the host can depend on the kind of its memory.
    BlockingWithoutMemory,
    /// These rules of `analyze` are not compared.
    RulesUnchecked(Vec<String>),
    /// A gate that was asked for cannot be compared, so the comparison cannot pass.
    Lacks {
        metric: Metric,
        in_base: bool,
        lack: Lack,
    },
}

pub(super) fn about_inputs(
    sides: [&[Summary]; 2],
    kernels: &[Vec<DurationRow>],
    rules: &Rules,
) -> Vec<Warning> {
    let mut warnings = Vec::new();
    warnings.extend(differing(sides, |summary| &summary.gpu_models).map(Warning::GpusDiffer));
    warnings.extend(differing(sides, |summary| &summary.runtimes).map(Warning::RuntimesDiffer));
    let [of_base, of_new] = sides.map(|side| {
        let conditions = side.iter().map(|summary| &summary.condition);
        distinct(conditions.flat_map(|condition| condition.problems.iter().chain(&condition.notes)))
    });
    warnings.extend(of_base.into_iter().map(Warning::OfBase));
    warnings.extend(of_new.into_iter().map(Warning::OfNew));
    let [had, has] = sides
        .map(|side| side.iter().all(|summary| summary.rows_of(Domain::Kernel).next().is_some()));
    if had && !has {
        warnings.push(Warning::NoKernelsLeft);
    }
    let rows = sides.into_iter().flatten().flat_map(|summary| &summary.rows);
    let rows = rows.chain(kernels.iter().flatten());
    let mut names: Vec<_> = rows.map(|row| row.name.as_str()).collect();
    for metric in Metric::ALL.into_iter().filter(|&metric| rules.gates(metric)) {
        let figures = sides.into_iter().flatten().filter_map(|summary| figure(metric, summary));
        names.extend(figures.flatten().map(|(name, _)| name.as_str()));
    }
    if rules.gates(Metric::Findings) {
        names.extend(RULES.iter().map(|rule| rule.name));
    }
    warnings.extend(rules.unused_patterns(&names).into_iter().map(Warning::UnusedPattern));
    warnings.extend(rules.unused_thresholds().map(Warning::UnusedThreshold));
    let lacks_memory = |it| matches!(lack(Metric::Memory, it), Some(Lack::NoAllocations));
    if rules.gates(Metric::Blocking) && sides.into_iter().flatten().any(lacks_memory) {
        warnings.push(Warning::BlockingWithoutMemory);
    }
    warnings
}

fn differing(
    sides: [&[Summary]; 2],
    list: fn(&Summary) -> &Vec<String>,
) -> Option<[Vec<String>; 2]> {
    let [base, new] = sides.map(|side| distinct(side.iter().flat_map(list)));
    (base != new).then_some([base, new])
}

fn distinct<'a>(texts: impl Iterator<Item = &'a String>) -> Vec<String> {
    texts.collect::<BTreeSet<_>>().into_iter().cloned().collect()
}
