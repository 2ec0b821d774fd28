//! What can be seen of a trace's processes right now, without changing anything.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use rocprof_rs::store::ledger::Ledger;
use rocprof_rs::store::salvage::snapshot::Tail;
use rocprof_rs::store::salvage::{Census, staged_processes};
use rocprof_rs::sys;

use super::elsewhere::is_of_this_host;
use super::pulse::{self, Beat};

/// A host whose last beat is older than this may be down.
const SILENCE: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct Glimpse {
    /// What the stream files lack.
    pub tails: Vec<Rc<Tail>>,
    /// By pid, of those that have not been completed.
    pub processes: BTreeMap<u32, Sighting>,
    /// If another host's pulse is all that there is to go by.
    pub beat: Option<Beat>,
    /// Only the user who has recorded may read what is staged.
    pub is_denied: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Sighting {
    /// `None` if there is no telling.
    pub is_running: Option<bool>,
    /// The time on the trace's clock up to which all its events are seen. `None` if its last are not.
    pub seen_until: Option<u64>,
}

impl Glimpse {
    /// `earlier_beat` is the time of one that should have been followed by another since.
    pub fn of(trace: &Path, earlier_beat: Option<u64>) -> Self {
        let mut glimpse = Self { beat: Beat::read(trace), ..Self::default() };
        let staged = glimpse.add_staged(trace, is_of_this_host(trace));
        glimpse.is_denied = staged.is_err_and(|error| error.kind() == ErrorKind::PermissionDenied);
        let Some(beat) = &glimpse.beat else { return glimpse };
        let is_alive = beat.age() < SILENCE && earlier_beat != Some(beat.time);
        let mut is_needed = false;
        for running in &beat.running {
            let sighting = glimpse.processes.entry(running.pid).or_default();
            is_needed |= sighting.is_running.is_none();
            sighting.is_running = sighting.is_running.or(is_alive.then_some(true));
            if sighting.seen_until.is_none()
                && let Some(tails) = pulse::read_tails(trace, running.pid)
            {
                glimpse.tails.extend(tails.into_iter().map(Rc::new));
                sighting.seen_until = Some(running.seen_until).filter(|&time| time > 0);
            }
        }
        glimpse.beat.take_if(|_| !is_needed);
        glimpse
    }

    fn add_staged(&mut self, trace: &Path, is_own_host: bool) -> io::Result<()> {
        let (trace, ledger) = (trace.canonicalize()?, Ledger::open(trace)?);
        let census = Census::new(&ledger);
        // Another host's clock has another origin.
        let now = self.beat.as_ref().filter(|_| !is_own_host).map(|beat| beat.time);
        for process in staged_processes(&trace, &ledger)? {
            let Some(progress) = process.progress() else { continue };
            let (sighting, time) =
                (self.processes.entry(progress.pid).or_default(), sys::boot_time());
            // A lock that is held proves life anywhere, and a free one death only here. After `exec`, a
            // pid has the files of several programs.
            let is_running =
                process.running(&census, false).is_some() || sighting.is_running == Some(true);
            sighting.is_running = (is_running || is_own_host).then_some(is_running);
            if let Ok(tails) = process.tails(&trace, &ledger) {
                self.tails.extend(tails.into_iter().map(Rc::new));
                sighting.seen_until = Some(now.unwrap_or(time));
            }
        }
        Ok(())
    }
}
