//! The launcher's side of hardware counters: plans the runs, checks them with the SDK, and runs them.

pub mod args;
mod list;
pub mod passes;
pub mod plan;
pub mod probe;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use crate::cli::Cli;
use crate::util::output;

/// Does what a command line without a subcommand asks for. `arguments` are those that `cli` was
/// parsed from, which an input file adds to.
pub fn run(cli: &Cli, arguments: &[OsString]) -> Result<ExitCode> {
    if cli.counters.lists() {
        ensure!(
            cli.record.command.is_empty(),
            "listing the counters runs no program: leave it out"
        );
        list::run(cli)?;
        return Ok(ExitCode::SUCCESS);
    }
    let runs = plan::runs(cli, arguments)?;
    if cli.counters.dry_run {
        output::write(None, |out| output::json(out, &plan::describe(&runs)))?;
        return Ok(ExitCode::SUCCESS);
    }
    passes::run(runs)
}
