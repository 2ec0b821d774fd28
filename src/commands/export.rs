//! `rocprof-rs export`: a trace for other tools. [`export`] writes any of the formats.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::analysis::capture::Capture;
use crate::analysis::kernel_names::KernelNames;
use crate::analysis::window::Window;
use crate::render::export::{chrome, kernels, perfetto, tracks};
use crate::util::output;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// Protobuf, for ui.perfetto.dev
    #[value(alias = "pftrace")]
    Perfetto,
    /// Chrome's trace event format
    Json,
    /// One row for each kernel
    Csv,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder that was given to -d, or a CTF_trace in it
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// [default: json or csv if FILE ends so, else perfetto]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// The file to write, or `-` for standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    options: Options,
}

#[derive(Clone, Copy, Default, clap::Args)]
pub struct Options {
    #[command(flatten)]
    pub window: Window,
    /// How to name kernels
    #[arg(long, value_enum, default_value = "full", value_name = "STYLE")]
    pub kernel_names: KernelNames,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    arguments.options.window.validate()?;
    let format = arguments.format.unwrap_or(match arguments.output.extension() {
        Some(ending) if ending.eq_ignore_ascii_case("json") => Format::Json,
        Some(ending) if ending.eq_ignore_ascii_case("csv") => Format::Csv,
        _ => Format::Perfetto,
    });
    ensure!(
        format != Format::Perfetto
            || arguments.output != Path::new("-")
            || !io::stdout().is_terminal(),
        "a Perfetto trace is binary: name a file with -o"
    );
    let capture = Capture::open(&arguments.folder)?.with_progress();
    output::write(Some(&arguments.output), |out| {
        export(&capture, format, arguments.options, out)?;
        capture.condition().tell();
        Ok(())
    })
}

pub fn export(
    capture: &Capture,
    format: Format,
    options: Options,
    out: &mut impl Write,
) -> io::Result<()> {
    match format {
        Format::Perfetto => tracks::draw(capture, options, perfetto::Perfetto::new(out)),
        Format::Json => tracks::draw(capture, options, chrome::Chrome::new(out)?),
        Format::Csv => kernels::write_csv(capture, options, out),
    }
}
