//! Traces of other hosts, where a free lock does not prove that a process has ended.
//!
//! Lustre's `localflock` and NFS's `nolock` grant locks that no other host sees, and the lock on a
//! status file in `/dev/shm` never leaves its host.

use std::path::Path;

use rocprof_rs::format::labels;
use rocprof_rs::store::ledger::{Ledger, Word};
use rocprof_rs::store::salvage::roster::Env;
use rocprof_rs::store::staging::Area;
use rocprof_rs::sys;

use super::file_system;
use super::run_file::{Run, ledger_inode};
use crate::trace::{Ending, Trace};

/// Whether another host has written this trace, and its locks may not be visible from here.
pub fn is_elsewhere(trace_folder: &Path) -> bool {
    if is_of_this_host(trace_folder) {
        return false;
    }
    let ledger = Ledger::open(trace_folder).ok();
    // A container on this machine has a host name of its own.
    if ledger.as_ref().is_some_and(|ledger| has_status_in_our_memory(trace_folder, ledger)) {
        return false;
    }
    let staged_in_memory = ledger.is_some_and(|it| it.get(Word::PreferMemory).unwrap_or(0) != 0);
    file_system::is_network(trace_folder) || staged_in_memory && !is_copy(trace_folder)
}

/// Whether the trace is elsewhere, and a process or a launcher of it is not known to have ended.
pub fn may_be_recorded(trace_folder: &Path) -> bool {
    let has_open_process =
        |trace: Trace| trace.processes().iter().any(|process| process.ending == Ending::Open);
    // Nothing can record into a copy that lacks the hidden files.
    is_elsewhere(trace_folder)
        && Ledger::open(trace_folder).is_ok()
        && (Run::read(trace_folder).is_some_and(|run| !run.has_ended())
            || Trace::open_without_calls(trace_folder).is_ok_and(has_open_process))
}

pub fn is_of_this_host(trace_folder: &Path) -> bool {
    host_of(trace_folder).is_none_or(|host| host == labels::escaped(&sys::host_name()))
}

/// With the escapes of the metadata, so it is safe to show.
pub fn host_of(trace_folder: &Path) -> Option<String> {
    Env::read(trace_folder).ok()?.get("hostname").map(Into::into)
}

fn has_status_in_our_memory(trace: &Path, ledger: &Ledger) -> bool {
    let (areas, beside) = (Area::all(trace, ledger).unwrap_or_default(), Area::beside(trace));
    let in_memory = areas.iter().filter(|area| area.path() != beside.path());
    in_memory.flat_map(Area::files).flatten().any(|(_, kind, _)| kind == "status")
}

/// A file server sees the very trace on a local disk, so the file system alone does not tell.
fn is_copy(trace: &Path) -> bool {
    match Run::read(trace).and_then(|run| run.ledger_inode) {
        Some(inode) => ledger_inode(trace) != Some(inode),
        None => file_system::suits_staging(trace),
    }
}
