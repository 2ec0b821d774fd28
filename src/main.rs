//! The `rocprof-rs` command.

#![deny(unsafe_code)]

mod cli;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    let cli::Cli {} = cli::Cli::parse();
    ExitCode::SUCCESS
}
