//! One launcher's hold on a trace, and how it ends.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use rocprof_rs::store::ledger::{Ledger, Lock, Word};
use rocprof_rs::store::salvage::{self, Outcome};
use rocprof_rs::store::staging::{self, Area};
use rocprof_rs::sys::fs::LockMode;

use super::membership::Membership;
use super::removal;
use super::run_file::Run;
use super::siblings::Siblings;
use crate::util::path::shown;

/// A launcher waits this long for another that is starting or finishing the same trace.
pub const PATIENCE_MS: u64 = 120_000;
/// The launchers of one host's ranks start within this time of each other.
const LATEST_RANK: Duration = Duration::from_secs(5);

/// A trace that this launcher is recording into.
pub struct Session {
    /// Absolute, since the program may change its folder.
    pub trace: PathBuf,
    /// As the user would write it.
    pub shown: PathBuf,
    pub ledger: Ledger,
    /// Whether this launcher came first in its run, and so keeps the schedule.
    pub leads: bool,
    /// Whether it made the trace.
    pub(super) created: bool,
    pub(super) local_size: usize,
    pub(super) opened: Instant,
    /// Its entry in [`Run::outputs`].
    pub(super) output: Option<String>,
    /// If the job has further traces, in folders beside this one's.
    pub(super) spread: Option<(Membership, Siblings)>,
}

pub struct Ended {
    pub outcome: Outcome,
    /// This launcher is the last of its host.
    pub is_last: bool,
    /// No rank that shares this launcher's derived files still runs.
    pub writes_files: bool,
}

impl Session {
    /// Completes what can be completed.
    pub fn finish(&self) -> Result<Ended> {
        let name = shown(&self.shown);
        if self.ledger.is_removed() {
            staging::remove_orphaned(&self.trace, &Area::all(&self.trace, &self.ledger)?);
            bail!("{name} was removed during the run, so the trace is lost");
        }
        ensure!(
            self.ledger.is_at(&self.trace),
            "{name} was moved during the run, and recording stopped; run `rocprof-rs recover` on its new place"
        );
        let spread = self.spread.as_ref().map(|(membership, siblings)| {
            let mut membership = membership.clone();
            membership.meet_neighbours(&self.trace, siblings);
            membership
        });
        let spread = spread.filter(|membership| !membership.neighbours.is_empty());
        let _upkeep = self.ledger.hold(Lock::Upkeep, PATIENCE_MS)?;
        // First, so that a process which ends from now on knows that it is on its own.
        self.ledger.try_lock(Lock::Launchers, LockMode::Released);
        let all_came = Run::read(&self.trace).is_none_or(|run| run.ranks.len() >= self.local_size);
        // Ranks that are started without rocprof-rs never come.
        let is_last =
            (all_came || self.opened.elapsed() > LATEST_RANK) && !self.ledger.has_launcher();
        let mut outcome = salvage::finish_locked(&self.trace, &self.ledger, None)?;
        outcome.failures.extend(spread.and_then(|membership| membership.record(&self.trace).err()));
        let writes_files = self.leave_run().unwrap_or(true) || is_last;
        Ok(Ended { outcome, is_last, writes_files })
    }

    /// Whether this launcher was the last of its writers. The caller holds [`Lock::Upkeep`].
    fn leave_run(&self) -> Option<bool> {
        let mut run = Run::read(&self.trace)?;
        run.ended += 1;
        let writers = self.output.as_ref().and_then(|output| run.outputs.get_mut(output));
        let was_last = writers.map(|writers| {
            writers.running = writers.running.saturating_sub(1);
            writers.running == 0
        });
        run.write(&self.trace).ok().and(was_last)
    }

    /// Takes back a trace that nothing has recorded into, so that the next attempt is not refused.
    pub fn abandon(&self) {
        let unused =
            !self.ledger.has_launcher() && self.ledger.get(Word::Processes).unwrap_or(0) == 0;
        if self.created && unused && removal::remove_ours(&self.trace).is_ok() {
            removal::remove_empty(&self.trace, 1);
        } else {
            removal::remove_unused(&self.trace, &self.ledger);
        }
    }
}
