//! `rocprof-rs recover`: completes a trace whose launcher did not live to do so.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use rocprof_rs::store::ledger::Ledger;
use rocprof_rs::store::salvage::{self, Outcome};

use crate::analysis::output::tell;
use crate::record::summary::quoted;
use crate::trace::{self, shown};

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder that was given to -d
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let mut whole = true;
    for trace in trace::find(&arguments.folder)? {
        let outcome = recover(&trace)?;
        match outcome.finished {
            0 => tell(&format!("{}: no ended process had anything staged", shown(&trace))),
            count => {
                tell(&format!("{}: completed the trace of {}", shown(&trace), processes(count)))
            }
        }
        report(&trace, &outcome, true);
        whole &= outcome.failures.is_empty();
    }
    Ok(ExitCode::from(if whole { 0 } else { 2 }))
}

/// Appends what ended processes left staged, and the kernel names. It can be repeated and killed,
/// and leaves running processes alone.
pub fn recover(trace: &Path) -> Result<Outcome> {
    if !Ledger::path(trace).exists() {
        return Ok(Outcome::default());
    }
    let finish = || {
        let trace = trace.canonicalize()?;
        salvage::finish(&trace, &Ledger::open(&trace)?, None)
    };
    finish().with_context(|| format!("cannot recover {}", shown(trace)))
}

pub fn report(trace: &Path, outcome: &Outcome, mention_running: bool) {
    for failure in &outcome.failures {
        tell(&format!(
            "{failure}. What is missing stays staged; mend that, then run: rocprof-rs recover {}",
            quoted(trace)
        ));
    }
    if mention_running && !outcome.running.is_empty() {
        let pids: Vec<_> = outcome.running.iter().map(u32::to_string).collect();
        tell(&format!(
            "still running and recording: {} ({})",
            processes(pids.len()),
            pids.join(", ")
        ));
    }
}

pub fn processes(count: usize) -> String {
    format!("{count} {}", if count == 1 { "process" } else { "processes" })
}
