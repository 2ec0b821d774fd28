//! `rocprof-rs report`: one HTML page that needs no network.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::analysis::capture::Capture;
use crate::analysis::diff::compare::compare;
use crate::analysis::diff::input;
use crate::analysis::diff::rules::{RuleArguments, Rules};
use crate::analysis::kernel_names::KernelNames;
use crate::analysis::stats::summarize;
use crate::analysis::stats::summary::{Selection, Summary};
use crate::commands::check::check;
use crate::commands::diff::ensure_usable;
use crate::render::report::page::Page;
use crate::render::report::timeline::Timeline;
use crate::util::output;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder that was given to -d, or a CTF_trace in it
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The page to write
    #[arg(short, long, value_name = "FILE", default_value = "report.html")]
    output: PathBuf,
    /// Compare with this capture or baseline file, as `diff` does; repeat it for several
    #[arg(long, value_name = "BASE")]
    baseline: Vec<PathBuf>,
    #[command(flatten)]
    rules: RuleArguments,
    /// How to name kernels [default: as in the baseline file, or full]
    #[arg(long, value_enum, value_name = "STYLE")]
    kernel_names: Option<KernelNames>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    ensure!(
        !arguments.baseline.is_empty() || arguments.rules == RuleArguments::default(),
        "--config, --gate, --threshold and --ignore need --baseline"
    );
    let rules = Rules::new(&arguments.rules)?;
    let capture = Capture::open(&arguments.folder)?.with_progress();
    let base = input::load(&arguments.baseline, arguments.kernel_names)?;
    arguments
        .baseline
        .iter()
        .zip(&base)
        .try_for_each(|(path, summary)| ensure_usable(path, summary, true))?;
    output::write(Some(&arguments.output), |out| {
        write(&capture, &base, &rules, arguments.kernel_names, out)
    })?;
    capture.condition().tell();
    Ok(())
}

/// With a comparison, unless `base` is empty.
pub fn write(
    capture: &Capture,
    base: &[Summary],
    rules: &Rules,
    kernel_names: Option<KernelNames>,
    out: &mut impl Write,
) -> io::Result<()> {
    let made_as = base.first().map(|base| base.selection.clone()).unwrap_or_default();
    let kernel_names = kernel_names.unwrap_or(made_as.kernel_names);

    let checked = check(capture);
    let mut summary = summarize(
        capture,
        &Selection { kernel_names, window: made_as.window, ..Selection::default() },
    );
    if made_as.window != Selection::default().window {
        summary
            .condition
            .notes
            .push("the tables cover only the baseline's --from and --to".to_owned());
    }
    let comparison =
        (!base.is_empty()).then(|| compare(base, std::slice::from_ref(&summary), rules));
    let timeline = Timeline::of(capture, kernel_names);
    let page = Page {
        capture,
        checked: &checked,
        summary: &summary,
        timeline: &timeline,
        comparison: comparison.as_ref(),
    };
    page.write(out)
}
