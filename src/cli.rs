//! The command line.

use clap::{Parser, Subcommand};

const EXAMPLES: &str = "Examples:
  rocprof-rs -d out ./app                Trace HIP calls, kernels, copies and ROCTx
  mpirun -n 8 rocprof-rs -d out ./app    The same for all ranks, into one trace
  rocprof-rs stats out                   See where the time went";

/// Trace an AMD GPU program to CTF.
#[derive(Parser)]
#[command(
    name = "rocprof-rs",
    version,
    override_usage = "rocprof-rs [OPTIONS] [--] PROGRAM [ARGS]...\n       rocprof-rs COMMAND ...",
    after_help = EXAMPLES,
    args_conflicts_with_subcommands = true,
    args_override_self = true,
    arg_required_else_help = true,
    disable_help_subcommand = true
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub record: crate::commands::record::Options,
}

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Analysis(crate::commands::Reader),
    /// Start or stop a running capture, or ask about it
    Ctl(crate::commands::ctl::Arguments),
    /// Check that programs can be traced on this machine, and say what to fix
    Doctor(crate::commands::doctor::Arguments),
    #[command(hide = true)]
    DoctorProbe(crate::commands::doctor::probe::Arguments),
    /// Complete a trace whose launcher was killed
    Recover(crate::commands::recover::Arguments),
    #[command(flatten)]
    Document(crate::commands::manual::Document),
    /// Show the hardware counters of whole GPUs, with no program
    Monitor(crate::commands::monitor::Arguments),
    #[command(name = crate::commands::monitor::WATCH_COMMAND, hide = true)]
    CountersWatch(crate::commands::monitor::WatchArguments),
    #[command(name = crate::record::sdk_probe::COMMAND, hide = true)]
    CountersProbe,
}
