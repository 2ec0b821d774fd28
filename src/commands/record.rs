//! `rocprof-rs PROGRAM`: the command line without a subcommand, which records.
//!
//! The parsed [`Options`] become a list of [`runs`], one for each job of an input file and each
//! list of counters. [`resolve`] makes a `Recording` of each, and `crate::record` runs those.

mod counter_list;
mod dry_run;
pub mod options;
mod resolve;
mod runs;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::ArgMatches;

pub use self::options::Options;
use crate::compat::{self, Dialect, Finished};
use crate::record::end_like;
use crate::record::passes::{self, Outcome};
use crate::util::output;

/// Ends as the program did, unless files are missing that the line asked for. `given` is what
/// `options` were parsed from, and tells a typed value from a default.
pub fn run(options: &Options, given: &ArgMatches) -> Result<ExitCode> {
    if options.counters.lists() {
        // rocprofv3 goes on to run a program.
        let goes_on = options.legacy.tool() == Some(Dialect::V3) && !options.command.is_empty();
        ensure!(
            goes_on || options.command.is_empty(),
            "listing the counters runs no program: leave it out"
        );
        counter_list::run(options)?;
        if !goes_on {
            return Ok(ExitCode::SUCCESS);
        }
    }
    let runs = runs::list(options, given)?;
    let lines = Vec::from_iter(runs.iter().map(|run| run.options.command_line()));
    if options.counters.dry_run {
        compat::announce_lacking(&lines);
        output::write(None, |out| output::json(out, &dry_run::describe(&runs)))?;
        return Ok(ExitCode::SUCCESS);
    }
    let (recordings, plans) = resolve::all(&runs)?;
    let passes = passes::fit_to_hardware(&recordings)?;
    compat::announce(&lines);
    let Outcome { status, traces } = passes::run(&passes)?;

    let finished = |(index, trace): (usize, _)| Finished {
        plans: plans[index].clone(),
        trace,
        virtual_gpu: runs[index].virtual_gpu.clone(),
    };
    let complete = compat::write_files(&Vec::from_iter(traces.into_iter().map(finished)));
    Ok(if complete || !status.success() { end_like(status) } else { ExitCode::from(2) })
}
