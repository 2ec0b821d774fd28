//! `rocprof-rs check`: whether a trace holds all that the program did.

use std::path::PathBuf;

use anyhow::Result;

use super::user_code::UserCodeOptions;
use crate::analysis::capture::Capture;
use crate::analysis::check::{Verdict, check};
use crate::render;
use crate::util::output;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder that was given to -d, or a CTF_trace in it
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    #[command(flatten)]
    code: UserCodeOptions,
}

pub fn run(arguments: &Arguments) -> Result<bool> {
    let capture = Capture::open(&arguments.folder)?.with_progress();
    let (checked, code) = (check(&capture), arguments.code.user_code());
    output::write(None, |out| match arguments.format {
        Format::Text => render::check::write_text(&checked, &code, out),
        Format::Json => render::check::write_json(&checked, &code, out),
    })?;
    Ok(checked.verdict == Verdict::Whole)
}
