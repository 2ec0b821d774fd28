//! Completes a trace from the staging files of its ended processes, and tells what is left.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use rocprof_rs::store::ledger::{Ledger, Lock, Word};
use rocprof_rs::store::names;
use rocprof_rs::store::salvage::roster::Env;
use rocprof_rs::store::salvage::{self, Outcome};
use rocprof_rs::store::staging::Area;

use super::run_file::Run;
use super::{elsewhere, locks};
use crate::trace::{Ending, Trace};
use crate::util::format::counted_as;
use crate::util::output::tell;
use crate::util::path::{quoted, shown};

const PATIENCE_MS: u64 = 60_000;

pub fn not_ended(trace: &Trace) -> impl Iterator<Item = u32> {
    let open = trace.processes().iter().filter(|process| process.ending == Ending::Open);
    open.map(|process| process.pid)
}

/// A sentence for each reason why processes could not join the trace.
pub fn unrecorded(trace: &Trace) -> Vec<String> {
    let counted = Ledger::open(trace.folder())
        .and_then(|ledger| Ok([ledger.get(Word::Unrecorded)?, ledger.get(Word::OtherUsers)?]));
    // A copy can lack the ledger.
    let counts = counted.or_else(|_| Env::read(trace.folder()).map(|env| env.unrecorded()));
    let fates = [
        "could make no staging file, and lost all events",
        "ran as another user, who cannot write to the trace, and lost all events; start rocprof-rs as that user",
    ];
    let found = counts.unwrap_or_default().into_iter().zip(fates).filter(|&(count, _)| count > 0);
    found.map(|(count, fate)| format!("{} {fate}", processes(count as usize))).collect()
}

pub fn is_staged(folder: &Path) -> bool {
    let staged = || salvage::staged_processes(&folder.canonicalize()?, &Ledger::open(folder)?);
    staged().is_ok_and(|processes| !processes.is_empty())
}

/// Whether [`recover`] could add anything.
pub fn is_needed(trace: &Trace) -> bool {
    let has_names = || names::are_published(&Ledger::open(trace.folder())?);
    (is_staged(trace.folder()) || has_names().is_ok_and(|published| !published))
        && !elsewhere::may_be_recorded(trace.folder())
}

/// Appends what ended processes left staged, and the kernel names. It can be repeated and killed,
/// and leaves running processes alone, as well as a trace that another host may be recording.
pub fn recover(trace: &Path) -> Result<Outcome> {
    if elsewhere::may_be_recorded(trace) { Ok(Outcome::default()) } else { recover_ended(trace) }
}

/// The same, for a caller who knows that no other host records into the trace any more.
pub fn recover_ended(trace: &Path) -> Result<Outcome> {
    if !Ledger::path(trace).exists() {
        return Ok(Outcome::default());
    }
    let finish = || {
        let trace = trace.canonicalize()?;
        let ledger = Ledger::open(&trace)?;
        let _upkeep = ledger.hold(Lock::Upkeep, PATIENCE_MS)?;
        let is_elsewhere = elsewhere::is_elsewhere(&trace);
        let outcome = if is_elsewhere && is_partly_staged(&trace) {
            // Salvage would delete these files as leftovers, and their host still needs them.
            names::publish(&trace, &ledger).map(|()| Outcome::default())?
        } else {
            salvage::finish_locked(&trace, &ledger, None)?
        };
        if !ledger.has_launcher() && (is_elsewhere || !locks::are_missing(&trace)) {
            note_end_of_launchers(&trace);
        }
        io::Result::Ok(outcome)
    };
    finish().with_context(|| format!("cannot recover {}", shown(trace)))
}

/// Whether a process has staging files beside the trace, but its status file in some host's memory.
pub fn is_partly_staged(trace: &Path) -> bool {
    let files = Area::beside(trace).files().unwrap_or_default();
    let with_status =
        BTreeSet::from_iter(files.iter().filter(|it| it.1 == "status").map(|it| it.0));
    let prefers_memory = || Ledger::open(trace)?.get(Word::PreferMemory);
    files.iter().any(|(process, ..)| !with_status.contains(process))
        && prefers_memory().is_ok_and(|word| word != 0)
}

/// Other hosts cannot see for themselves that the launchers were killed.
fn note_end_of_launchers(trace: &Path) {
    if let Some(run) = Run::read(trace).filter(|run| !run.has_ended()) {
        // Failing only leaves those hosts cautious.
        let _ = Run { ended: run.ranks.len(), ..run }.write(trace);
    }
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
    counted_as(count as u64, "process", "processes")
}
