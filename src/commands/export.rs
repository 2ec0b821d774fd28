//! `rocprof-rs export`: a trace for other tools.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::builder::PossibleValue;

use super::shared_options::WindowOptions;
use super::user_code::UserCodeOptions;
use crate::analysis::capture::Capture;
use crate::render::export::{Content, FORMATS, Format, Options};
use crate::trace::{KernelNames, Trace, stacks};
use crate::util::output;
use crate::util::path::shown;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder that was given to -d, or a CTF_trace in it
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Write this format [default: the one that the ending of FILE names, or perfetto if it has none]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write to this file, which for parquet is a folder, or to standard output if it is `-` [default for a text --format: `-`]
    #[arg(short, long, value_name = "FILE", required_unless_present = "format")]
    output: Option<PathBuf>,
    #[command(flatten)]
    window: WindowOptions,
    /// How to name kernels
    #[arg(long, value_enum, default_value = "full", value_name = "STYLE")]
    kernel_names: KernelNames,
    #[command(flatten)]
    user_code: UserCodeOptions,
    /// Draw GPU work only on the tracks of its queues, and not again on those of its HIP streams
    #[arg(long)]
    no_stream_tracks: bool,
}

impl clap::ValueEnum for Format {
    fn value_variants<'a>() -> &'a [Self] {
        FORMATS
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name).alias(self.endings[0]).help(self.help))
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let options = Options {
        window: arguments.window.window()?,
        kernel_names: arguments.kernel_names,
        user_code: arguments.user_code.user_code(),
        has_stream_tracks: !arguments.no_stream_tracks,
        has_memory: true,
    };
    let path = arguments.output.as_deref().unwrap_or(Path::new("-"));
    let format = arguments.format.map_or_else(|| Format::for_path(path), Ok)?;
    let (name, is_standard_output) = (format.name, output::is_standard_output(path));
    match format.content {
        Content::Text => {}
        Content::Binary => ensure!(
            arguments.output.is_some() && !(is_standard_output && io::stdout().is_terminal()),
            "the format {name} is binary: name a file with -o"
        ),
        Content::Database => {
            ensure!(!is_standard_output, "the format {name} is a database: name a file with -o");
        }
        Content::Folder => {
            ensure!(!is_standard_output, "the format {name} is a folder: name one with -o");
        }
    }
    let capture = Capture::open(&arguments.folder)?.with_progress();
    ensure!(
        !format.needs_stacks || capture.traces.iter().any(Trace::has_stacks),
        "{} has no stacks: {}",
        shown(&arguments.folder),
        stacks::how_to_get(&capture.traces)
    );
    let written = (format.write)(&capture, options, path);
    if written.is_ok() {
        let mut condition = capture.condition();
        condition.notes.extend(capture.clocks().notes());
        condition.tell();
    }
    output::allow_closed_pipe(written)
}
