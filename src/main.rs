//! The `rocprof-rs` command.

#![deny(unsafe_code)]

mod cli;
#[allow(dead_code, unused_imports)]
mod trace;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    let cli::Cli {} = cli::Cli::parse();
    ExitCode::SUCCESS
}
