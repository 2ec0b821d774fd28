//! Gives each process of a trace a pid that no other has.
//!
//! Processes in different containers can have the same pid, and a pid comes round again once its
//! process has ended. Every viewer tells processes apart by that number, so the later one gets a
//! *stand-in*: a number that Linux never hands out, and whose last seven digits are the real pid.

use std::fs;
use std::hash::BuildHasher;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxBuildHasher;

use super::staging::{Area, Status};
use crate::sys::{self, mapping::Mapping};

/// No pid or thread id of Linux reaches this.
const LIMIT: u32 = 1 << 22;
const STEP: u32 = 10_000_000;
/// Keeps a stand-in within the signed 32 bits that viewers have for it.
const MOST_STEPS: u32 = 200;

/// The number for a pid or thread id that has had `earlier` owners. Past some hundreds of those it
/// is made from `serial`, which no other owner of any id may have.
pub fn stand_in(id: u32, earlier: u32, serial: u32) -> u32 {
    if earlier <= MOST_STEPS { id + earlier * STEP } else { LIMIT + serial % (STEP - LIMIT) }
}

/// How many earlier owners a stand-in implies.
pub fn steps(stand_in: u32) -> u32 {
    stand_in / STEP
}

pub fn path(trace: &Path) -> PathBuf {
    trace.join(".pids")
}

/// One entry of the file: a program that has joined the trace.
#[derive(Clone, Copy)]
struct Claim {
    os_pid: u32,
    pid: u32,
    index: u32,
    /// A hash of what `exec` keeps and no other process with that pid shares.
    birth: u32,
}

/// The pid in the trace of the calling process, whose staging files have the number `index`. The
/// caller holds the ledger's lock. If the file cannot be used, that is the real pid.
pub fn claim(trace: &Path, areas: &[Area], os_pid: u32, index: u32) -> u32 {
    let mut bytes = Vec::new();
    let opened = sys::fs::options().create(true).mode(0o644).open(path(trace));
    let Ok(file) = opened.and_then(|mut file| file.read_to_end(&mut bytes).map(|_| file)) else {
        return os_pid;
    };
    let entries = bytes.as_chunks::<4>().0.as_chunks::<4>().0;
    let claims = entries.iter().map(|words| {
        let [os_pid, pid, index, birth] = words.map(u32::from_le_bytes);
        Claim { os_pid, pid, index, birth }
    });
    let mut namesakes: Vec<_> = claims.filter(|claim| claim.os_pid == os_pid).collect();
    let birth = birth();
    // Start times are coarse, so a quick successor with the same pid can have the same one.
    let before_exec = namesakes
        .iter()
        .rfind(|claim| claim.birth == birth)
        .filter(|claim| !sys::fork_local::is_forked() && !has_exited(areas, claim.index));
    let pid = before_exec.map(|claim| claim.pid).unwrap_or_else(|| {
        namesakes.sort_by_key(|claim| claim.pid);
        namesakes.dedup_by_key(|claim| claim.pid);
        stand_in(os_pid, namesakes.len() as u32, index)
    });
    let entry = [os_pid, pid, index, birth].map(u32::to_le_bytes);
    let _ = sys::fs::write_at(&file, entry.as_flattened(), size_of_val(entries) as u64);
    pid
}

fn birth() -> u32 {
    // The 22nd field of proc(5) is the start time. The second is the command, which can hold anything.
    let stat = fs::read("/proc/self/stat").unwrap_or_default();
    let after_command = stat.rsplit(|&byte| byte == b')').next().unwrap_or_default();
    let start = after_command.split(|&byte| byte == b' ').nth(22 - 2);
    FxBuildHasher.hash_one((sys::pid_namespace(), start)) as u32
}

fn has_exited(areas: &[Area], index: u32) -> bool {
    areas.iter().any(|area| {
        let file = sys::fs::options().open(area.path().join(format!("{index}.status")));
        file.and_then(|file| Mapping::<Status>::open(&file))
            .is_ok_and(|status| status.exited.load(Relaxed) != 0)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_owners_of_any_id_get_one_number() {
        let owners = (0..300).flat_map(|earlier| [1, 2, LIMIT - 1].map(|id| (id, earlier)));
        let numbers = Vec::from_iter((0..).zip(owners).map(|(n, (id, k))| stand_in(id, k, n)));
        assert_eq!(numbers[..6], [1, 2, 4_194_303, 10_000_001, 10_000_002, 14_194_303]);
        assert!(numbers.iter().all(|&number| i32::try_from(number).is_ok()));
        assert_eq!(std::collections::HashSet::<_>::from_iter(&numbers).len(), 900);
    }
}
