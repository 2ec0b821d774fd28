//! The file in a trace through which the launchers of one run know of each other.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, io};

use rocprof_rs::store::ledger::Ledger;
use rocprof_rs::sys;
use serde::{Deserialize, Serialize};

use super::tables::Counters;

pub const RUN_FILE: &str = ".run";

/// The latest run that recorded into a trace.
#[derive(Default, Serialize, Deserialize)]
pub struct Run {
    pub version: u32,
    pub id: String,
    /// Like `id`, but the same on all hosts even if the job has no name.
    #[serde(default)]
    pub job: String,
    /// Times count from the boot, so only runs of the same boot can share a trace.
    pub boot: String,
    /// How many folders lie between the output folder and `CTF_trace`.
    pub depth: usize,
    /// Whether it found the output folder taken, and went into a `run_N` there.
    #[serde(default)]
    pub stepped_aside: bool,
    /// The trace's path at the time, which tells it from a copy. Older releases left it out.
    #[serde(default)]
    pub place: OsString,
    /// Its output folder, with the placeholders that differ between launchers. Older releases left it out.
    #[serde(default)]
    pub pattern: Option<OsString>,
    /// Tells the trace from a copy at the same path on another machine. Older releases left it out.
    #[serde(default)]
    pub ledger_inode: Option<u64>,
    /// Those whose launchers have started.
    pub ranks: Vec<u32>,
    /// The random number of each of those launchers.
    #[serde(default)]
    pub launchers: Vec<u64>,
    /// How many of them have ended.
    #[serde(default)]
    pub ended: usize,
    /// Whether no further launcher of the job has this trace.
    #[serde(default)]
    pub is_unshared: bool,
    pub counters: Vec<Counters>,
    /// In a job, the ranks behind each name of derived files.
    #[serde(default)]
    pub outputs: BTreeMap<String, Writers>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Writers {
    pub ranks: Vec<u32>,
    pub running: u32,
}

impl Run {
    pub fn read(trace: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(trace.join(RUN_FILE)).ok()?).ok()
    }

    /// Whether the last `names` of the path are still the same; the folders above may have moved.
    pub fn was_recorded_at(&self, trace: &Path, names: usize) -> bool {
        let then = Path::new(&self.place).iter().rev().take(names);
        then.eq(trace.iter().rev().take(names))
    }

    /// A job's name may repeat, so a folder beside `other`'s can be that of a different run.
    pub fn is_of_same_run_as(&self, other: &Self) -> bool {
        self.job == other.job && self.pattern.is_some() && self.pattern == other.pattern
    }

    pub fn has_ended(&self) -> bool {
        self.ended >= self.ranks.len()
    }

    pub fn write(&self, trace: &Path) -> io::Result<()> {
        sys::fs::replace(&trace.join(RUN_FILE), &serde_json::to_vec(self)?, 0o666)
    }
}

/// The ranks whose launchers named these derived files; `None` if they are for the whole trace.
pub fn ranks_writing(trace: &Path, output: &str) -> Option<Vec<u32>> {
    // Under a launcher that has a host to itself, torchrun or `mpirun` may give out ranks of their own.
    Some(Run::read(trace).filter(|run| !run.is_unshared)?.outputs.remove(output)?.ranks)
}

/// False for the trace of another host, whose processes we cannot reach.
pub fn is_of_this_boot(trace: &Path) -> bool {
    Run::read(trace).is_some_and(|run| run.boot == boot_id())
}

pub fn ledger_inode(trace: &Path) -> Option<u64> {
    fs::metadata(Ledger::path(trace)).ok().map(|found| found.ino())
}

pub fn boot_id() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().into()
}
