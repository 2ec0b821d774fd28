//! The newest events of a process that may still run, read without a lock and without a write.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

use super::{Files, Staged, Target};
use crate::format::schema::Class;
use crate::store::ledger::Ledger;
use crate::store::staging::{Count, Slot, Status};
use crate::sys::mapping::{Mapping, Shared};

/// A writer gets in the way only by emptying a buffer while it is being read.
const ATTEMPTS: usize = 100;

/// The packets that belong in a stream file from `offset` on.
pub struct Tail {
    pub name: String,
    pub offset: u64,
    pub packets: Vec<u8>,
}

/// Counts that stand still if a process does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Progress {
    /// In the trace.
    pub pid: u32,
    /// Its collectives and messages, or the events of its GPU work if it has had none.
    pub work: u64,
    pub events: u64,
}

impl Staged {
    /// `None` for a process that has not got as far as recording.
    pub fn progress(&self) -> Option<Progress> {
        let status = head::<Status>(self.status.as_ref()?).ok()?;
        let (mut events, mut on_gpu) = (0, 0);
        for slot in self.slots.iter().filter_map(|path| head::<Slot>(path).ok()) {
            let count = slot.events.load(Relaxed);
            events += count;
            on_gpu += if slot.class.load(Relaxed) == Class::Gpu.id().into() { count } else { 0 };
        }
        let work = Some(status.get(Count::Exchanges)).filter(|&count| count > 0).unwrap_or(on_gpu);
        Some(Progress { pid: status.pid.load(Relaxed), work, events }).filter(|it| it.pid != 0)
    }

    /// What salvage would append if the process died now, without the events that end a process.
    pub fn tails(&self, trace: &Path, ledger: &Ledger) -> io::Result<Vec<Tail>> {
        let status = head::<Status>(self.status.as_ref().ok_or(ErrorKind::NotFound)?)?;
        let mut target = Target { trace, ledger, lists_parts: false, names: None };
        let mut attempt = || {
            // In this order, work that moves from a note to a stream is seen twice and never missed.
            let (notebooks, journal) =
                (copy_all(&self.notebooks, copy)?, copy_all(&self.journal, copy)?);
            let files = Files { notebooks, journal, slots: copy_all(&self.slots, copy_slot)? };
            let mut tails = Vec::new();
            let (name, offset, mut packer, _) =
                self.pack(&mut target, &status, &files, |name, _, offset, packer| {
                    tails.push(Tail { name, offset, packets: packer.finish() })
                })?;
            status.switches().for_each(|switch| packer.push(&switch));
            tails.push(Tail { name, offset, packets: packer.finish() });
            Ok(tails)
        };
        let is_torn = |error: &io::Error| error.kind() == ErrorKind::InvalidData;
        (1..ATTEMPTS)
            .map(|_| attempt())
            .find(|it| !it.as_ref().is_err_and(is_torn))
            .unwrap_or_else(attempt)
    }
}

fn head<T: Shared>(path: &Path) -> io::Result<Mapping<T>> {
    Mapping::copy_of(&File::open(path)?, 0)
}

fn copy<T: Shared>(file: &File) -> io::Result<Mapping<T>> {
    Mapping::copy_of(file, file.metadata()?.len() as usize)
}

fn copy_slot(file: &File) -> io::Result<Mapping<Slot>> {
    for _ in 0..ATTEMPTS {
        let (slot, mut base) = (copy::<Slot>(file)?, [0; 8]);
        file.read_exact_at(&mut base, std::mem::offset_of!(Slot, base) as u64)?;
        if slot.base.load(Relaxed) == u64::from_ne_bytes(base) {
            return Ok(slot);
        }
    }
    Err(io::Error::other("its events come too fast to be read"))
}

/// Leaves out the files that are only just being made.
fn copy_all<T: Shared>(
    paths: &[PathBuf],
    copy: impl Fn(&File) -> io::Result<Mapping<T>>,
) -> io::Result<Vec<(&PathBuf, Mapping<T>)>> {
    let copies = paths.iter().map(|path| Ok((path, copy(&File::open(path)?)?)));
    let is_unmade = |error: &io::Error| error.kind() == ErrorKind::UnexpectedEof;
    copies.filter(|copy: &io::Result<_>| !copy.as_ref().is_err_and(is_unmade)).collect()
}
