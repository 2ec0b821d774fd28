//! The options that several of the reading subcommands share.

use std::ffi::OsStr;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use clap::builder::{PossibleValue, TypedValueParser};
use rocprof_rs::format::calls::CallClass;
use rocprof_rs::text::printable;

use crate::analysis::capture::Capture;
use crate::analysis::diff::rules::{Choices, Metric, percent};
use crate::trace::KernelNames;
use crate::trace::Window;
use crate::trace::{ApiName, Domain};
use crate::util::units;

#[derive(Clone, Copy, clap::Args)]
pub struct WindowOptions {
    /// Leave out what starts before this time, such as 1.5s or 20ms. Time counts from the start of the trace
    #[arg(long, value_name = "TIME", value_parser = nanoseconds)]
    from: Option<u64>,
    /// Leave out what starts at this time or later
    #[arg(long, value_name = "TIME", value_parser = nanoseconds)]
    to: Option<u64>,
}

impl WindowOptions {
    pub fn window(self) -> Result<Window> {
        ensure!(
            self.from.unwrap_or(0) < self.to.unwrap_or(u64::MAX),
            "--to must be later than --from"
        );
        Ok(Window { from_ns: self.from, to_ns: self.to })
    }
}

fn nanoseconds(text: &str) -> Result<u64, String> {
    Ok(units::duration(text)?.as_nanos().try_into().unwrap_or(u64::MAX))
}

/// The values of a `--domain` option, for the domains that the function accepts.
#[derive(Clone, Copy)]
pub struct DomainNames(pub fn(Domain) -> bool);

impl DomainNames {
    /// The capture's domains that have these names, in the usual order.
    pub fn find(self, names: &[String], capture: &Capture) -> Result<Vec<Domain>> {
        let mut domains = capture.domains();
        domains.retain(|&domain| self.0(domain));
        let known: Vec<_> = domains.iter().map(Domain::name).collect();
        if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
            bail!(
                "--domain takes {} for this trace, and not `{name}`{}",
                known.join(", "),
                did_you_mean(name, &known)
            );
        }
        domains.retain(|domain| names.iter().any(|name| name == domain.name()));
        Ok(domains)
    }
}

impl TypedValueParser for DomainNames {
    type Value = String;

    /// Any name passes here, because only the trace knows which APIs it has.
    fn parse_ref(
        &self,
        _: &clap::Command,
        _: Option<&clap::Arg>,
        name: &OsStr,
    ) -> Result<String, clap::Error> {
        Ok(printable(name.as_encoded_bytes()))
    }

    /// For the help and the completions: the domains that this version records.
    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        let domains =
            Domain::all(CallClass::all().filter_map(|api| ApiName::new(api.name.as_bytes())));
        let names = domains.into_iter().filter(|&domain| self.0(domain));
        Some(Box::new(names.map(|domain| PossibleValue::new(domain.name().to_owned()))))
    }
}

/// The end of a message about a misspelled word; empty if nothing is like it.
fn did_you_mean(word: &str, known: &[&str]) -> String {
    let likeness = |known: &str| strsim::jaro(&word.to_lowercase(), known);
    let closest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let close = closest.filter(|closest| likeness(closest) > 0.7);
    close.map(|known| format!("; did you mean `{known}`?")).unwrap_or_default()
}

impl ValueEnum for KernelNames {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Full, Self::Short, Self::Mangled, Self::Range]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let (name, help) = match self {
            Self::Full => {
                ("full", "Use the C++ signature, with its template arguments and parameters")
            }
            Self::Short => (
                "short",
                "Use the function's name alone, so that all instances of a template share it",
            ),
            Self::Mangled => ("mangled", "Use the symbol in the compiled code"),
            Self::Range => (
                "range",
                "Use the ROCTx range in which the kernel was launched, or the signature if there is none",
            ),
        };
        Some(PossibleValue::new(name).help(help))
    }
}

#[derive(clap::Args)]
pub struct RuleOptions {
    /// Read the gates, thresholds and ignored names from this TOML file. The options below take precedence over it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Count a rise as a regression only in these metrics [default: total,launches,copies,syncs,bytes,kernel]
    #[arg(long, value_enum, value_delimiter = ',', value_name = "METRIC")]
    gate: Option<Vec<Metric>>,
    /// Allow a rise of this many percent. `8` applies to the metrics kernel and total, and `launches=10` to the one that it names
    #[arg(long, value_name = "[METRIC=]PERCENT", value_parser = threshold)]
    threshold: Vec<(Option<Metric>, f64)>,
    /// Leave out the kernels, copies, calls, memories and rules whose whole name matches this pattern, in which `*` stands for any text
    #[arg(long, value_name = "PATTERN")]
    ignore: Vec<String>,
}

impl RuleOptions {
    pub fn choices(&self) -> Choices {
        Choices {
            file: self.config.clone(),
            gates: self.gate.clone(),
            thresholds: self.threshold.clone(),
            ignored: self.ignore.clone(),
        }
    }
}

fn threshold(text: &str) -> Result<(Option<Metric>, f64), String> {
    let Some((metric, value)) = text.split_once('=') else { return Ok((None, percent(text)?)) };
    let metric = Metric::from_str(metric.trim(), true).map_err(|_| {
        let known = Metric::ALL.map(Metric::name);
        format!("the metrics are {}{}", known.join(", "), did_you_mean(metric.trim(), &known))
    })?;
    Ok((Some(metric), percent(value)?))
}

impl ValueEnum for Metric {
    fn value_variants<'a>() -> &'a [Self] {
        &Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name()).help(match self {
            Self::Total => "The time of all kernels together",
            Self::Launches => "The number of kernels that ran",
            Self::Copies => "The number of memory copies and fills",
            Self::Syncs => "The number of hip*Synchronize calls",
            Self::Bytes => "The number of bytes that were copied or filled",
            Self::Blocking => {
                "The number of HIP calls that stop the host, such as waits and blocking copies"
            }
            Self::Allocations => "The number of allocations of GPU, pinned and managed memory",
            Self::Memory => "The peak of each memory",
            Self::Findings => "The rules of `analyze` that find something now and did not before",
            Self::Calls => "The number of calls of each HIP function, except those that poll",
            Self::Kernel => "The average time of each kernel",
            Self::Call => "The average time of each function of HIP, HSA or another traced library",
        }))
    }
}
