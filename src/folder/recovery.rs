//! Completes a trace from the staging files of its ended processes, and tells what is left.

use std::path::Path;

use anyhow::{Context, Result};
use rocprof_rs::store::ledger::{Ledger, Word};
use rocprof_rs::store::names;
use rocprof_rs::store::salvage::roster::Env;
use rocprof_rs::store::salvage::{self, Outcome};

use crate::trace::{Ending, Trace};
use crate::util::format::counted_as;
use crate::util::output::tell;
use crate::util::path::{quoted, shown};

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
    counted_as(count as u64, "process", "processes")
}
