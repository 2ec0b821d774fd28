//! `rocprof-rs stats`: totals and distributions by name. [`summarize_with`] computes them.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use clap::builder::PossibleValue;

use super::shared_options::{DomainNames, WindowOptions};
use super::user_code::UserCodeOptions;
use crate::analysis::capture::Capture;
use crate::analysis::diff::figures;
use crate::analysis::lines::Lines;
use crate::analysis::memory::{self, MemoryUse, Split};
use crate::analysis::stats::summarize_with;
use crate::analysis::stats::summary::{Grouping, Selection, Summary};
use crate::render;
use crate::trace::operators::HOW_TO_RECORD;
use crate::trace::{Class, Domain, KernelNames, Trace, stacks};
use crate::util::output;
use crate::util::prose::series;

const DOMAINS: DomainNames = DomainNames(|domain| domain.is_summed() || domain == Domain::Memory);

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
    /// Sum up only these kinds of event [default: all that --by tells apart, except memory]
    #[arg(long, value_delimiter = ',', value_parser = DOMAINS)]
    domain: Vec<String>,
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    /// Sum up each line, stream, rank or other group on its own
    #[arg(long, value_enum)]
    by: Option<Grouping>,
    /// Keep only the N costliest rows of each table, or groups if they share a table
    #[arg(long, value_name = "N")]
    top: Option<NonZeroUsize>,
    #[command(flatten)]
    user_code: UserCodeOptions,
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
        use Grouping::*;
        &[Line, Function, Operator, Stream, Graph, Range, Rank, Gpu]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name()).help(match self {
            Self::Line => "Go by the line of your code that made a call or launched GPU work. This needs a trace that was recorded with --stacks",
            Self::Function => "Go by the function that this line is in",
            Self::Operator => "Go by PyTorch's operator, from the ROCTx ranges of emit_nvtx",
            Self::Stream => "Keep the HIP streams apart",
            Self::Graph => "Keep the HIP graphs apart",
            Self::Range => "Go by the ROCTx range in which a call was made or GPU work was launched",
            Self::Rank => "Keep the ranks of an MPI or Slurm job apart, or else the processes",
            Self::Gpu => "Keep the GPUs apart",
        }))
    }
}

/// The groupings that tell a domain's events apart.
fn groupings_of(domain: Domain) -> &'static [Grouping] {
    use Grouping::*;
    match domain {
        Domain::Memory => &[Line, Function, Rank, Gpu],
        Domain::Roctx => &[Rank],
        _ if domain == Domain::HIP || domain.communicates() => {
            &[Line, Function, Operator, Range, Rank]
        }
        Domain::Api(_) => &[Operator, Range, Rank],
        _ => Grouping::value_variants(),
    }
}

fn ensure_splits(by: Grouping, domain: Domain) -> Result<()> {
    let groupings = groupings_of(domain);
    // Under a grouping with a table for each group, the other domains get one table of their own.
    if groupings.contains(&by) || !by.shares_tables() && domain != Domain::Memory {
        return Ok(());
    }
    let names = series(&Vec::from_iter(groupings.iter().map(|it| it.name())), "or");
    bail!("--domain {} goes --by {names}, and not by {}", domain.name(), by.name())
}

fn ensure_recorded(by: Grouping, capture: &Capture) -> Result<()> {
    let (name, mut traces) = (by.name(), capture.traces.iter());
    match by {
        Grouping::Line | Grouping::Function => ensure!(
            traces.any(Trace::has_stacks),
            "--by {name} needs stacks, and this trace has none: {}",
            stacks::how_to_get(&capture.traces)
        ),
        Grouping::Stream | Grouping::Graph => ensure!(
            traces.any(|trace| trace.declares(Class::Context)),
            "--by {name} needs a new recording: this trace is from an older rocprof-rs, which recorded no {name}s"
        ),
        Grouping::Operator => ensure!(
            traces.flat_map(Trace::files).any(|file| file.class == Class::Roctx),
            "--by {name} needs ROCTx ranges, and this trace has none: {HOW_TO_RECORD}"
        ),
        Grouping::Rank | Grouping::Gpu | Grouping::Range => {}
    }
    Ok(())
}

fn usual_domains(by: Option<Grouping>, capture: &Capture) -> Vec<Domain> {
    let mut domains = capture.summed_domains();
    domains.retain(|&domain| match by {
        _ if matches!(domain, Domain::Kernel | Domain::Copy | Domain::Counter) => true,
        Some(Grouping::Stream | Grouping::Graph) => false,
        Some(Grouping::Line | Grouping::Function | Grouping::Operator) => {
            domain == Domain::HIP || domain.communicates()
        }
        None | Some(Grouping::Rank | Grouping::Gpu | Grouping::Range) => true,
    });
    domains
}

fn measure_memory(capture: &Capture, selection: &Selection, lines: &mut Lines) -> MemoryUse {
    let mut name = |trace: &Trace, stack| lines.name(trace, stack);
    let split = match selection.by {
        Some(Grouping::Rank) => Split::Rank,
        Some(Grouping::Line | Grouping::Function) => Split::Stack(&mut name),
        _ => Split::Whole,
    };
    let mut memory = memory::measure(capture, selection.window, split, selection.top);
    memory.notes.extend(memory.rows.is_empty().then(|| memory::why_nothing(capture)));
    memory
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let Arguments { format, by, window, kernel_names, .. } = *arguments;
    let (window, top) = (window.window()?, arguments.top.map(NonZeroUsize::get));
    let capture = Capture::open(&arguments.folder)?.with_progress();
    let named = DOMAINS.find(&arguments.domain, &capture)?;
    let [counters, memory] = [Domain::Counter, Domain::Memory].map(|it| named.contains(&it));
    if format == Format::Csv && named.len() > 1 {
        ensure!(
            !counters,
            "counters have CSV columns of their own: ask for --domain counter alone"
        );
        ensure!(!memory, "memory has CSV columns of its own: ask for --domain memory alone");
    }
    if let Some(by) = by {
        named.iter().try_for_each(|&domain| ensure_splits(by, domain))?;
        ensure_recorded(by, &capture)?;
    }
    let mut domains = if named.is_empty() { usual_domains(by, &capture) } else { named };
    domains.retain(|domain| domain.is_summed());
    let selection = Selection { by, kernel_names, window, top, ..Selection::of(domains) };

    // The summary goes last, so that it knows of any damage that the other readers find.
    let is_baseline = format == Format::Json && selection.can_be_baseline();
    let gated = figures::measure(&capture, &selection, |_| is_baseline);
    let mut lines = Lines::new(arguments.user_code.user_code(), by == Some(Grouping::Function));
    let memory = memory.then(|| measure_memory(&capture, &selection, &mut lines));
    let mut summary = Summary { memory, gated, ..summarize_with(&capture, &selection, &mut lines) };
    summary.condition.notes.extend(summary.memory.iter().flat_map(|memory| memory.notes.clone()));
    summary.condition.notes.extend(lines.notes());
    if format != Format::Table {
        summary.condition.tell();
    }
    output::write(arguments.output.as_deref(), |out| match (format, &summary.memory) {
        (Format::Table, _) => render::stats::write_tables(&summary, out),
        (Format::Csv, Some(memory)) => {
            render::memory::write_csv(memory, summary.condition.simulated, out)
        }
        (Format::Csv, None) if counters => render::stats::write_counter_csv(&summary, out),
        (Format::Csv, None) => render::stats::write_csv(&summary, out),
        (Format::Json, _) => output::json(out, &summary),
    })
}
