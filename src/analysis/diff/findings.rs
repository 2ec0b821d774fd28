//! The gate `findings`: which rules of `analyze` find something now, and found nothing before.

use std::collections::BTreeSet;

use super::rules::Rules;
use crate::analysis::advice::RULES;
use crate::analysis::stats::summary::{RuleResult, Summary};

/// What one rule has found.
pub struct Stakes<'a> {
    pub rule: &'a str,
    /// The percentage of the time that is at stake: the most of any base capture, and the least of
    /// any new one. It is 0 for a fault that is too slight for a finding, and `None` for no fault.
    pub base: Option<f64>,
    pub new: Option<f64>,
}

/// The rules that all summaries have checked, and the names of the others.
pub fn stakes<'a>(sides: [&'a [Summary]; 2], rules: &Rules) -> (Vec<Stakes<'a>>, Vec<String>) {
    let results = |summary: &'a Summary| summary.gated.findings.iter().flatten();
    let stored = sides.into_iter().flatten().flat_map(results).map(|(rule, _)| rule.as_str());
    let names = BTreeSet::from_iter(stored.chain(RULES.iter().map(|rule| rule.name)));
    let stake = |result: &RuleResult| {
        let found = result.at_stake_percentage.iter().filter(|(name, _)| !rules.ignores(name));
        found.map(|(_, &share)| share).reduce(f64::max).or(result.slight.then_some(0.0))
    };
    let (mut checked, mut unchecked) = (Vec::new(), Vec::new());
    for rule in names.into_iter().filter(|rule| !rules.ignores(rule)) {
        let of = |summary: &Summary| summary.gated.findings.as_ref()?.get(rule).map(stake);
        let [Some(base), Some(new)] =
            sides.map(|side| side.iter().map(of).collect::<Option<Vec<_>>>())
        else {
            unchecked.push(rule.to_owned());
            continue;
        };
        checked.push(Stakes {
            rule,
            base: base.into_iter().flatten().reduce(f64::max),
            new: new.into_iter().reduce(|a, b| Some(a?.min(b?))).flatten(),
        });
    }
    (checked, unchecked)
}
