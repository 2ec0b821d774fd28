//! `rocprof-rs hang`: where the ranks of a job stand, and which of them holds the others up.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::check::Format;
use super::user_code::UserCodeOptions;
use crate::analysis::hang::watch;
use crate::analysis::lines::Lines;
use crate::render::hang::{Report, Verdict};
use crate::util::{output, units};

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder that was given to -d, or a CTF_trace in it. The job may still run
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Take a call or a kernel of a running job for stuck once it has lasted this long
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = units::positive_duration)]
    after: Duration,
    #[command(flatten)]
    user_code: UserCodeOptions,
}

/// Returns whether nothing is seen to be stuck.
pub fn run(arguments: &Arguments) -> Result<bool> {
    let mut lines = Lines::new(arguments.user_code.user_code(), false);
    let scene = watch(&arguments.folder, arguments.after, &mut lines)?;
    let report = Report::of(&scene, arguments.after, lines.notes());
    output::write(None, |out| match arguments.format {
        Format::Text => report.write_text(out),
        Format::Json => output::json(out, &report),
    })?;
    Ok(report.verdict != Verdict::Stuck)
}
