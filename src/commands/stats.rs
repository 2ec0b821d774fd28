//! `rocprof-rs stats`: totals and distributions by name. [`summarize`] computes them.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use clap::builder::PossibleValue;

use super::shared_options::{DomainNames, WindowOptions};
use crate::analysis::capture::Capture;
use crate::analysis::stats::summarize;
use crate::analysis::stats::summary::{Grouping, Selection};
use crate::render;
use crate::trace::Domain;
use crate::trace::KernelNames;
use crate::util::output;

const DOMAINS: DomainNames = DomainNames(Domain::is_summed);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Table,
    Csv,
    /// Write JSON, which also serves as a baseline for `diff`
    Json,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder that was given to -d, or a CTF_trace in it
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Sum up only these kinds of event [default: all]
    #[arg(long, value_delimiter = ',', value_parser = DOMAINS)]
    domain: Vec<String>,
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    /// Give each rank, GPU or ROCTx range tables of its own
    #[arg(long, value_enum)]
    by: Option<Grouping>,
    #[command(flatten)]
    window: WindowOptions,
    /// How to name kernels
    #[arg(long, value_enum, default_value = "full", value_name = "STYLE")]
    kernel_names: KernelNames,
    /// Write to a file and not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl ValueEnum for Grouping {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Rank, Self::Gpu, Self::Range]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let (name, help) = match self {
            Self::Rank => {
                ("rank", "Keep the ranks of an MPI or Slurm job apart, or else the processes")
            }
            Self::Gpu => ("gpu", "Keep the GPUs apart"),
            Self::Range => {
                ("range", "Go by the ROCTx range in which a call was made or GPU work was launched")
            }
        };
        Some(PossibleValue::new(name).help(help))
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let Arguments { format, by, window, kernel_names, .. } = *arguments;
    let window = window.window()?;
    let capture = Capture::open(&arguments.folder)?.with_progress();
    let named = DOMAINS.find(&arguments.domain, &capture)?;
    let counters = named.contains(&Domain::Counter);
    ensure!(
        format != Format::Csv || !counters || named.len() == 1,
        "counters have CSV columns of their own: ask for --domain counter alone"
    );
    let domains = if named.is_empty() { capture.summed_domains() } else { named };
    let summary = summarize(&capture, &Selection { domains, by, kernel_names, window });
    if format != Format::Table {
        summary.condition.tell();
    }
    output::write(arguments.output.as_deref(), |out| match format {
        Format::Table => render::stats::write_tables(&summary, out),
        Format::Csv if counters => render::stats::write_counter_csv(&summary, out),
        Format::Csv => render::stats::write_csv(&summary, out),
        Format::Json => output::json(out, &summary),
    })
}
