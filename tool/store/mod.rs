//! Gets events onto the disk so that no way of dying loses them. It calls no runtime.
//!
//! Events are written into packets inside a mapped staging file, and each is committed there. The
//! writing thread appends full buffers to the stream file. Whatever is still staged when a process
//! ends, however it ends, is appended by [`salvage`].
//!
//! No descriptor is kept open in the traced program: it may close them all and reuse the numbers.

pub mod ledger;
mod leftovers;
pub mod names;
pub mod notes;
pub mod order;
pub mod pids;
pub mod salvage;
pub mod staging;
mod stream_file;
pub mod writer;

#[cfg(test)]
mod tests;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU16, AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use self::ledger::{Ledger, Word};
use self::staging::{Area, Slot, Status};
use self::stream_file::StreamFile;
use self::writer::{StreamHandle, Writer};
use crate::format::packet::Owner;
use crate::format::schema::Class;
use crate::sys::mapping::{Mapping, Shared};
use crate::sys::{self, lock};

/// One process's share of a trace.
pub struct Store {
    pub trace: PathBuf,
    /// Counts the processes of the trace from 0.
    pub index: u32,
    pub status: Mapping<Status>,
    /// In the trace; see [`pids`].
    pub pid: u32,
    /// Tells the trace from a later one at the same path; `None` if the process has not joined one.
    nonce: Option<u64>,
    /// Where staging files may go, best first.
    areas: Vec<Area>,
    limited: bool,
    files_staged: AtomicU32,
    gpu_streams: AtomicU16,
    /// The first free number of each stream name.
    numbers: Mutex<Vec<(String, u32)>>,
    handles: Mutex<Vec<Arc<StreamHandle>>>,
}

impl Store {
    /// Joins the trace that a launcher has started in the folder `trace`.
    pub fn join(trace: &Path, os_pid: u32) -> io::Result<Self> {
        let ledger = Ledger::open(trace)?;
        // Held until the status is complete, or `salvage` could take it for a dead process's.
        let locked = ledger.lock()?;
        let count_absence = |_: &_| {
            // Under a low `ulimit -f`, only a store to memory can say that we were here.
            let _ = locked.add(Word::Unrecorded, 1).map(drop).or_else(|_| {
                let file = sys::fs::options().open(Ledger::path(trace))?;
                sys::mapping::increment(&file, Word::Unrecorded as usize)
            });
        };
        let index = locked.raise_version().and_then(|()| locked.add(Word::Processes, 1));
        let index = index.inspect_err(count_absence)? as u32;
        let areas = Area::all(trace, &ledger)?;
        let (status, _) =
            stage::<Status>(&areas, &format!("{index}.status"), 0).inspect_err(count_absence)?;
        let pid = pids::claim(trace, &areas, os_pid, index);
        status.start(pid, os_pid);
        let limited = ledger.get(Word::MaxBytes)? != 0;
        let nonce = Some(ledger.get(Word::Nonce)?);
        Ok(Self { nonce, areas, limited, ..Self::new(trace, pid, index, status) })
    }

    /// A store that can only count what it loses.
    pub fn detached(trace: &Path, pid: u32) -> Self {
        Self::new(trace, pid, 0, Mapping::on_heap())
    }

    fn new(trace: &Path, pid: u32, index: u32, status: Mapping<Status>) -> Self {
        Self {
            trace: trace.to_owned(),
            index,
            status,
            pid,
            nonce: None,
            areas: Vec::new(),
            limited: false,
            files_staged: AtomicU32::new(0),
            gpu_streams: AtomicU16::new(0),
            numbers: Mutex::default(),
            handles: Mutex::default(),
        }
    }

    /// Not found if the trace has been removed, even if another run has since taken its place.
    pub fn ledger(&self) -> io::Result<Ledger> {
        let nonce = self.nonce.ok_or(io::ErrorKind::NotFound)?;
        let ledger = Ledger::open(&self.trace)?;
        if ledger.get(Word::Nonce)? == nonce {
            Ok(ledger)
        } else {
            Err(io::ErrorKind::NotFound.into())
        }
    }

    /// Whether the process has joined a trace that is still there.
    pub fn is_attached(&self) -> bool {
        !self.ledger().is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
    }

    /// Whether a launcher or `recover` can still find this process's staging files.
    pub fn is_staged(&self) -> bool {
        let status = format!("{}.status", self.index);
        self.areas.iter().any(|area| area.path().join(&status).exists())
    }

    /// Starts the stream `<pid>_<name>_<n>`.
    pub fn writer(&self, name: &str, class: Class, owner: Owner) -> io::Result<Writer> {
        // Larger buffers are a little faster, but a thousand threads must not need a quarter GiB.
        const LARGE_BUFFERS: usize = 12;
        let is_sparse =
            matches!(class, Class::Context | Class::Memory | Class::Stacks | Class::Communication);
        let size = if !is_sparse && lock(&self.handles).len() < LARGE_BUFFERS {
            writer::LARGE_BUFFER
        } else {
            writer::SMALL_BUFFER
        };
        let (slot, slot_path) = self.stage::<Slot>("slot", size)?;
        let file =
            self.stream_file(name).inspect_err(|_| drop(std::fs::remove_file(&slot_path)))?;
        if class == Class::Gpu {
            slot.number
                .store(self.gpu_streams.fetch_add(1, Ordering::Relaxed) + 1, Ordering::Relaxed);
        }
        let handle = Arc::new(StreamHandle::new(slot, file, class, owner));
        lock(&self.handles).push(Arc::clone(&handle));
        Ok(Writer::new(handle, owner))
    }

    /// Makes a further staging file of this process.
    pub fn stage<T: Shared>(&self, kind: &str, tail: usize) -> io::Result<(Mapping<T>, PathBuf)> {
        if self.nonce.is_some() {
            self.ledger()?;
        }
        let name =
            format!("{}.{kind}.{}", self.index, self.files_staged.fetch_add(1, Ordering::Relaxed));
        stage(&self.areas, &name, tail)
    }

    /// For a process whose trace is gone: nobody else will find these files.
    pub fn remove_staging(&self) {
        staging::remove_orphaned(&self.trace, &self.areas);
    }

    pub fn handles(&self) -> Vec<Arc<StreamHandle>> {
        sys::lock_soon(&self.handles).map(|handles| handles.clone()).unwrap_or_default()
    }

    fn stream_file(&self, name: &str) -> io::Result<StreamFile> {
        let mut numbers = lock(&self.numbers);
        let known = numbers.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
            numbers.push((name.to_owned(), 0));
            numbers.len() - 1
        });
        let number = &mut numbers[known].1;
        // The pid's earlier program, before an `exec`, may have used a number.
        loop {
            match StreamFile::create(
                &self.trace,
                &format!("{}_{name}_{number}", self.pid),
                self.limited,
            ) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => *number += 1,
                Err(error) => return Err(error),
                Ok(file) => {
                    *number += 1;
                    return Ok(file);
                }
            }
        }
    }
}

fn stage<T: Shared>(areas: &[Area], name: &str, tail: usize) -> io::Result<(Mapping<T>, PathBuf)> {
    let mut result = Err(io::Error::other("there is no staging folder"));
    for area in areas {
        result = result.or_else(|_| area.create(name, tail));
    }
    result
}
