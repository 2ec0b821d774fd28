//! Completes the trace of a process that has ended, from its staging files.
//!
//! Every step can be repeated, and the status file goes only after all of them, so this is safe to kill.

mod liveness;
pub mod roster;
pub mod snapshot;
mod totals;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

pub use self::liveness::Census;
use self::totals::Totals;
use super::ledger::{Ledger, Lock};
use super::leftovers::Leftovers;
use super::names;
use super::notes::Notebook;
use super::staging::{Area, JournalPage, Slot, Status};
use super::stream_file::{close, write_packets};
use super::writer::staged;
use crate::format::events::FileSize;
use crate::format::packet::Packer;
use crate::format::schema::Class;
use crate::sys::{self, mapping::Mapping, mapping::Shared};

/// Space that the launcher sets aside beside the trace, for the names and totals on a full disk.
pub const BALLAST: &str = ".ballast";

/// The staging files of one process.
#[derive(Default)]
pub struct Staged {
    index: u32,
    status: Option<PathBuf>,
    slots: Vec<PathBuf>,
    journal: Vec<PathBuf>,
    notebooks: Vec<PathBuf>,
}

#[derive(Debug, Default)]
pub struct Outcome {
    /// Processes whose traces were completed.
    pub finished: usize,
    /// The pids of those that still run.
    pub running: Vec<u32>,
    /// What could not be completed, and stays staged.
    pub failures: Vec<io::Error>,
}

/// Completes the trace of every process that has ended, and of process `own`, which has stopped
/// writing. Then it publishes the kernel names. The caller needs a deep stack, for demangling.
pub fn finish(trace: &Path, ledger: &Ledger, own: Option<u32>) -> io::Result<Outcome> {
    let _upkeep = ledger.hold(Lock::Upkeep, 60_000)?;
    finish_locked(trace, ledger, own)
}

/// The same, for a caller that holds [`Lock::Upkeep`].
pub fn finish_locked(trace: &Path, ledger: &Ledger, own: Option<u32>) -> io::Result<Outcome> {
    let mut outcome = Outcome::default();
    if !ledger.has_launcher() {
        let _ = fs::remove_file(trace.join(BALLAST));
    }
    sys::fs::remove_drafts(trace);
    let (mut ended, mut pids) = (Vec::new(), BTreeMap::new());
    let listed = staged_processes(trace, ledger)?;
    // Waits for a process that is making its status file.
    drop(ledger.lock());
    let census = Census::new(ledger);
    for process in listed {
        match (own != Some(process.index)).then(|| process.running(&census, true)).flatten() {
            Some(status) => {
                outcome.running.push(status.pid.load(Relaxed));
                pids.insert(process.index, status.pid.load(Relaxed));
            }
            None => ended.push((process.index, process.status.is_some())),
        }
    }
    let mut target = Target { trace, ledger, lists_parts: roster::is_kept(trace), names: None };
    let mut completed = Vec::new();
    // Listed again, because a process may have made files between the first listing and its end.
    for process in staged_processes(trace, ledger)? {
        if ended.binary_search(&(process.index, process.status.is_some())).is_err() {
            continue;
        }
        match process.complete(&mut target) {
            Ok(pid) => {
                outcome.finished += usize::from(process.status.is_some());
                pids.extend(pid.map(|pid| (process.index, pid)));
                completed.push(process);
            }
            Err(error) => outcome.failures.push(error),
        }
    }
    let describe = || {
        names::publish(trace, ledger)?;
        if target.lists_parts { roster::update(trace, ledger, &pids) } else { Ok(()) }
    };
    let described = describe();
    completed.iter().for_each(Staged::remove);
    for area in Area::all(trace, ledger)? {
        let _ = fs::remove_dir(area.path());
    }
    // On a full disk, the staging files may have held the room that this needs.
    outcome.failures.extend(described.or_else(|_| describe()).err());
    Ok(outcome)
}

/// The trace that is being completed.
struct Target<'a> {
    trace: &'a Path,
    ledger: &'a Ledger,
    /// False for layout 1, whose metadata has no place for that.
    lists_parts: bool,
    names: Option<Vec<Vec<u8>>>,
}

impl Target<'_> {
    /// The readable names of all processes. They are demangled once, and only if one needs them.
    fn names(&mut self) -> io::Result<&[Vec<u8>]> {
        Ok(match &mut self.names {
            Some(names) => names,
            unread => unread.insert(names::readable(self.ledger)?.0),
        })
    }
}

pub fn staged_processes(trace: &Path, ledger: &Ledger) -> io::Result<Vec<Staged>> {
    let mut processes = BTreeMap::new();
    for area in Area::all(trace, ledger)? {
        for (index, kind, path) in area.files()? {
            let process =
                processes.entry(index).or_insert_with(|| Staged { index, ..Staged::default() });
            match kind.as_str() {
                "status" => process.status = Some(path),
                "slot" => process.slots.push(path),
                "journal" => process.journal.push(path),
                "notes" => process.notebooks.push(path),
                _ => {}
            }
        }
    }
    Ok(processes.into_values().collect())
}

impl Staged {
    /// The status of the process, if it still runs the program that staged these files. With
    /// `await_exit`, one that is exiting or has been killed gets a moment to go.
    pub fn running(&self, census: &Census, await_exit: bool) -> Option<Mapping<Status>> {
        let path = self.status.as_ref()?;
        let file = sys::fs::options().open(path).ok()?;
        // A process that is just starting may not have sized its file yet.
        let status = sys::retry(100, || Mapping::<Status>::open(&file).ok())?;
        let lives = || sys::fs::is_locked(&file, 0) || census.may_map(&status, path);
        let is_going = || status.exited.load(Relaxed) != 0 || census.is_dying(&status);
        if !lives() {
            return None;
        }
        let patience = if await_exit && is_going() { 2000 } else { 0 };
        sys::retry(patience, || (!lives()).then_some(())).is_none().then_some(status)
    }

    pub fn remove(&self) {
        // The status first: without it the rest counts as done.
        for path in
            self.status.iter().chain(&self.slots).chain(&self.journal).chain(&self.notebooks)
        {
            let _ = fs::remove_file(path);
        }
    }

    /// Returns the pid, unless the process did not live to record anything.
    fn complete(&self, target: &mut Target) -> io::Result<Option<u32>> {
        let status = self.status.as_deref().map(map::<Status>).transpose()?.flatten();
        let status = status.filter(|status| status.pid.load(Relaxed) != 0);
        let complete = |status: Mapping<Status>| {
            self.write_streams(target, &status).map(|()| status.pid.load(Relaxed))
        };
        status.map(complete).transpose()
    }

    fn write_streams(&self, target: &mut Target, status: &Status) -> io::Result<()> {
        let Target { trace, lists_parts, .. } = *target;
        let (slots, notebooks) = (map_all(&self.slots)?, map_all(&self.notebooks)?);
        let files = Files { slots, notebooks, journal: map_all(&self.journal)? };
        let mut ends = Vec::new();
        let (name, offset, mut packer, totals) =
            self.pack(target, status, &files, |name, class, offset, packer| {
                let size = end_stream(&trace.join(&name), class, offset, packer);
                ends.push(size.map(|size| (name, size)))
            })?;
        let mut sizes = ends.into_iter().collect::<io::Result<Vec<_>>>()?;
        sizes.retain(|&(_, size)| lists_parts && size > 0);
        sizes.sort();
        for (name, size) in sizes {
            packer.push(&FileSize { name: name.as_bytes(), size });
        }
        totals.report(status, &mut packer);
        end_stream(&trace.join(name), Class::Process, offset, packer).map(drop)
    }

    /// Gives `end` the name, the offset and the rest of each stream. The process's own stream is
    /// returned instead, with the unfinished work in it.
    fn pack(
        &self,
        target: &mut Target,
        status: &Status,
        Files { slots, notebooks, journal }: &Files,
        mut end: impl FnMut(String, Class, u64, Packer),
    ) -> io::Result<(String, u64, Packer, Totals)> {
        let (pid, started) = (status.pid.load(Relaxed), status.started.load(Relaxed));
        let mut totals = Totals::new(status);
        let leftovers = Leftovers::find(
            notebooks.iter().flat_map(|(_, notebook)| &notebook.0).collect(),
            journal.iter().map(|(_, page)| &**page),
            &slots.iter().map(|(_, slot)| &**slot).collect::<Vec<_>>(),
        );
        let leftovers = leftovers.ok_or_else(|| {
            let text = format!("the staged notes of process {pid} are damaged");
            io::Error::new(ErrorKind::InvalidData, text)
        })?;
        let names = if leftovers.need_names() { target.names()? } else { &[] };
        let mut own_stream = None;
        for (path, slot) in slots {
            let Some(name) = slot.name() else { continue };
            let damaged =
                || io::Error::new(ErrorKind::InvalidData, format!("{} is damaged", path.display()));
            let class = Class::from_id(slot.class.load(Relaxed).into()).ok_or_else(damaged)?;
            let (offset, mut packer) = staged(slot, class, started).ok_or_else(damaged)?;
            leftovers.end_begun(slot, &mut packer);
            totals.add(slot, class);
            totals.add_leftovers(&packer);
            if class == Class::Process {
                own_stream = Some((name, offset, packer));
            } else {
                end(name, class, offset, packer);
            }
        }
        // No process counts its own streams this high.
        let numbers = (u64::from(self.index) + 1) * 100_000..;
        for (number, (stream, packer)) in numbers.zip(leftovers.streams(pid, names)) {
            totals.add_leftovers(&packer);
            end(format!("{pid}_{}_{number}", stream.name()), Class::Gpu, 0, packer);
        }
        let (name, offset, mut packer) = own_stream.unwrap_or_else(|| {
            (
                format!("{pid}_process_{}", 1000 + self.index),
                0,
                Packer::new(Class::Process, [pid, 0, 0], started),
            )
        });
        packer.advance(totals.time);
        leftovers.report_unfinished(names, &mut packer);
        Ok((name, offset, packer, totals))
    }
}

/// The staging files of one process, or copies of them.
struct Files<'a> {
    slots: Vec<(&'a PathBuf, Mapping<Slot>)>,
    notebooks: Vec<(&'a PathBuf, Mapping<Notebook>)>,
    journal: Vec<(&'a PathBuf, Mapping<JournalPage>)>,
}

/// Writes the end of a stream, and frees the space that was reserved past it. Returns its size.
fn end_stream(path: &Path, class: Class, offset: u64, packer: Packer) -> io::Result<u64> {
    let packets = packer.finish();
    let size = offset + packets.len() as u64;
    let open = || sys::fs::options().create(offset == 0).mode(0o666).open(path);
    let write = |file: File| {
        if file.metadata()?.len() < offset {
            return Err(io::Error::new(
                ErrorKind::InvalidData,
                "it is shorter than what was written to it",
            ));
        }
        write_packets(&file, class, offset, &packets)?;
        file.set_len(size)?;
        close(file, offset, open).map(|()| size)
    };
    open().and_then(write).map_err(|error| {
        io::Error::new(error.kind(), format!("cannot complete {}: {error}", path.display()))
    })
}

fn map_all<T: Shared>(paths: &[PathBuf]) -> io::Result<Vec<(&PathBuf, Mapping<T>)>> {
    paths.iter().filter_map(|path| Some(map(path).transpose()?.map(|file| (path, file)))).collect()
}

/// `None` for a file that its process did not live to finish making.
fn map<T: Shared>(path: &Path) -> io::Result<Option<Mapping<T>>> {
    match sys::fs::options().open(path).and_then(|file| Mapping::open(&file)) {
        Err(error) if matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::NotFound) => {
            Ok(None)
        }
        mapping => mapping.map(Some),
    }
}
