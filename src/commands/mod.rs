//! One file for each subcommand: arguments in, exit code out.

pub mod analyze;
pub mod check;
pub mod ctl;
pub mod diff;
pub mod doctor;
pub mod export;
#[cfg(test)]
mod fuzz;
pub mod hang;
pub mod links;
pub mod manual;
pub mod monitor;
pub mod print;
pub mod record;
pub mod recover;
pub mod report;
mod shared_options;
pub mod stats;
mod user_code;

use std::process::ExitCode;

use crate::record::program::CannotRun;
use crate::util::output;

/// The subcommands that read a trace.
#[derive(clap::Subcommand)]
pub enum Reader {
    /// Sum up kernels, copies, calls and counters by name
    Stats(stats::Arguments),
    /// Say why the GPUs were idle, what is slow, and what to change
    Analyze(analyze::Arguments),
    /// List the calls, GPU work and other events of a trace in time order
    Print(print::Arguments),
    /// Exit 0 if a trace is whole, and 1 if it is empty, lossy or unfinished
    Check(check::Arguments),
    /// Name the rank, call or kernel that holds up a running or killed job
    Hang(hang::Arguments),
    /// Compare captures: exit 0 for no regression, 1 for a regression
    Diff(diff::Arguments),
    /// Convert a trace for Perfetto, a flame graph, a spreadsheet or a notebook
    Export(export::Arguments),
    /// Write one self-contained HTML page about a trace
    Report(report::Arguments),
}

impl Reader {
    /// Exits with 0 for yes, 1 for no, and 2 for an error.
    pub fn run(self) -> ExitCode {
        let passed = match self {
            Self::Stats(arguments) => stats::run(&arguments).map(|()| true),
            Self::Analyze(arguments) => analyze::run(&arguments).map(|()| true),
            Self::Print(arguments) => print::run(&arguments).map(|()| true),
            Self::Check(arguments) => check::run(&arguments),
            Self::Hang(arguments) => hang::run(&arguments),
            Self::Diff(arguments) => diff::run(&arguments),
            Self::Export(arguments) => export::run(&arguments).map(|()| true),
            Self::Report(arguments) => report::run(&arguments).map(|()| true),
        };
        match passed {
            Ok(passed) => ExitCode::from(u8::from(!passed)),
            Err(error) => {
                output::tell(&format!("{error:#}"));
                ExitCode::from(2)
            }
        }
    }
}

/// Reports an error of ours, and gives the exit code for it.
pub fn fail(error: &anyhow::Error) -> ExitCode {
    output::tell(&format!("{error:#}"));
    ExitCode::from(error.downcast_ref::<CannotRun>().map_or(2, |cannot| cannot.code))
}
