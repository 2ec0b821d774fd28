//! Removes the traces of other runs from an output folder, or sets them aside.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use rocprof_rs::store::ledger::{Ledger, Lock};
use rocprof_rs::store::salvage;
use rocprof_rs::store::staging::Area;

use super::{Claim, Existing, Taken};
use crate::folder::places::Place;
use crate::folder::run_file::Run;
use crate::folder::session::PATIENCE_MS;
use crate::folder::siblings::Siblings;
use crate::folder::{derived, elsewhere, removal};
use crate::util::output::tell;
use crate::util::path::shown;

impl Claim {
    /// Fails unless another run's trace may go. Returns its staged processes.
    fn check_removal(&self, trace: &Path, ledger: &Ledger) -> Result<Vec<salvage::Staged>> {
        let name = shown(trace);
        ensure!(self.existing == Existing::Overwrite, Taken(name));
        ensure!(
            removal::is_ours(trace),
            "{name} holds a trace that rocprof-rs did not write, which --overwrite does not remove"
        );
        let staged = if ledger.is_started()? {
            salvage::staged_processes(trace, ledger)?
        } else {
            Vec::new()
        };
        let census = salvage::Census::new(ledger);
        let in_use = ledger.has_launcher()
            || staged.iter().any(|process| process.running(&census, true).is_some());
        ensure!(
            !in_use,
            "{name} is still being recorded; wait for that run, or use --append or another -d"
        );
        Ok(staged)
    }

    /// Removes another run's trace if that is allowed. The caller holds [`Lock::Upkeep`].
    pub(super) fn remove(&self, trace: &Path, ledger: &Ledger) -> Result<()> {
        let staged = self.check_removal(trace, ledger)?;
        ensure!(
            !elsewhere::may_be_recorded(trace),
            "another host may be recording into {}; choose another -d",
            shown(trace)
        );
        staged.iter().for_each(salvage::Staged::remove);
        if ledger.is_started()? {
            Area::all(trace, ledger)?.iter().for_each(Area::clear);
        }
        derived::remove(trace, &self.directory)?;
        Ok(removal::remove_ours(trace)?)
    }

    /// Takes the place of [`Self::remove`] where a killed run cannot be told from one that goes on.
    fn set_aside(&self, trace: &Path, ledger: &Ledger) -> Result<()> {
        self.check_removal(trace, ledger)?;
        derived::remove(trace, &self.directory)?;
        let host = elsewhere::host_of(trace).unwrap_or_default();
        let moved = removal::set_aside(trace, ledger, &host, &self.directory);
        if let Some(folder) = moved.with_context(|| format!("cannot move {}", shown(trace)))? {
            tell(&format!(
                "{} was not completed, and the host {host} may still be recording it, so it is kept \
                 in {}; delete that when its job has ended",
                shown(trace),
                shown(&folder)
            ));
        }
        Ok(())
    }

    /// Removes a trace or sets it aside, and then up to `parents` empty folders above it.
    pub(super) fn clear(&self, trace: &Path, ledger: &Ledger, parents: usize) -> Result<()> {
        if elsewhere::may_be_recorded(trace) {
            self.set_aside(trace, ledger)?;
            // Not `remove_empty`: a ledger that is there now is a new trace's.
            let _ = trace.ancestors().skip(1).take(parents).try_for_each(fs::remove_dir);
        } else {
            self.remove(trace, ledger)?;
            removal::remove_empty(trace, parents);
        }
        Ok(())
    }

    /// A trace in our own place takes its ledger along when it is set aside, so that comes first.
    pub(super) fn make_room(&self, own: &Path) -> Result<()> {
        let is_in_the_way = || {
            self.existing == Existing::Overwrite
                && Run::read(own).is_none_or(|run| self.is_other(&run) || self.node.is_some())
                && elsewhere::may_be_recorded(own)
        };
        if is_in_the_way()
            && let Ok(ledger) = Ledger::open(own)
        {
            let _upkeep = ledger.hold(Lock::Upkeep, PATIENCE_MS)?;
            if ledger.is_at(own) && is_in_the_way() {
                self.set_aside(own, &ledger)?;
            }
        }
        Ok(())
    }

    /// Readers take every host and pass under a folder for one capture, so those of other runs count too.
    pub(super) fn clear_other_runs(&self, own: &Path, is_first_pass: bool) -> Result<()> {
        if self.existing == Existing::Append {
            return Ok(());
        }
        let places = Place::all(&self.directory, self.existing == Existing::Overwrite);
        // Without ranks, only its end tells an earlier run of the same name from ours: no node gets
        // past the rendezvous alone. While one node goes on, we may be replacing another.
        let goes_on = |run: Run| run.job == self.id.job && !run.has_ended();
        let is_past = self.is_unranked()
            && is_first_pass
            && !places.iter().filter_map(|place| Run::read(&place.trace)).any(goes_on);
        for place in places.iter().filter(|place| place.trace != own) {
            let trace = &place.trace;
            let is_stale = || {
                let run = Run::read(trace);
                run.as_ref().is_none_or(|run| self.is_other(run) || is_past && run.has_ended())
                    && place.is_of_this_folder(run.as_ref())
            };
            if is_stale() {
                let ledger = match Ledger::open_or_create(trace) {
                    // Another launcher of the job has removed it meanwhile.
                    Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                    opened => {
                        opened.with_context(|| format!("cannot write to {}", shown(trace)))?
                    }
                };
                let _upkeep = ledger.hold(Lock::Upkeep, PATIENCE_MS)?;
                if ledger.is_at(trace) && is_stale() {
                    self.clear(trace, &ledger, place.parents())
                        .inspect_err(|_| removal::remove_unused(trace, &ledger))?;
                } else if !ledger.is_removed()
                    && !ledger.is_started()?
                    && !removal::holds_trace(trace)
                {
                    // Our own ledger is all that kept that launcher from removing the folder.
                    removal::remove_empty(trace, place.parents());
                }
            }
        }
        Ok(())
    }

    /// Whether it falls to this launcher to remove the folders that the job `run` had beside ours.
    pub(super) fn replaces_job(&self, run: &Run) -> bool {
        self.existing == Existing::Overwrite
            && self.has_own_folder
            && self.is_other(run)
            && run.ranks.contains(&0)
    }

    /// That job may have had more ranks or other hosts, whose folders no launcher of ours will claim.
    pub(super) fn clear_rest_of_job(&self, earlier: &Run, siblings: &Siblings) {
        for &level in &siblings.levels {
            let folders = siblings.ring(level).into_iter();
            for trace in folders.flat_map(|folder| siblings.traces_in(folder, level)) {
                let is_left_over = || {
                    let unclaimed = |rank: &u32| {
                        self.job.as_ref().and_then(|job| job.size).is_some_and(|size| *rank >= size)
                    };
                    Run::read(&trace).is_some_and(|run| {
                        run.is_of_same_run_as(earlier)
                            && run.was_recorded_at(&trace, level)
                            && (run.job != self.id.job || run.ranks.iter().all(unclaimed))
                    })
                };
                let remove = || {
                    let ledger = Ledger::open(&trace)?;
                    let _upkeep = ledger.hold(Lock::Upkeep, PATIENCE_MS)?;
                    if ledger.is_at(&trace) && is_left_over() {
                        let owner = trace.ancestors().nth(earlier.depth + 1).unwrap_or(&trace);
                        Self { directory: owner.into(), ..self.clone() }.clear(
                            &trace,
                            &ledger,
                            level - 1,
                        )?;
                    }
                    anyhow::Ok(())
                };
                if is_left_over()
                    && let Err(error) = remove()
                {
                    tell(&format!("an earlier job's trace stays: {error:#}"));
                }
            }
        }
    }
}
