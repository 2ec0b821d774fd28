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
    /// Write the CTF trace alone, without rocprof's CSV files
    ///
    /// Every recording writes a trace in the Common Trace Format (CTF) to DIR/CTF_trace. Without
    /// --ctf, options that rocprof also had, such as --hip-trace, write rocprof's result files as
    /// well. Files that you ask for with --stats, -o or -f are written in either case.
    #[arg(long, alias = "ctf-format")]
    pub ctf: bool,
    /// Write the trace into this folder [default: rocprof-out]
    ///
    /// The name can contain placeholders, such as %hostname%, %rank%, %job%, %pid% and %env{NAME}%.
    #[arg(short = 'd', long = "output-directory", value_name = "DIR")]
    pub directory: Option<PathBuf>,
    /// Replace a trace that is already in the output folder
    #[arg(long, conflicts_with = "append", hide_short_help = true)]
    pub overwrite: bool,
    /// Add to a trace that is already in the output folder
    #[arg(long, hide_short_help = true)]
    pub append: bool,
    /// Stop recording when the trace reaches this size, such as 500M
    #[arg(long, value_name = "SIZE", value_parser = units::size, hide_short_help = true)]
    pub max_size: Option<u64>,
    /// Write new events to the trace this often, such as every 1s, so that you can read it while
    /// the program runs. Events survive a crash without this
    #[arg(long, value_name = "TIME", value_parser = units::positive_duration, hide_short_help = true)]
    pub flush_rate: Option<Duration>,
    /// Make the trace smaller by leaving out the two events for each kernel or copy that only the
    /// Trace Compass viewer needs
    #[arg(long, hide_short_help = true)]
    pub no_lane_labels: bool,
    /// Print no summary at the end, unless events were lost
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

    /// Run the program without recording anything. With --virtual-gpu, this gives it the simulated
    /// GPU alone
    #[arg(long, hide_short_help = true)]
    pub no_trace: bool,
    /// The program to run, followed by its arguments
    #[arg(value_name = "PROGRAM", trailing_var_arg = true, hide_short_help = true)]
    pub command: Vec<OsString>,
}

#[derive(Args, Clone, Debug)]
pub struct Sources {
    #[command(flatten)]
    pub flags: SourceFlags,
    /// Record which line makes each call: python, native or all
    ///
    /// Each launch, copy, wait and allocation gets its stack. `python` takes the frames of CPython, and `native` those of C, C++, Fortran and other compiled code
    #[arg(long, value_name = "KIND", hide_possible_values = true)]
    pub stacks: Option<Stacks>,
    /// Choose which code objects (the binaries of the GPU kernels) are copied to DIR/code_objects
    #[arg(long, value_name = "MODE", default_value = "symbols", hide_short_help = true)]
    pub code_objects: CodeObjects,
    /// Record only the calls of functions whose whole name matches one of these patterns, such as
    /// 'hipMemcpy*,hipMalloc'
    #[arg(long, value_name = "GLOB", value_delimiter = ',', hide_short_help = true)]
    pub include: Vec<String>,
    /// Leave out the calls of functions whose whole name matches one of these patterns. The kernels
    /// that they launch are still recorded
    #[arg(long, value_name = "GLOB", value_delimiter = ',', hide_short_help = true)]
    pub exclude: Vec<String>,
    /// Record only these MPI ranks, such as 0-3,8
    #[arg(long, value_name = "RANKS", hide_short_help = true)]
    pub profile_mpi_ranks: Option<RankSet>,
    /// Do not touch the program's GPU queues. No kernels are recorded then
    #[arg(long, hide_short_help = true)]
    pub no_queue_intercept: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Stacks {
    /// The frames of CPython
    Python,
    /// The frames of C, C++, Fortran and other compiled code
    Native,
    /// Both
    All,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
pub enum CodeObjects {
    /// Copy none, and record only where each comes from
    #[default]
    Symbols,
    /// Copy those that exist only in memory
    Memory,
    /// Copy all of them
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
            has_counters: !(self.counters.pmc.is_empty() && self.counters.sample_pmc.is_empty()),
            ctf: self.ctf,
            no_trace: self.no_trace,
            quiet: self.quiet,
        }
    }
}
