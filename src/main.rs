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

use clap::{CommandFactory, FromArgMatches};

use self::cli::{Cli, Command};

fn main() -> ExitCode {
    if record::witness::serve_if_asked() {
        return ExitCode::SUCCESS;
    }
    let definition = Cli::command();
    let arguments = match compat::normalize(&definition, &Vec::from_iter(std::env::args_os())) {
        Ok(arguments) => arguments,
        Err(error) => return commands::fail(&error),
    };
    let matches = definition.get_matches_from(arguments);
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let result = match cli.command {
        None => commands::record::run(&cli.record, &matches),
        Some(Command::Monitor(arguments)) => commands::monitor::run(arguments),
        Some(Command::CountersWatch(arguments)) => commands::monitor::watch(&arguments),
        Some(Command::CountersProbe) => record::sdk_probe::serve(),
        Some(Command::LookUpLines) => folder::lines::worker::serve(),
        Some(Command::TopologyProbe) => record::topology::serve(),
        Some(Command::Links(arguments)) => commands::links::run(&arguments),
        Some(Command::Analysis(command)) => Ok(command.run()),
        Some(Command::Recover(arguments)) => commands::recover::run(&arguments),
        Some(Command::Doctor(arguments)) => commands::doctor::run(&arguments),
        Some(Command::DoctorProbe(arguments)) => commands::doctor::probe::run(&arguments),
        Some(Command::Ctl(arguments)) => commands::ctl::run(&arguments),
        Some(Command::Document(document)) => document.run(Cli::command()),
    };
    result.unwrap_or_else(|error| commands::fail(&error))
}
