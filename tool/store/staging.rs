//! The files that a traced process keeps mapped, and from which its trace is completed.
//!
//! Process `N` of a trace has `N.status`, one `N.slot.K` per stream, `N.notes.K` and `N.journal.K`.
//! Their layouts are read by later releases; the version in the ledger's magic string covers them.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI32, AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::Relaxed};

use super::ledger::{Ledger, Word};
use crate::format::events::RecordingSwitch;
use crate::sys::mapping::{Mapping, Shared};
use crate::sys::{self, fs::private_folder};

/// Beside `CTF_trace` and not in it, because babeltrace 1 warns of a folder there.
pub const FOLDER: &str = ".rocprof-rs-staging";

/// A folder of staging files.
pub struct Area(PathBuf);

impl Area {
    /// The folders of a trace, best first. The second takes what does not fit into the first.
    pub fn all(trace: &Path, ledger: &Ledger) -> io::Result<Vec<Self>> {
        let memory = format!(
            "/dev/shm/rocprof-rs-{}-{:016x}",
            sys::true_user_id(),
            ledger.get(Word::Nonce)?
        );
        let mut areas = vec![Self::beside(trace), Self(memory.into())];
        areas.rotate_left(ledger.get(Word::PreferMemory)?.min(1) as usize);
        Ok(areas)
    }

    /// Unlike the folder in shared memory, this one has the same name for every trace at its place.
    pub fn beside(trace: &Path) -> Self {
        Self(trace.with_file_name(FOLDER))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn create<T: Shared>(&self, name: &str, tail: usize) -> io::Result<(Mapping<T>, PathBuf)> {
        let path = self.0.join(name);
        // A launcher that finishes removes the folder if it is empty, possibly between our two steps.
        let attempt = || private_folder(&self.0).and_then(|()| Mapping::create(&path, tail));
        let mapping = attempt().or_else(|_| attempt())?;
        Ok((mapping, path))
    }

    /// Every staging file, as its process, kind and path.
    pub fn files(&self) -> io::Result<Vec<(u32, String, PathBuf)>> {
        // Anyone can make a folder of our name in shared memory.
        let is_ours = |owner| owner == sys::user_id() || self.0.ends_with(FOLDER);
        let entries = match fs::symlink_metadata(&self.0) {
            Ok(found) if found.is_dir() && is_ours(found.uid()) => fs::read_dir(&self.0),
            _ => return Ok(Vec::new()),
        };
        let entries = match entries {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let describe = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let mut parts = name.split('.');
            Some((parts.next()?.parse().ok()?, parts.next()?.to_owned(), entry.path()))
        };
        Ok(entries.flatten().filter_map(describe).collect())
    }

    /// Removes the staging files and their folder.
    pub fn clear(&self) {
        for (_, _, path) in self.files().unwrap_or_default() {
            let _ = fs::remove_file(path);
        }
        let _ = fs::remove_dir(&self.0);
    }
}

/// Clears the areas of a trace that is gone, except one that a new trace at its place now uses.
pub fn remove_orphaned(trace: &Path, areas: &[Area]) {
    let is_taken = |area: &Area| area.0.ends_with(FOLDER) && Ledger::path(trace).exists();
    areas.iter().filter(|area| !is_taken(area)).for_each(Area::clear);
}

/// What a process counts besides its events.
#[derive(Clone, Copy)]
pub enum Count {
    Lost,
    /// Events of finished operations that have no note, and wait to be put in order. They die with
    /// the process.
    Held,
    UnknownPackets,
    OpenRanges,
    StrayRangeEnds,
    LateOperations,
    OverlappingOperations,
    InternalErrors,
    RoctxLaunches,
    /// Successful launches less the kernels seen of them. It is below zero while HIP's own thread
    /// dispatches graphs.
    LaunchesWithoutKernel,
    Pm4Packets,
    /// Notebooks that are in no file, and so die with the process; 0 again if they are empty by then.
    UnstagedNotebooks,
    /// Calls that the program left by a jump, an exception or the end of their thread.
    AbandonedCalls,
    /// Rises with the collectives and messages that the process begins. It is not exact.
    Exchanges,
}

#[repr(C)]
pub struct Status {
    /// What is switched off; see `capture::gate`. Others change it, to start and stop the capture.
    pub gate: AtomicU32,
    /// In the trace; see [`super::pids`].
    pub pid: AtomicU32,
    /// 1 once the process has called `exit` or `_exit`.
    pub exited: AtomicU32,
    /// The `errno` with which a stream could not be started.
    pub error: AtomicI32,
    pub started: AtomicU64,
    /// The inode that stands for it. This and the next are 0 before version 3.
    pub pid_namespace: AtomicU64,
    os_pid: AtomicU32,
    /// 0 before layout 4, whose metadata has no event for `switches`.
    keeps_switches: AtomicU32,
    /// Keeps the counts, which change often, off the cache line that every traced call reads.
    padding: [AtomicU32; 6],
    counts: [AtomicU64; 16],
    /// When others have changed the gate: twice the time, plus 1 for a pause. They fill the page.
    switches: [AtomicU64; 480],
}

#[expect(unsafe_code)]
// SAFETY: all fields are atomic integers.
unsafe impl Shared for Status {}

impl Status {
    pub fn start(&self, pid: u32, os_pid: u32) {
        self.started.store(sys::boot_time(), Relaxed);
        self.pid_namespace.store(sys::pid_namespace(), Relaxed);
        self.os_pid.store(os_pid, Relaxed);
        self.keeps_switches.store(1, Relaxed);
        self.pid.store(pid, std::sync::atomic::Ordering::Release);
    }

    /// For a caller that holds the ledger's lock. The last switch that fits is given as a pause,
    /// since nothing is known of the time after it.
    pub fn note_switch(&self, paused: bool) {
        let free = self.switches.iter().position(|switch| switch.load(Relaxed) == 0);
        if let Some(index) = free.filter(|_| self.keeps_switches.load(Relaxed) != 0) {
            let paused = paused || index + 1 == self.switches.len();
            self.switches[index].store(sys::boot_time() << 1 | u64::from(paused), Relaxed);
        }
    }

    pub fn switches(&self) -> impl Iterator<Item = RecordingSwitch> {
        let words = self.switches.iter().map(|switch| switch.load(Relaxed));
        let used = words.take_while(|&word| word != 0);
        used.map(|word| RecordingSwitch { time: word >> 1, paused: word as u8 & 1 })
    }

    /// The pid that the process has in its own namespace.
    pub fn os_pid(&self) -> u32 {
        match self.os_pid.load(Relaxed) {
            0 => self.pid.load(Relaxed),
            pid => pid,
        }
    }

    pub fn add(&self, count: Count, amount: i64) {
        self.counts[count as usize].fetch_add(amount as u64, Relaxed);
    }

    /// Cheaper than [`Self::add`], and may miss one if another thread does the same.
    #[inline(always)]
    pub fn tick(&self, count: Count) {
        self.counts[count as usize].store(self.get(count) + 1, Relaxed);
    }

    #[inline]
    pub fn get(&self, count: Count) -> u64 {
        self.counts[count as usize].load(Relaxed)
    }
}

/// The head of a stream's staging buffer. The buffer holds the file's bytes `base..committed`.
#[repr(C)]
pub struct Slot {
    pub committed: AtomicU64,
    /// No committed event is later than this.
    pub time: AtomicU64,
    pub events: AtomicU64,
    pub base: AtomicU64,
    pub discarded: AtomicU64,
    pub class: AtomicU32,
    /// Of the stream's first packet.
    pub owner: [AtomicU32; 3],
    /// The `errno` of the last failure to write.
    pub error: AtomicI32,
    /// Of `name`; 0 until the slot is ready.
    name_length: AtomicU32,
    name: [AtomicU8; 128],
    /// What notes call a stream of GPU work, from 1.
    pub number: AtomicU16,
    /// `committed` as it was before the last group of events.
    pub before_group: AtomicU64,
}

#[expect(unsafe_code)]
// SAFETY: all fields are atomic integers.
unsafe impl Shared for Slot {}

impl Slot {
    #[inline(always)]
    pub fn number(&self) -> u16 {
        self.number.load(Relaxed)
    }

    pub fn is_numbered(&self, number: u16) -> bool {
        number != 0 && self.number() == number
    }

    /// Whether the group of events that was written last has been committed.
    pub fn has_last_group(&self) -> bool {
        self.committed.load(Relaxed) > self.before_group.load(Relaxed)
    }

    pub fn set_name(&self, name: &str) {
        self.name.iter().zip(name.bytes()).for_each(|(place, byte)| place.store(byte, Relaxed));
        self.name_length.store(name.len() as u32, std::sync::atomic::Ordering::Release);
    }

    /// The stream file's name, if it has one that stays inside the trace.
    pub fn name(&self) -> Option<String> {
        let bytes = self.name.get(..self.name_length.load(Relaxed) as usize)?;
        let name: String = bytes.iter().map(|byte| char::from(byte.load(Relaxed))).collect();
        let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        (plain && name.starts_with(|c: char| c.is_ascii_digit())).then_some(name)
    }
}

/// GPU work that rocprofiler-sdk times for us, and has not reported as finished.
#[repr(C)]
pub struct Submission {
    /// Counts the process's submissions from 1; 0 marks a free entry.
    pub sequence: AtomicU64,
    pub correlation_id: AtomicU64,
    pub label: AtomicU32,
    pub agent: AtomicU32,
    pub queue: AtomicU32,
    pub tid: AtomicU32,
}

#[repr(C)]
pub struct JournalPage(pub [Submission; Self::ENTRIES]);

impl JournalPage {
    pub const ENTRIES: usize = 4096;
}

#[expect(unsafe_code)]
// SAFETY: all fields are atomic integers.
unsafe impl Shared for JournalPage {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn switches_end_in_a_pause_when_they_fill_the_page() {
        let status = Mapping::<Status>::on_heap();
        status.note_switch(true);
        assert_eq!(status.switches().count(), 0, "a process of an older release keeps none");
        status.start(1, 1);
        (0..500).for_each(|index| status.note_switch(index % 2 == 0));
        let paused = Vec::from_iter(status.switches().map(|switch| switch.paused));
        assert_eq!((&paused[..2], &paused[476..]), (&[1, 0][..], &[1, 0, 1, 1][..]));
    }
}
