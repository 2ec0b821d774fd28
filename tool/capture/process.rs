//! The traced process. Its trace starts when it first touches ROCm, so that others leave nothing.

use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use rustc_hash::FxHashSet;

use super::roster::{Record, Roster};
use super::streams::{CallStreams, LazyWriter};
use super::{clock, gate};
use crate::format::events::{ID_BITS, Notice, ProcessStart, RecordingSwitch};
use crate::format::schema::{Class, Event};
use crate::job::Job;
use crate::settings::{Settings, Words, settings};
use crate::store::Store;
use crate::store::ledger::Word;
use crate::store::names::Names;
use crate::store::salvage;
use crate::store::staging::Count;
use crate::store::writer::Priority;
use crate::sys::fork_local::ForkLocal;
use crate::sys::thread::sheltered;
use crate::sys::{self, lock};
use crate::text::printable;

static PROCESS: ForkLocal<Option<&'static Process>> = ForkLocal::new();

pub struct Process {
    pub settings: &'static Settings,
    /// In the trace. It differs from `os_pid` if an earlier process of the trace had that.
    pub pid: u32,
    pub os_pid: u32,
    pub store: Store,
    pub names: Mutex<Names>,
    pub(super) roster: Roster,
    pub(super) calls: CallStreams,
    facts: Mutex<LazyWriter>,
    noticed: Mutex<FxHashSet<String>>,
    next_id: AtomicU64,
    pub(super) threads_with_ids: AtomicUsize,
    needs_flusher: AtomicBool,
    /// Why the process could not join the trace.
    failure: Option<io::Error>,
}

impl Process {
    /// Starts the process's trace if need be; `None` if the process is not to be traced.
    pub fn get() -> Option<&'static Self> {
        let process = match PROCESS.get() {
            Some(process) => (*process)?,
            None => sheltered(|| *PROCESS.get_or_init(|| Self::start(settings()?)))??,
        };
        process.keep_flushing();
        Some(process)
    }

    /// The process, if its trace has started.
    #[inline]
    pub fn started() -> Option<&'static Self> {
        *PROCESS.get()?
    }

    fn start(settings: &'static Settings) -> Option<&'static Self> {
        let pid = std::process::id();
        let (store, failure) = match Store::join(&settings.trace, pid) {
            Ok(store) => (store, None),
            Err(error) => {
                sys::say(&format!("process {pid} cannot record to {}: {error}", shown(settings)));
                if error.kind() == io::ErrorKind::PermissionDenied {
                    settings.tally.as_deref().map(sys::fs::append_byte);
                }
                (Store::detached(&settings.trace, pid), Some(error))
            }
        };
        let process: &Self = Box::leak(Box::new(Self {
            settings,
            pid: store.pid,
            os_pid: pid,
            next_id: AtomicU64::new(first_id(&store)),
            threads_with_ids: AtomicUsize::new(0),
            store,
            names: Mutex::default(),
            calls: CallStreams::default(),
            facts: Mutex::new(LazyWriter::new(Class::Process)),
            noticed: Mutex::default(),
            roster: Roster::default(),
            needs_flusher: AtomicBool::new(settings.flush_ms > 0),
            failure,
        }));
        process.open_gate();
        process.introduce();
        // Asked here first, so that no signal handler has to.
        clock::tsc_is_reliable();
        Some(process)
    }

    fn open_gate(&'static self) {
        let word = &self.store.status.gate;
        gate::set(word, gate::OUTSIDE_RANGE, self.settings.range.is_some());
        // Under the lock that `ctl` holds, so that a switch cannot fall between the read and the store.
        let _ = self.store.ledger().and_then(|ledger| {
            let _locked = ledger.lock()?;
            ledger.get(Word::Paused).map(|paused| gate::set(word, gate::PAUSED, paused != 0))
        });
        gate::install(word);
    }

    fn introduce(&self) {
        let job = Job::of_this_process();
        let mut command = std::fs::read("/proc/thread-self/cmdline").unwrap_or_default();
        command.pop();
        command.iter_mut().filter(|byte| **byte == 0).for_each(|byte| *byte = b' ');
        self.fact(&ProcessStart {
            ppid: std::os::unix::process::parent_id(),
            rank: job.as_ref().map_or(-1, |job| job.rank as i32),
            job: job.as_ref().map_or(&[], |job| job.id.as_bytes()),
            host: &sys::host_name(),
            command: &command,
            os_pid: self.os_pid,
            sources: self.settings.domains.words().join(",").as_bytes(),
            include: self.settings.include.join(",").as_bytes(),
            exclude: self.settings.exclude.join(",").as_bytes(),
        });
        // Read first, so that a start from outside cannot seem to come before this pause.
        let time = sys::boot_time();
        if !gate::is_open() {
            self.fact(&RecordingSwitch { time, paused: 1 });
        }
    }

    /// Sets or clears one of the reasons not to record.
    pub fn switch(&self, reason: u32, applies: bool) {
        if gate::set(&self.store.status.gate, reason, applies) {
            self.fact(&RecordingSwitch { time: sys::boot_time(), paused: applies.into() });
        }
    }

    /// Starts the thread of `--flush-rate`, if it is time to. The C library allocates for a thread, so
    /// this waits for a call from outside a signal handler.
    pub(super) fn keep_flushing(&'static self) {
        if self.needs_flusher.load(Relaxed) && sys::thread::can_spawn() {
            sheltered(|| {
                let is_ours = Self::started().is_some_and(|process| std::ptr::eq(process, self));
                if is_ours && self.needs_flusher.swap(false, Relaxed) {
                    let _ =
                        sys::thread::spawn_unseen(c"rocprof-flush", move || self.flush_forever());
                }
            });
        }
    }

    fn flush_forever(&self) {
        loop {
            std::thread::sleep(Duration::from_millis(self.settings.flush_ms));
            self.store.publish_all();
        }
    }

    /// Takes `count` ids that no other process of the trace has, and returns the first. Ids rise, so
    /// they give the order of launches.
    #[inline(always)]
    pub fn take_ids(&self, count: u64) -> u64 {
        self.next_id.fetch_add(count, Relaxed)
    }

    /// No id that is taken from now on is lower.
    #[inline(always)]
    pub fn next_id(&self) -> u64 {
        self.next_id.load(Relaxed)
    }

    /// Where a further series of ids may start, which then has none of another process's.
    pub fn first_id(&self) -> u64 {
        first_id(&self.store)
    }

    /// An id for a queue, or for a lane of copies. Trace Compass needs them unique across processes.
    pub fn new_queue_id(&self) -> u32 {
        let shared = self.store.ledger().and_then(|ledger| ledger.lock()?.add(Word::Queues, 1));
        shared.map_or_else(
            |_| (1 << 30) | (self.pid << 8) | (self.take_ids(1) as u32 & 0xff),
            |id| id as u32,
        )
    }

    /// The label that stands for a kernel's mangled name.
    pub fn kernel_label(&self, symbol: &[u8]) -> u32 {
        lock(&self.names).label(&self.store, symbol)
    }

    pub fn count(&self, count: Count, amount: i64) {
        self.store.status.add(count, amount);
    }

    /// Writes an event of the process's own stream.
    pub fn fact(&self, event: &impl Event) {
        let write = || {
            let mut facts = sys::lock_soon(&self.facts)?;
            let writer = facts.open(&self.store, [self.pid, 0, 0])?;
            Some(writer.write(sys::boot_time(), event, Priority::Normal))
        };
        if sheltered(write).flatten().is_none() {
            self.count(Count::Lost, 1);
        }
    }

    /// Runs `look` on the threads' names, and records those that it finds new.
    pub fn name_threads(&self, look: impl FnOnce(&Roster, Record)) {
        sheltered(|| look(&self.roster, &|event| self.fact(event)));
    }

    /// The last step of `exit`. A launcher completes the trace once the process is gone; a process
    /// that has outlived them all does so itself.
    pub fn finish(&'static self) {
        self.store.status.exited.store(1, Relaxed);
        if !self.store.is_attached() {
            let offered: u64 =
                self.store.handles().iter().map(|stream| stream.events_offered()).sum();
            let lost = offered + self.store.status.get(Count::Lost);
            let cause = self.failure.as_ref().map_or("it was removed".into(), io::Error::to_string);
            self.store.remove_staging();
            return sys::say(&format!(
                "process {} lost {lost} events meant for {}: {cause}",
                self.pid,
                shown(self.settings)
            ));
        }
        if !self.store.is_staged() {
            // Nobody can read the buffers once we are gone.
            self.store.handles().iter().for_each(|stream| drop(stream.publish()));
            return;
        }
        let Some(ledger) = self.store.ledger().ok().filter(|ledger| !ledger.has_launcher()) else {
            return;
        };
        self.store.handles().iter().for_each(|stream| stream.close());
        let finish = move || salvage::finish(&self.store.trace, &ledger, Some(self.store.index));
        let outcome =
            sys::thread::spawn("rocprof-finish", finish).ok().and_then(|thread| thread.join().ok());
        if !outcome.is_some_and(|outcome| outcome.is_ok_and(|outcome| outcome.failures.is_empty()))
        {
            sys::say(&format!(
                "the trace is not complete; run: rocprof-rs recover {}",
                shown(self.settings)
            ));
        }
    }
}

/// The first process has small ones.
fn first_id(store: &Store) -> u64 {
    (u64::from(store.index) << ID_BITS) + 1
}

fn shown(settings: &Settings) -> String {
    printable(settings.trace.as_os_str().as_encoded_bytes())
}

/// Tells the user, once, something about a record source. `missing` says that events may be absent.
pub fn notice(source: &str, missing: bool, text: &str) {
    if let Some(process) = Process::get()
        && sheltered(|| lock(&process.noticed).insert(format!("{source}: {text}"))) == Some(true)
    {
        process.fact(&Notice {
            source: source.as_bytes(),
            missing: missing.into(),
            text: text.as_bytes(),
        });
    }
}
