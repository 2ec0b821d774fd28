//! The command line.

use clap::{Parser, Subcommand};

const EXAMPLES: &str = "Examples:
  rocprof-rs -d out ./app                Record ./app into the folder out
  mpirun -n 8 rocprof-rs -d out ./app    Record all ranks into one trace
  rocprof-rs analyze out                 Learn what is slow, and what to change";

/// Record what a program does on AMD GPUs, and analyse the trace
///
/// By default, rocprof-rs records what --runtime-trace names. If you choose sources with options
/// such as --hip-trace and --kernel-trace, it records only those. You can combine them, and =no
/// takes a source away, as in --sys-trace --hsa-trace=no.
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
    /// Start or pause the recording of a running program, or show its state
    Ctl(crate::commands::ctl::Arguments),
    /// Check that programs can be traced on this machine, and say what to fix
    Doctor(crate::commands::doctor::Arguments),
    #[command(hide = true)]
    DoctorProbe(crate::commands::doctor::probe::Arguments),
    /// Complete a trace after rocprof-rs itself was killed, as by a job's time limit
    Recover(crate::commands::recover::Arguments),
    /// Make links named rocprof, rocprofv2 and rocprofv3, which act as those tools
    Links(crate::commands::links::Arguments),
    #[command(flatten)]
    Document(crate::commands::manual::Document),
    /// Show the hardware counters of whole GPUs live, without running a program
    Monitor(crate::commands::monitor::Arguments),
    #[command(name = crate::commands::monitor::WATCH_COMMAND, hide = true)]
    CountersWatch(crate::commands::monitor::WatchArguments),
    #[command(name = crate::record::sdk_probe::COMMAND, hide = true)]
    CountersProbe,
    #[command(name = crate::folder::lines::worker::COMMAND, hide = true)]
    LookUpLines,
    #[command(name = crate::record::topology::COMMAND, hide = true)]
    TopologyProbe,
}
