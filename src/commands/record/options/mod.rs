//! The options of a command line that records.

pub mod counters;
pub mod virtual_gpu;
mod window;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use rocprof_rs::job::RankSet;

use self::counters::CounterOptions;
use self::virtual_gpu::VirtualGpuOptions;
use self::window::Window;
use crate::compat::{self, CommandLine, SourceFlags};
use crate::util::units;

#[derive(Args, Clone, Debug)]
pub struct Options {
    /// Write only the trace, without the CSV files that rocprof implied
    #[arg(long, alias = "ctf-format")]
    pub ctf: bool,
    /// The output folder [default: rocprof-out]
    #[arg(short = 'd', long = "output-directory", value_name = "DIR")]
    pub directory: Option<PathBuf>,
    /// Replace an earlier trace in that folder
    #[arg(long, conflicts_with = "append")]
    pub overwrite: bool,
    /// Add to an earlier trace in that folder
    #[arg(long, hide_short_help = true)]
    pub append: bool,
    /// Stop recording when the trace reaches this size, such as 500M
    #[arg(long, value_name = "SIZE", value_parser = units::size, hide_short_help = true)]
    pub max_size: Option<u64>,
    /// Copy staged events to the stream files this often, for reading while the program runs
    #[arg(long, value_name = "TIME", value_parser = units::positive_duration, hide_short_help = true)]
    pub flush_rate: Option<Duration>,
    /// Leave out the two events per operation that only Trace Compass needs
    #[arg(long, hide_short_help = true)]
    pub no_lane_labels: bool,
    /// Print no summary, unless events were lost
    #[arg(short, long)]
    pub quiet: bool,

    #[command(flatten)]
    pub sources: Sources,
    #[command(flatten)]
    pub window: Window,
    #[command(flatten)]
    pub legacy: compat::Flags,
    #[command(flatten)]
    pub virtual_gpu: VirtualGpuOptions,
    #[command(flatten)]
    pub counters: CounterOptions,

    /// Run the program without the tracer, as for the virtual GPU alone
    #[arg(long, hide_short_help = true)]
    pub no_trace: bool,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", trailing_var_arg = true, hide_short_help = true)]
    pub command: Vec<OsString>,
}

#[derive(Args, Clone, Debug)]
pub struct Sources {
    #[command(flatten)]
    pub flags: SourceFlags,
    /// Which code objects to copy to DIR/code_objects
    #[arg(long, value_name = "MODE", default_value = "symbols", hide_short_help = true)]
    pub code_objects: CodeObjects,
    /// Record only the functions that match these globs
    #[arg(long, value_name = "GLOB", value_delimiter = ',', hide_short_help = true)]
    pub include: Vec<String>,
    /// Do not wrap the functions that match these globs
    #[arg(long, value_name = "GLOB", value_delimiter = ',', hide_short_help = true)]
    pub exclude: Vec<String>,
    /// Trace only these ranks, such as 0-3,8
    #[arg(long, value_name = "RANKS", hide_short_help = true)]
    pub profile_mpi_ranks: Option<RankSet>,
    /// Leave the program's queues alone; no kernels are recorded
    #[arg(long, hide_short_help = true)]
    pub no_queue_intercept: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
pub enum CodeObjects {
    /// None: record only where they come from
    #[default]
    Symbols,
    /// Those that exist only in memory
    Memory,
    /// All of them
    All,
}

impl Options {
    pub fn command_line(&self) -> CommandLine<'_> {
        CommandLine {
            flags: &self.legacy,
            sources: &self.sources.flags,
            include: &self.sources.include,
            directory: self.directory.as_deref(),
            input: self.counters.input.as_deref(),
            command: &self.command,
            ctf: self.ctf,
            no_trace: self.no_trace,
            quiet: self.quiet,
        }
    }
}
