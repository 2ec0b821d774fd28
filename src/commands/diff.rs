//! `rocprof-rs diff`: a regression gate.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rocprof_rs::text::printable;

use super::shared_options::RuleOptions;
use crate::analysis::diff::compare::compare;
use crate::analysis::diff::input;
use crate::analysis::diff::rules::{Metric, Rules};
use crate::analysis::diff::warning::Warning;
use crate::analysis::stats::summary::Summary;
use crate::render;
use crate::trace::{Domain, KernelNames};
use crate::util::output;
use crate::util::path::shown;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    /// Write Markdown, for a comment on a pull request
    #[value(alias = "md")]
    Markdown,
    Junit,
}

#[derive(clap::Args)]
#[command(
    override_usage = "rocprof-rs diff [OPTIONS] <BASE> <NEW>\n       rocprof-rs diff [OPTIONS] <BASE>... --new <NEW>..."
)]
pub struct Arguments {
    /// The base and then the new capture, or with --new only base captures. Each is a folder that was given to -d, or a file from `stats --format json`
    #[arg(value_name = "BASE", required = true)]
    captures: Vec<PathBuf>,
    /// The new captures, if either side has several. Repeated runs let the comparison measure the noise between them
    #[arg(long, num_args = 1..)]
    new: Vec<PathBuf>,
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    /// Write to a file and not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    rules: RuleOptions,
    /// How to name kernels [default: as in the baseline file, or full]
    #[arg(long, value_enum, value_name = "STYLE")]
    kernel_names: Option<KernelNames>,
    /// Compare even if events are missing
    #[arg(long)]
    allow_partial: bool,
}

pub fn run(arguments: &Arguments) -> Result<bool> {
    ensure!(
        !arguments.new.is_empty() || arguments.captures.len() == 2,
        "name two captures, BASE and NEW, or several as BASE... --new NEW..."
    );
    let rules = Rules::new(&arguments.rules.choices())?;
    let paths = [&arguments.captures[..], &arguments.new].concat();
    let summaries = input::load(&paths, arguments.kernel_names, &rules)?;
    for (path, summary) in paths.iter().zip(&summaries) {
        ensure_usable(path, summary, &rules, arguments.allow_partial)?;
    }
    let (base, new) = summaries.split_at(paths.len() - arguments.new.len().max(1));
    let comparison = compare(base, new, &rules);
    let unmet = Vec::from_iter(comparison.unmet().map(Warning::to_string));
    ensure!(unmet.is_empty(), unmet.join("; "));
    ensure!(
        comparison.changes.iter().any(|change| change.gated),
        "none of the gated metrics can be compared: {}",
        printable(comparison.warning_sentences().join("; ").as_bytes())
    );
    output::write(arguments.output.as_deref(), |out| match arguments.format {
        Format::Table => render::diff::write_tables(&comparison, out),
        Format::Json => output::json(out, &comparison),
        Format::Markdown => render::diff::write_markdown(&comparison, out),
        Format::Junit => render::diff::write_junit(&comparison, out),
    })?;
    Ok(comparison.passes())
}

/// Missing events would pass for an improvement.
pub fn ensure_usable(
    path: &Path,
    summary: &Summary,
    rules: &Rules,
    allow_partial: bool,
) -> Result<()> {
    ensure!(
        allow_partial || !summary.condition.partial,
        "{} is partial, and --allow-partial was not given: {}",
        shown(path),
        printable(summary.condition.problems.join("; ").as_bytes())
    );
    // A selection's domains do not list memory.
    let domains = &summary.selection.domains;
    ensure!(
        !domains.is_empty(),
        "{} holds only memory: write a baseline without --domain, which has the memory too",
        shown(path)
    );
    ensure!(
        *domains != [Domain::Counter],
        "{} holds counters and no times, and `diff` does not compare counters",
        shown(path)
    );
    let has_gated_memory = (rules.gates(Metric::Allocations) || rules.gates(Metric::Memory))
        && summary.gated.peak_bytes.iter().flatten().any(|(_, &peak)| peak > 0);
    ensure!(
        !summary.rows.is_empty() || has_gated_memory,
        "{} is empty, so there is nothing to compare",
        shown(path)
    );
    Ok(())
}
