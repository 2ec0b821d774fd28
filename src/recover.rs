//! `rocprof-rs recover`: completes a trace whose launcher did not live to do so.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use rocprof_rs::store::ledger::{Ledger, Word};
use rocprof_rs::store::names;
use rocprof_rs::store::salvage::{self, Outcome};
use rocprof_rs::text::printable;

use crate::analysis::output::tell;
use crate::record::summary::quoted;
use crate::trace::{self, Ending, Trace, shown};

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
        whole &= outcome.failures.is_empty() && !report_stranded(&trace, &outcome);
    }
    Ok(ExitCode::from(if whole { 0 } else { 2 }))
}

/// Tells of processes that have no end in the trace and no staging files here; true if there are any.
fn report_stranded(folder: &Path, outcome: &Outcome) -> bool {
    let Ok(trace) = Trace::open(folder) else { return false };
    let stranded = not_ended(&trace).count();
    let is_stranded = stranded > 0 && outcome.running.is_empty() && !is_staged(folder);
    if is_stranded {
        tell(&format!(
            "{}: the staging files of {} are not here. They were removed, or are in /dev/shm of \
             the host {}: run `recover` there, as the user who recorded",
            shown(folder),
            processes(stranded),
            printable(trace.hostname())
        ));
    }
    is_stranded
}

pub fn not_ended(trace: &Trace) -> impl Iterator<Item = u32> {
    let open = trace.processes().iter().filter(|process| process.ending == Ending::Open);
    open.map(|process| process.pid)
}

/// A sentence about the processes that could not join the trace, if there were any.
pub fn unrecorded(trace: &Trace) -> Option<String> {
    let count = Ledger::open(trace.folder()).and_then(|ledger| ledger.get(Word::Unrecorded));
    let count = count.ok().filter(|&count| count > 0)?;
    Some(format!("{} could make no staging file, and lost all events", processes(count as usize)))
}

fn is_staged(folder: &Path) -> bool {
    let staged = || salvage::staged_processes(&folder.canonicalize()?, &Ledger::open(folder)?);
    staged().is_ok_and(|processes| !processes.is_empty())
}

/// Whether [`recover`] could add anything.
pub fn is_needed(trace: &Trace) -> bool {
    let has_names = || names::are_published(&Ledger::open(trace.folder())?);
    is_staged(trace.folder()) || has_names().is_ok_and(|published| !published)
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
