//! `rocprof-rs report`: one HTML page that needs no network.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::diff::ensure_usable;
use super::shared_options::RuleOptions;
use super::user_code::UserCodeOptions;
use crate::analysis::capture::Capture;
use crate::analysis::diff::input;
use crate::analysis::diff::rules::{Choices, Rules};
use crate::render::report;
use crate::trace::KernelNames;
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
    rules: RuleOptions,
    /// How to name kernels [default: as in the baseline file, or full]
    #[arg(long, value_enum, value_name = "STYLE")]
    kernel_names: Option<KernelNames>,
    #[command(flatten)]
    user_code: UserCodeOptions,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let choices = arguments.rules.choices();
    ensure!(
        !arguments.baseline.is_empty() || choices == Choices::default(),
        "--config, --gate, --threshold and --ignore need --baseline"
    );
    let rules = Rules::new(&choices)?;
    let capture = Capture::open(&arguments.folder)?.with_progress();
    let base = input::load(&arguments.baseline, arguments.kernel_names, &rules)?;
    arguments
        .baseline
        .iter()
        .zip(&base)
        .try_for_each(|(path, summary)| ensure_usable(path, summary, &rules, true))?;
    let user_code = arguments.user_code.user_code();
    output::write(Some(&arguments.output), |out| {
        report::write(&capture, &base, &rules, arguments.kernel_names, &user_code, out)
    })?;
    capture.condition().tell();
    Ok(())
}
