//! What counts as a regression: the defaults, a TOML file, and flags, in rising precedence.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use rocprof_rs::text::printable;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::build_marks::without_marks;
use super::text_file::read_text;
use crate::util::path::shown;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Metric {
    /// The time of all kernels together
    Total,
    /// The number of kernels run
    Launches,
    /// The number of copies and fills
    Copies,
    /// The number of hip*Synchronize calls
    Syncs,
    /// The bytes copied and filled
    Bytes,
    /// The number of HIP calls that stop the host
    Blocking,
    /// The number of allocations
    Allocations,
    /// Each memory's peak
    Memory,
    /// Each rule of `analyze`
    Findings,
    /// Each HIP function's number of calls
    Calls,
    /// Each kernel's average time
    Kernel,
    /// Each HIP and HSA function's average time
    Call,
}

impl Metric {
    /// In the order of a comparison's rows.
    pub const ALL: [Self; 12] = [
        Self::Total,
        Self::Launches,
        Self::Copies,
        Self::Syncs,
        Self::Bytes,
        Self::Blocking,
        Self::Allocations,
        Self::Memory,
        Self::Findings,
        Self::Calls,
        Self::Kernel,
        Self::Call,
    ];

    pub fn is_time(self) -> bool {
        matches!(self, Self::Total | Self::Kernel | Self::Call)
    }

    /// It is measured and listed only if it is gated, and must then be comparable.
    pub fn is_on_request(self) -> bool {
        (Self::Blocking..=Self::Calls).contains(&self)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Total => "total",
            Self::Launches => "launches",
            Self::Copies => "copies",
            Self::Syncs => "syncs",
            Self::Bytes => "bytes",
            Self::Blocking => "blocking",
            Self::Allocations => "allocations",
            Self::Memory => "memory",
            Self::Findings => "findings",
            Self::Calls => "calls",
            Self::Kernel => "kernel",
            Self::Call => "call",
        }
    }

    fn default_threshold(self) -> f64 {
        match self {
            Self::Total | Self::Kernel => 5.0,
            Self::Call => 20.0,
            _ => 0.0,
        }
    }
}

/// What the user has said about the rules. The other fields go before the file's.
#[derive(Default, PartialEq)]
pub struct Choices {
    pub file: Option<PathBuf>,
    pub gates: Option<Vec<Metric>>,
    /// A threshold without a metric is for `Kernel` and `Total`.
    pub thresholds: Vec<(Option<Metric>, f64)>,
    pub ignored: Vec<String>,
}

pub fn percent(text: &str) -> Result<f64, String> {
    let number = text.trim().trim_end_matches('%').trim_end().parse().ok();
    number
        .filter(|number: &f64| number.is_finite() && *number >= 0.0)
        .ok_or_else(|| EXPECTED_PERCENT.to_owned())
}

const EXPECTED_PERCENT: &str = "expected a percentage that is not negative, such as 5 or 2.5";

#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
struct Percent(f64);

impl TryFrom<toml::Value> for Percent {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        match value {
            toml::Value::Integer(number) => percent(&number.to_string()),
            toml::Value::Float(number) => percent(&number.to_string()),
            toml::Value::String(text) => percent(&text),
            _ => Err(EXPECTED_PERCENT.to_owned()),
        }
        .map(Self)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RuleFile {
    version: Option<u64>,
    gate: Option<Vec<Metric>>,
    ignore: Vec<String>,
    thresholds: BTreeMap<Metric, Percent>,
    kernels: BTreeMap<String, Percent>,
}

fn read_file(path: &Path) -> Result<RuleFile> {
    let file: RuleFile = toml::from_str(&read_text(path)?).map_err(|error| {
        let lines: Vec<_> =
            error.to_string().lines().map(|line| printable(line.as_bytes())).collect();
        anyhow!("{}: {}", shown(path), lines.join("\n"))
    })?;
    ensure!(
        file.version.is_none_or(|version| version == 1),
        "{}: this rocprof-rs reads `version = 1`",
        shown(path)
    );
    Ok(file)
}

pub struct Rules {
    gates: Vec<Metric>,
    thresholds: BTreeMap<Metric, f64>,
    /// The longest pattern first.
    kernels: Vec<(WildMatch, f64)>,
    ignored: Vec<WildMatch>,
}

impl Rules {
    pub fn new(choices: &Choices) -> Result<Self> {
        let file = choices.file.as_deref().map(read_file).transpose()?.unwrap_or_default();
        let mut thresholds: BTreeMap<_, _> =
            file.thresholds.into_iter().map(|(metric, percent)| (metric, percent.0)).collect();
        for &(metric, percent) in &choices.thresholds {
            let metrics = metric.map_or(vec![Metric::Kernel, Metric::Total], |metric| vec![metric]);
            thresholds.extend(metrics.into_iter().map(|metric| (metric, percent)));
        }
        let mut kernels: Vec<_> = file.kernels.into_iter().collect();
        kernels.sort_by_key(|(pattern, _)| std::cmp::Reverse(pattern.len()));
        let is_usual = |metric: &Metric| *metric != Metric::Call && !metric.is_on_request();
        let usual_gates = || Metric::ALL.into_iter().filter(is_usual).collect();
        Ok(Self {
            gates: choices.gates.clone().or(file.gate).unwrap_or_else(usual_gates),
            thresholds,
            kernels: kernels
                .iter()
                .map(|(pattern, percent)| (WildMatch::new(pattern), percent.0))
                .collect(),
            ignored: file
                .ignore
                .iter()
                .chain(&choices.ignored)
                .map(|pattern| WildMatch::new(pattern))
                .collect(),
        })
    }

    pub fn gates(&self, metric: Metric) -> bool {
        self.gates.contains(&metric)
    }

    pub fn compares(&self, metric: Metric) -> bool {
        !metric.is_on_request() || self.gates(metric)
    }

    /// The metrics that have a threshold and are not compared, which is usually a slip.
    pub fn unused_thresholds(&self) -> impl Iterator<Item = Metric> {
        self.thresholds.keys().copied().filter(|&metric| !self.compares(metric))
    }

    pub fn ignores(&self, name: &str) -> bool {
        self.ignored.iter().any(|pattern| matches(pattern, name))
    }

    /// In percent.
    pub fn threshold(&self, metric: Metric, name: &str) -> f64 {
        let own = self
            .kernels
            .iter()
            .find(|(pattern, _)| metric == Metric::Kernel && matches(pattern, name));
        own.map(|(_, percent)| percent)
            .or(self.thresholds.get(&metric))
            .copied()
            .unwrap_or(metric.default_threshold())
    }

    /// The patterns that match none of `names`, which is usually a slip.
    pub fn unused_patterns(&self, names: &[&str]) -> Vec<String> {
        let patterns = self.ignored.iter().chain(self.kernels.iter().map(|(pattern, _)| pattern));
        patterns
            .filter(|pattern| !names.iter().any(|name| matches(pattern, name)))
            .map(WildMatch::to_string)
            .collect()
    }
}

/// A pattern need not know the marks that a build leaves in a kernel's name.
fn matches(pattern: &WildMatch, name: &str) -> bool {
    pattern.matches(name) || pattern.matches(&without_marks(name))
}
