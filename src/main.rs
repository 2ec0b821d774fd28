//! The `rocprof-rs` command.

#![deny(unsafe_code)]

mod analysis;
mod check;
mod cli;
mod control;
mod counters;
mod diff;
mod doctor;
mod export;
mod input;
mod legacy;
mod manual;
mod print;
mod record;
mod recover;
mod report;
mod stats;
mod trace;
mod units;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::cli::{Cli, Command};

fn main() -> ExitCode {
    if record::witness::serve_if_asked() {
        return ExitCode::SUCCESS;
    }
    let arguments = match legacy::normalize(&Cli::command(), &Vec::from_iter(std::env::args_os())) {
        Ok(arguments) => arguments,
        Err(error) => return record::fail(&error),
    };
    let cli = Cli::parse_from(&arguments);
    let result = match cli.command {
        None => counters::run(&cli, &arguments),
        Some(Command::Monitor(arguments)) => counters::monitor::run(arguments),
        Some(Command::CountersWatch(arguments)) => counters::monitor::watch(&arguments),
        Some(Command::CountersProbe) => counters::probe::serve(),
        Some(Command::Analysis(command)) => Ok(command.run()),
        Some(Command::Recover(arguments)) => recover::run(&arguments),
        Some(Command::Doctor(arguments)) => doctor::run(&arguments),
        Some(Command::DoctorProbe(arguments)) => doctor::probe::run(&arguments),
        Some(Command::Ctl(arguments)) => control::run(&arguments),
        Some(Command::Document(document)) => Ok(document.run()),
    };
    result.unwrap_or_else(|error| record::fail(&error))
}
