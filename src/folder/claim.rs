//! The output folder: whose trace is in it, and starting, joining, replacing or extending that trace.

mod clearing;

use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once, OnceLock};
use std::time::Instant;
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use rocprof_rs::format::{METADATA, TRACE_FOLDER, tsdl};
use rocprof_rs::job::{Job, RankSet};
use rocprof_rs::store::ledger::{Ledger, Lock, Word};
use rocprof_rs::store::pids;
use rocprof_rs::store::salvage::BALLAST;
use rocprof_rs::store::salvage::roster::Env;
use rocprof_rs::store::staging::Area;
use rocprof_rs::sys::{self, fs::LockMode};

use super::file_system::suits_staging;
use super::locks::{self, SoleUse};
use super::membership::Membership;
use super::run_file::{Run, boot_id, ledger_inode};
pub use super::run_id::RunId;
use super::run_id::random;
use super::session::{PATIENCE_MS, Session};
use super::siblings::Siblings;
use super::tables::{self, Counters};
use super::torchrun::Node;
use super::{derived, removal};
use crate::util::output::tell;
use crate::util::path::shown;

/// What is to be done about another run's trace.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Existing {
    #[default]
    Refuse,
    Overwrite,
    Append,
    /// Record into the first free `run_N` inside the folder: old scripts run many times in one place.
    StepAside,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{0} holds the trace of another run; use --overwrite to replace it, --append to add to it, or another -d"
)]
struct Taken(String);

/// Where a trace is to go.
#[derive(Clone, Default)]
pub struct Destination {
    pub directory: PathBuf,
    /// The same for all launchers of the job, such as `out/%rank%`.
    pub pattern: PathBuf,
    /// No other launcher of the job has this folder.
    pub per_process: bool,
    /// No launcher on another host has.
    pub per_host: bool,
    pub existing: Existing,
    pub max_size: Option<u64>,
    /// Names the files that are derived from the trace, if there are any.
    pub derived_files: Option<String>,
    /// If the program is torchrun, on one of several nodes.
    pub node: Option<Node>,
}

/// One of the passes of a run.
pub struct Pass {
    /// Such as `pass_1`.
    pub folder: String,
    /// The numbers of all passes that have the same output folder.
    pub all: RankSet,
    /// Whether it is the first of those.
    pub is_first: bool,
}

/// One use of an output folder.
#[derive(Clone)]
pub struct Claim {
    directory: PathBuf,
    pattern: PathBuf,
    stepped_aside: bool,
    id: RunId,
    /// As far as this folder is concerned.
    job: Option<Job>,
    /// With this, the ranks of `job` are torchrun's nodes.
    node: Option<Node>,
    /// Held in place of the locks, where the folder has none.
    sole_use: Arc<OnceLock<SoleUse>>,
    /// Whether a placeholder gives other launchers of the job other folders.
    has_own_folder: bool,
    /// Whether the job has more traces than one.
    is_spread: bool,
    wanted_ranks: RankSet,
    existing: Existing,
    max_size: Option<u64>,
    derived_files: Option<String>,
    simulated: bool,
    paused: bool,
}

impl Claim {
    pub fn new(destination: &Destination, id: &RunId, simulated: bool, paused: bool) -> Self {
        let Destination {
            directory,
            pattern,
            per_process,
            per_host,
            existing,
            max_size,
            derived_files,
            node,
        } = destination.clone();
        let id = node.as_ref().map_or_else(|| id.clone(), |node| id.in_job(&node.job));
        let of_nodes = |node: &Node| Job {
            id: node.job.clone(),
            // A node without a rank still needs a number, by which its neighbours can miss it.
            rank: node.rank.unwrap_or(id.launcher as u32),
            size: node.rank.and(Some(node.count)),
            local_size: Some(1),
            several_hosts: true,
        };
        let job = node.as_ref().map(of_nodes).or_else(Job::of_this_process);
        let last_rank = job.as_ref().and_then(|job| job.size?.checked_sub(1));
        Self {
            directory,
            pattern,
            stepped_aside: false,
            id,
            node,
            sole_use: Arc::default(),
            has_own_folder: per_host,
            is_spread: job.as_ref().is_some_and(|job| job.several_hosts || per_process),
            wanted_ranks: RankSet::new(last_rank.map(|last| 0..=last)),
            job: job.map(|job| Job {
                local_size: if per_process { Some(1) } else { job.local_size },
                several_hosts: job.several_hosts && !per_host,
                ..job
            }),
            existing,
            max_size,
            derived_files,
            simulated,
            paused,
        }
    }

    /// If only `chosen` ranks are traced, the trace is not to miss the others.
    pub fn of_ranks(mut self, chosen: Option<&RankSet>) -> Self {
        // Around torchrun, those are the ranks of its workers.
        if let Some(chosen) = chosen.filter(|_| self.node.is_none()) {
            self.wanted_ranks = self.wanted_ranks.without(&self.wanted_ranks.without(chosen));
        }
        self
    }

    fn rank(&self) -> u32 {
        self.job.as_ref().map_or(0, |job| job.rank)
    }

    /// Opens the trace of this host, in the sub-folder of `pass` if there is one.
    pub fn open(&self, pass: Option<&Pass>, counters: &[Counters]) -> Result<Session> {
        let (mut claim, mut number) = (self.clone(), 1);
        loop {
            match claim.open_here(pass, counters) {
                Err(error) if self.existing == Existing::StepAside && error.is::<Taken>() => {
                    number += 1
                }
                result => return result,
            }
            claim.directory = self.directory.join(format!("run_{number}"));
            claim.stepped_aside = true;
        }
    }

    fn open_here(&self, pass: Option<&Pass>, counters: &[Counters]) -> Result<Session> {
        let host = String::from_utf8_lossy(&sys::host_name()).replace('/', "_");
        let host = self.job.as_ref().filter(|job| job.several_hosts).map(|_| host.as_str());
        let parts: Vec<_> = host.into_iter().chain(pass.map(|pass| &*pass.folder)).collect();
        let path = self.directory.join(parts.iter().collect::<PathBuf>()).join(TRACE_FOLDER);
        let trace = std::path::absolute(&path)?;
        let is_first_pass = pass.is_none_or(|pass| pass.is_first);
        self.clear_other_runs(&path, is_first_pass)?;
        self.make_room(&path)?;
        let cannot_write = || format!("cannot write to {}", shown(&self.directory));
        // Another host that clears an earlier run may remove the empty folder under us.
        let attempt = || lock_new_or_old(&trace);
        let ledger =
            attempt().or_else(|_| attempt()).or_else(|_| attempt()).with_context(cannot_write)?;
        let sole_use = self.do_without_locks(&path)?;
        let local_size = self.job.as_ref().and_then(|job| job.local_size).unwrap_or(1) as usize;
        let output = self.derived_files.clone().filter(|_| self.job.is_some());
        let membership = Membership {
            key: Membership::key_of(&self.id.job),
            depth: parts.len(),
            passes: pass.map(|pass| pass.all.clone()).unwrap_or_default(),
            ranks: RankSet::from_iter([self.rank()]),
            wanted: self.wanted_ranks.clone(),
            launchers: local_size,
            nodes: self.node.as_ref().map_or(0, |node| node.count),
            neighbours: Default::default(),
        };
        let level = self.is_spread.then(|| membership.usual_level());
        let siblings = self.job.as_ref().map(|job| Siblings::of(&trace, job.rank, level));
        let earlier = Run::read(&trace).filter(|run| self.replaces_job(run));
        let mut session = Session {
            trace,
            shown: path,
            ledger,
            leads: true,
            created: false,
            local_size,
            opened: Instant::now(),
            output,
            spread: siblings.map(|siblings| (membership.clone(), siblings)),
        };
        let entered = self.enter(&mut session, &membership, counters);
        if entered.is_err() {
            session.abandon();
        }
        session.ledger.try_lock(Lock::Upkeep, LockMode::Released);
        entered.map_err(|error| {
            if error.is::<io::Error>() { error.context(cannot_write()) } else { error }
        })?;
        if let Some(sole_use) = sole_use {
            self.sole_use.get_or_init(|| sole_use);
            self.warn_of_missing_locks();
        }
        if let (Some(earlier), Some((_, siblings))) = (earlier, &session.spread) {
            self.clear_rest_of_job(&earlier, siblings);
        }
        Ok(session)
    }

    /// Without locks, launchers that share a trace would undo each other's changes to it.
    fn do_without_locks(&self, trace: &Path) -> Result<Option<SoleUse>> {
        if !locks::are_missing(trace) {
            return Ok(None);
        }
        match SoleUse::take(trace)? {
            None if self.existing == Existing::StepAside && self.job.is_none() => {
                bail!(Taken(shown(trace)))
            }
            None => bail!(
                "another rocprof-rs is recording into {}, which cannot be shared because its file \
                 system has no locks; {}, or give each rank its own folder, as in -d out/%rank%",
                shown(trace),
                locks::REMEDY
            ),
            taken => Ok(taken),
        }
    }

    /// Once, however many passes and traces the job has.
    fn warn_of_missing_locks(&self) {
        static SAID: Once = Once::new();
        if !self.is_spread || self.rank() == 0 || self.is_unranked() {
            SAID.call_once(|| {
                tell(&format!(
                    "the file system of {} has no locks, so processes that record at the same time \
                     may get the same ids or lose events; {}",
                    shown(&self.directory),
                    locks::REMEDY
                ))
            });
        }
    }

    /// The caller holds [`Lock::Upkeep`].
    fn enter(
        &self,
        session: &mut Session,
        membership: &Membership,
        counters: &[Counters],
    ) -> Result<()> {
        let Session { trace, ledger, .. } = &*session;
        let rank = self.rank();
        let earlier = Run::read(trace).filter(|_| trace.join(METADATA).exists());
        let mut run = Run {
            version: 1,
            id: self.id.on_host.clone(),
            job: self.id.job.clone(),
            boot: boot_id(),
            depth: membership.depth,
            stepped_aside: self.stepped_aside,
            place: trace.as_os_str().into(),
            pattern: std::path::absolute(&self.pattern).ok().map(Into::into),
            ledger_inode: ledger_inode(trace),
            is_unshared: self.job.as_ref().is_some_and(|job| job.local_size == Some(1)),
            counters: counters.to_vec(),
            ..Run::default()
        };
        // The next torchrun often has the same id, but the nodes of one job all run at once.
        let may_join = self.node.is_none() || ledger.has_launcher();
        match earlier {
            Some(same) if may_join && same.id == run.id && !same.ranks.contains(&rank) => {
                (run, session.leads) = (same, false)
            }
            None if !removal::holds_trace(trace) => {
                if self.existing == Existing::Overwrite {
                    derived::remove(trace, &self.directory)?;
                    removal::remove_code_objects(trace)?;
                }
                session.created = true
            }
            earlier if self.existing == Existing::Append => self.extend(session, earlier, &run)?,
            _ => {
                self.remove(&session.shown, ledger)?;
                session.created = true;
            }
        }
        let Session { trace, ledger, .. } = &*session;
        if session.created {
            self.create(trace, ledger, counters)?;
        }
        if self.simulated {
            tables::mark_simulated(trace)?;
        }
        if self.job.is_some() || !membership.passes.is_empty() {
            membership.record(trace)?;
        }
        if session.leads {
            self.configure(trace, ledger)?;
        }
        run.ranks.push(rank);
        run.launchers.push(self.id.launcher);
        if let Some(output) = &session.output {
            let writers = run.outputs.entry(output.clone()).or_default();
            writers.ranks.push(rank);
            writers.running += 1;
        }
        run.write(trace)?;
        ledger.try_lock(Lock::Launchers, LockMode::Shared);
        Ok(())
    }

    fn create(&self, trace: &Path, ledger: &Ledger, counters: &[Counters]) -> io::Result<()> {
        // `rm -r out/*` leaves these behind.
        Area::beside(trace).clear();
        removal::remove_file(&pids::path(trace))?;
        ledger.reset()?;
        ledger.set(Word::Nonce, random())?;
        ledger.set(Word::PreferMemory, (!suits_staging(trace)).into())?;
        tables::write(trace, ledger, &tables::metadata(self.simulated), counters)
    }

    fn configure(&self, trace: &Path, ledger: &Ledger) -> Result<()> {
        /// Enough for the streams of one process to start.
        const LEAST_ROOM: u64 = 192 << 10;
        let size = size_of_trace(trace);
        if let Some(limit) = self.max_size {
            let least = (size + LEAST_ROOM).div_ceil(1024);
            ensure!(
                limit >= size + LEAST_ROOM,
                "--max-size leaves no room for events; it must be at least {least}K"
            );
        }
        ledger.set(Word::Bytes, size)?;
        ledger.set(Word::MaxBytes, self.max_size.unwrap_or(0))?;
        ledger.set(Word::Paused, self.paused.into())?;
        if self.paused {
            Env::amend(trace, |env| env.set_number(tables::STARTED_PAUSED, 1))?;
        }
        // Without it the trace is still good, unless the disk fills up.
        let ballast = sys::fs::options().create(true).mode(0o600).open(trace.join(BALLAST));
        let _ = ballast.and_then(|file| {
            sys::fs::reserve(&file, 0, 2 * fs::metadata(trace.join(METADATA))?.len())
        });
        Ok(())
    }

    fn extend(&self, session: &Session, earlier: Option<Run>, run: &Run) -> Result<()> {
        let refusal = |reason| {
            anyhow::anyhow!(
                "cannot append to {}: {reason}; choose another folder",
                shown(&session.shown)
            )
        };
        let earlier = earlier.filter(|_| session.ledger.is_started().unwrap_or(false));
        let earlier = earlier.ok_or_else(|| refusal("rocprof-rs did not record it there"))?;
        let metadata = fs::read_to_string(session.trace.join(METADATA))?;
        if tsdl::layout(&metadata) != tsdl::layout(&tables::metadata(false)) {
            return Err(refusal("another version of rocprof-rs wrote it"));
        } else if earlier.boot != run.boot {
            return Err(refusal(
                "it comes from another host or an earlier boot, whose clock differs",
            ));
        } else if earlier.counters != run.counters {
            return Err(refusal("it has other counters"));
        }
        Ok(())
    }

    fn is_unranked(&self) -> bool {
        self.node.as_ref().is_some_and(|node| node.rank.is_none())
    }

    /// Not every job has a name of its own, but each has only one launcher for a rank.
    fn is_other(&self, run: &Run) -> bool {
        let has_our_rank = run.ranks.contains(&self.rank());
        run.job != self.id.job || has_our_rank && !run.launchers.contains(&self.id.launcher)
    }
}

/// Opens the ledger with [`Lock::Upkeep`] held.
fn lock_new_or_old(trace: &Path) -> io::Result<Ledger> {
    fs::create_dir_all(trace)?;
    let ledger = Ledger::open_or_create(trace)?;
    std::mem::forget(ledger.hold(Lock::Upkeep, PATIENCE_MS)?);
    if ledger.is_at(trace) { Ok(ledger) } else { Err(io::ErrorKind::NotFound.into()) }
}

pub fn size_of_trace(trace: &Path) -> u64 {
    let entries = fs::read_dir(trace).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.metadata().ok()).map(|found| found.len()).sum()
}
