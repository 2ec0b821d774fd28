//! The `rocprof-rs` command.

#![deny(unsafe_code)]

mod analysis;
mod check;
mod cli;
mod diff;
mod export;
mod print;
mod report;
mod stats;
#[allow(dead_code, unused_imports)]
mod trace;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    cli::Cli::parse().command.map_or(ExitCode::SUCCESS, analysis::Command::run)
}
