//! The `rocprof-rs` command.

#![deny(unsafe_code)]

mod analysis;
mod cli;
mod commands;
mod compat;
mod folder;
mod record;
mod render;
mod trace;
mod util;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::cli::{Cli, Command};

fn main() -> ExitCode {
    if record::witness::serve_if_asked() {
        return ExitCode::SUCCESS;
    }
    let arguments = match compat::normalize(&Cli::command(), &Vec::from_iter(std::env::args_os())) {
        Ok(arguments) => arguments,
        Err(error) => return record::fail(&error),
    };
    let cli = Cli::parse_from(&arguments);
    let result = match cli.command {
        None => record::counters::run(&cli, &arguments),
        Some(Command::Monitor(arguments)) => commands::monitor::run(arguments),
        Some(Command::CountersWatch(arguments)) => commands::monitor::watch(&arguments),
        Some(Command::CountersProbe) => record::counters::probe::serve(),
        Some(Command::Analysis(command)) => Ok(command.run()),
        Some(Command::Recover(arguments)) => commands::recover::run(&arguments),
        Some(Command::Doctor(arguments)) => commands::doctor::run(&arguments),
        Some(Command::DoctorProbe(arguments)) => commands::doctor::probe::run(&arguments),
        Some(Command::Ctl(arguments)) => commands::ctl::run(&arguments),
        Some(Command::Document(document)) => Ok(document.run()),
    };
    result.unwrap_or_else(|error| record::fail(&error))
}
