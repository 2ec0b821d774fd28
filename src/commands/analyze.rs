//! `rocprof-rs analyze`: what is slow, and what to change.

use std::path::PathBuf;

use anyhow::Result;

use super::shared_options::WindowOptions;
use super::user_code::UserCodeOptions;
use crate::analysis::advice::analyze;
use crate::analysis::capture::Capture;
use crate::analysis::lines::Lines;
use crate::render::advice::{markdown, text};
use crate::util::output;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Markdown,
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
    window: WindowOptions,
    #[command(flatten)]
    user_code: UserCodeOptions,
    /// Write to a file and not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let window = arguments.window.window()?;
    let capture = Capture::open(&arguments.folder)?.with_progress();
    let advice = analyze(&capture, window, &mut Lines::new(arguments.user_code.user_code(), false));
    output::write(arguments.output.as_deref(), |out| match arguments.format {
        Format::Text => text::write(&advice, out),
        Format::Markdown => markdown::write(&advice, out),
        Format::Json => {
            advice.condition.tell();
            output::json(out, &advice)
        }
    })
}
