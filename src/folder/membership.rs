//! What a trace says of the other traces of its run: those of further passes, hosts and ranks.
//!
//! A job's variables give its size, but not which ranks were started under rocprof-rs. So each
//! folder also names the ranks of its two neighbours in the order of names. That closes a ring,
//! from which no folder can go unnoticed, at a cost that does not grow with the job.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rocprof_rs::job::RankSet;
use rocprof_rs::store::ledger::{Ledger, Lock};
use rocprof_rs::store::salvage::roster::Env;

use super::run_file::Run;

const PREFIX: &str = "run_";

/// One trace's part in one run. It is an entry of the metadata's `env` block.
#[derive(Clone, Default)]
pub struct Membership {
    /// The same in all traces of the run.
    pub key: String,
    /// How many folders lie between the output folder and `CTF_trace`.
    pub depth: usize,
    /// The passes that have the same output folder; empty if the run has no passes.
    pub passes: RankSet,
    /// The ranks whose launchers have used this trace.
    pub ranks: RankSet,
    /// The ranks that were to be traced, as far as a launcher can tell.
    pub wanted: RankSet,
    /// How many launchers this trace has, if all ranks have one.
    pub launchers: usize,
    /// Ranks that were seen to have their traces in other folders.
    pub neighbours: RankSet,
}

impl Membership {
    pub fn key_of(job: &str) -> String {
        use std::hash::BuildHasher;
        format!("{PREFIX}{:016x}", rustc_hash::FxBuildHasher.hash_one(job))
    }

    /// Several after `--append`, and none for a run of one rank and one pass.
    pub fn all(env: &Env) -> impl Iterator<Item = Self> {
        env.keys().filter(|key| key.starts_with(PREFIX)).filter_map(|key| Self::read(env, key))
    }

    fn read(env: &Env, key: &str) -> Option<Self> {
        let words = env.get(key)?.split(' ').filter_map(|word| word.split_once('='));
        let get = |name| words.clone().find(|word| word.0 == name).map_or("", |word| word.1);
        let set = |name| get(name).parse().unwrap_or_default();
        Some(Self {
            key: key.to_owned(),
            depth: get("depth").parse().ok()?,
            passes: set("passes"),
            ranks: set("ranks"),
            wanted: set("wanted"),
            launchers: get("launchers").parse().unwrap_or(0),
            neighbours: set("neighbours"),
        })
    }

    fn of(trace: &Path, key: &str) -> Option<Self> {
        Self::read(&Env::read(trace).ok()?, key)
    }

    /// Adds to what the trace says of this run. The caller holds [`Lock::Upkeep`].
    pub fn record(&self, trace: &Path) -> io::Result<()> {
        Env::amend(trace, |env| {
            let Self { key, depth, passes, wanted, launchers, .. } = self;
            let known = Self::read(env, key).unwrap_or_default();
            let ranks = known.ranks.union(&self.ranks);
            let neighbours = known.neighbours.union(&self.neighbours);
            let text = format!(
                "depth={depth} passes={passes:#} ranks={ranks:#} wanted={wanted:#} \
                 launchers={launchers} neighbours={neighbours:#}"
            );
            env.set_text(key, &text);
        })
    }

    /// How far above `CTF_trace` the folders of the job's hosts or ranks meet.
    pub fn job_level(&self) -> usize {
        2 + usize::from(!self.passes.is_empty())
    }

    /// Learns the ranks of the neighbours of `trace`. One that has ended will not look again, and
    /// is told of ours. The caller holds no lock.
    pub(super) fn meet_neighbours(&mut self, trace: &Path) {
        const PATIENCE_MS: u64 = 2000;
        for (other, mut theirs) in self.find_neighbours(trace) {
            self.neighbours = self.neighbours.union(&theirs.ranks);
            let ours = Self::of(trace, &self.key).unwrap_or_default().ranks;
            let knows_us = ours.without(&theirs.neighbours) != ours;
            if !knows_us && Run::read(&other).is_some_and(|run| run.has_ended()) {
                theirs.neighbours = ours;
                // Failing only means that this folder would not be missed.
                let _ = Ledger::open(&other).and_then(|ledger| {
                    let _upkeep = ledger.hold(Lock::Upkeep, PATIENCE_MS)?;
                    theirs.record(&other)
                });
            }
        }
    }

    fn find_neighbours(&self, trace: &Path) -> Vec<(PathBuf, Self)> {
        /// The folders of a job may lie among many others.
        const MOST_TRIED: usize = 64;
        let Some(own) = trace.ancestors().nth(self.job_level() - 1) else { return Vec::new() };
        let (Some(common), Some(name), Ok(inside)) =
            (own.parent(), own.file_name(), trace.strip_prefix(own))
        else {
            return Vec::new();
        };
        let entries = fs::read_dir(common).into_iter().flatten().flatten();
        let mut before = BTreeSet::from_iter(entries.map(|entry| entry.file_name()));
        before.remove(name);
        let after = before.split_off(name);
        let member = |name: &OsString| {
            let other = common.join(name).join(inside);
            Self::of(&other, &self.key).map(|theirs| (other, theirs))
        };
        let ring = after.iter().chain(&before);
        let next = ring.clone().take(MOST_TRIED).find_map(member);
        next.into_iter().chain(ring.rev().take(MOST_TRIED).find_map(member)).collect()
    }
}
