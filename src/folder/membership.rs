//! What a trace says of the other traces of its run: those of further passes, hosts and ranks.
//!
//! A job's variables give its size, but not which ranks were started under rocprof-rs. So each
//! folder also names the ranks of its two neighbours in the order of names. That closes a ring,
//! from which no folder can go unnoticed, at a cost that does not grow with the job.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use rocprof_rs::job::RankSet;
use rocprof_rs::store::ledger::{Ledger, Lock};
use rocprof_rs::store::salvage::roster::Env;

use super::run_file::Run;
use super::siblings::Siblings;

const PREFIX: &str = "run_";
const NEIGHBOURS: &str = "neighbours_";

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
    /// If the launchers are around torchrun, the nodes that its job has at least; otherwise 0. A
    /// rank then stands for a node, and is a random number if `wanted` is empty.
    pub nodes: u32,
    /// Ranks that were seen to have their traces in other folders, by the level of those.
    pub neighbours: BTreeMap<usize, RankSet>,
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
        let at_level = |(name, ranks): (&str, &str)| {
            Some((name.strip_prefix(NEIGHBOURS)?.parse().ok()?, ranks.parse().ok()?))
        };
        Some(Self {
            key: key.to_owned(),
            depth: get("depth").parse().ok()?,
            passes: set("passes"),
            ranks: set("ranks"),
            wanted: set("wanted"),
            launchers: get("launchers").parse().unwrap_or(0),
            nodes: get("nodes").parse().unwrap_or(0),
            neighbours: words.clone().filter_map(at_level).collect(),
        })
    }

    fn of(trace: &Path, key: &str) -> Option<Self> {
        Self::read(&Env::read(trace).ok()?, key)
    }

    /// Adds to what the trace says of this run. The caller holds [`Lock::Upkeep`].
    pub fn record(&self, trace: &Path) -> io::Result<()> {
        Env::amend(trace, |env| {
            let Self { key, depth, passes, wanted, launchers, nodes, .. } = self;
            let mut known = Self::read(env, key).unwrap_or_default();
            let ranks = known.ranks.union(&self.ranks);
            self.neighbours.iter().for_each(|(&level, ranks)| known.meet(level, ranks));
            let mut text = format!(
                "depth={depth} passes={passes:#} ranks={ranks:#} wanted={wanted:#} launchers={launchers}"
            );
            text.extend((*nodes > 0).then(|| format!(" nodes={nodes}")));
            text.extend(
                known.neighbours.iter().map(|(at, ranks)| format!(" {NEIGHBOURS}{at}={ranks:#}")),
            );
            env.set_text(key, &text);
        })
    }

    fn meet(&mut self, level: usize, ranks: &RankSet) {
        let known = self.neighbours.entry(level).or_default();
        *known = known.union(ranks);
    }

    /// The level of the output folder, or of a host's folder in it.
    pub(super) fn usual_level(&self) -> usize {
        2 + usize::from(!self.passes.is_empty())
    }

    /// Learns the ranks of the neighbours of `trace`. One that has ended will not look again, and
    /// is told of ours. The caller holds no lock.
    pub(super) fn meet_neighbours(&mut self, trace: &Path, siblings: &Siblings) {
        const PATIENCE_MS: u64 = 2000;
        let ours = Self::of(trace, &self.key).unwrap_or_default().ranks;
        if self.wanted.without(&ours).is_empty() && !self.wanted.is_empty() {
            return;
        }
        for &level in &siblings.levels {
            for (other, mut theirs) in self.find_neighbours(siblings, level) {
                self.meet(level, &theirs.ranks);
                let knows_us =
                    theirs.neighbours.get(&level).is_some_and(|seen| ours.without(seen) != ours);
                if !knows_us && Run::read(&other).is_some_and(|run| run.has_ended()) {
                    theirs.meet(level, &ours);
                    // Failing only means that this folder would not be missed.
                    let _ = Ledger::open(&other).and_then(|ledger| {
                        let _upkeep = ledger.hold(Lock::Upkeep, PATIENCE_MS)?;
                        theirs.record(&other)
                    });
                }
            }
        }
    }

    fn find_neighbours(&self, siblings: &Siblings, level: usize) -> Vec<(PathBuf, Self)> {
        /// The folders of a job may lie among many others.
        const MOST_TRIED: usize = 64;
        let member = |folder: &PathBuf| {
            let mut traces = siblings.traces_in(folder.clone(), level).into_iter().take(MOST_TRIED);
            traces.find_map(|other| Self::of(&other, &self.key).map(|theirs| (other, theirs)))
        };
        let ring = siblings.ring(level);
        let next = ring.iter().take(MOST_TRIED).find_map(member);
        next.into_iter().chain(ring.iter().rev().take(MOST_TRIED).find_map(member)).collect()
    }
}
