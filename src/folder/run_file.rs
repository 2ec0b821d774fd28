//! The file in a trace through which the launchers of one run know of each other.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use rocprof_rs::sys;
use serde::{Deserialize, Serialize};

use super::tables::Counters;

pub const RUN_FILE: &str = ".run";

/// The latest run that recorded into a trace.
#[derive(Default, Serialize, Deserialize)]
pub struct Run {
    pub version: u32,
    pub id: String,
    /// Times count from the boot, so only runs of the same boot can share a trace.
    pub boot: String,
    /// How many folders lie between the output folder and `CTF_trace`.
    pub depth: usize,
    /// Those whose launchers have started.
    pub ranks: Vec<u32>,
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

    pub fn write(&self, trace: &Path) -> io::Result<()> {
        sys::fs::replace(&trace.join(RUN_FILE), &serde_json::to_vec(self)?, 0o666)
    }
}

/// The ranks whose launchers named these derived files; `None` outside a job.
pub fn ranks_writing(trace: &Path, output: &str) -> Option<Vec<u32>> {
    Some(Run::read(trace)?.outputs.remove(output)?.ranks)
}

/// False for the trace of another host, whose processes we cannot reach.
pub fn is_of_this_boot(trace: &Path) -> bool {
    Run::read(trace).is_some_and(|run| run.boot == boot_id())
}

pub fn boot_id() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().into()
}
