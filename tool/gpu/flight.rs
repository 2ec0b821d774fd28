//! The work that is on the GPUs, and the signals from which its times are read.
//!
//! The GPU stamps its times into a packet's completion signal. Where the program gave one, we borrow
//! it: the work, the program's wait for it and its own timings then stay exactly as they were. The
//! stamps last until the signal is used again or destroyed, and we see both coming.

use std::collections::{HashMap, VecDeque};
use std::ffi::c_void;
use std::hash::{BuildHasherDefault, Hasher};

use super::Gpu;
use super::code_objects::Kernels;
use super::journal::Journal;
use super::operation::Operation;
use super::signal::Signal;
use crate::capture::{Process, notice};
use crate::store::staging::Count;
use crate::sys::thread::as_guest;
use crate::sys::{lock, prefetch};

/// A map whose keys are addresses, looked up for every packet.
pub type AddressMap<K, V> = HashMap<K, V, BuildHasherDefault<AddressHasher>>;

#[derive(Default)]
pub struct AddressHasher(u64);

impl Hasher for AddressHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u64(&mut self, word: u64) {
        self.0 = (self.0 ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

/// Whose signal the work completes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    /// One from our pool.
    Pooled,
    /// The program's.
    Borrowed,
    /// One of ours in place of the program's, which other work shares. The runtime's thread or ours,
    /// whichever sees it first, passes the completion on, unless the program has destroyed its signal.
    Relayed(Option<Signal>),
}

struct Pending {
    /// Its place in the track, which for a queue is the packet's index in the hardware ring.
    index: u64,
    signal: Signal,
    hold: Hold,
    /// `None` for a packet that only shows how far the GPU has come.
    operation: Option<Operation>,
    journal_entry: Option<u32>,
    /// False while the runtime has not yet accepted a copy: the signal still has its old stamps.
    started: bool,
}

/// The work of one queue, or the copies of the process, in the order of submission.
#[derive(Default)]
pub struct Track {
    /// The GPU whose ticks the stamps are in. Copies have none: the runtime converts their times.
    pub agent: Option<u64>,
    pending: VecDeque<Pending>,
    /// The packets given to the hardware, and how many of those it has certainly taken.
    pub written: u64,
    pub taken: u64,
    /// The index of the last packet that will tell us when it is done.
    pub watched: u64,
}

pub const COPIES: usize = 0;

pub enum Report {
    /// With the GPU whose ticks its times still are.
    Finished(Operation, Option<u64>),
    QueueDestroyed(u32),
}

pub struct Flight {
    process: &'static Process,
    pub tracks: Vec<Track>,
    pub kernels: Kernels,
    /// For the collector.
    pub reports: Vec<Report>,
    /// The track and index of the work on each signal that is borrowed or relayed.
    foreign: AddressMap<u64, (usize, u64)>,
    /// The pieces of work that are relayed.
    relays: usize,
    pool: Vec<Signal>,
    journal: Journal,
    /// Operations that [`Flight::count_collected`] has yet to count.
    collected: i64,
}

impl Flight {
    pub fn new(process: &'static Process) -> Self {
        Self {
            process,
            tracks: vec![Track::default()],
            kernels: Kernels::default(),
            reports: Vec::new(),
            foreign: AddressMap::default(),
            relays: 0,
            pool: Vec::new(),
            journal: Journal::default(),
            collected: 0,
        }
    }

    /// The runtime has shut down and freed every signal. What was pending stays in the journal.
    pub fn forget_runtime(&mut self) {
        self.tracks.iter_mut().for_each(|track| track.pending.clear());
        self.foreign.clear();
        self.relays = 0;
        self.pool.clear();
        self.kernels = Kernels::default();
    }

    pub fn pooled_signal(&mut self) -> Option<Signal> {
        self.pool.pop().or_else(|| as_guest(|| Signal::create(false))?)
    }

    /// Before the runtime shuts down: some builds warn on the program's stderr of signals that are left.
    pub fn empty_pool(&mut self) {
        self.pool.drain(..).for_each(Signal::destroy);
    }

    /// Takes the times out of a signal that the program is about to use again. Returns false if
    /// its earlier work has not finished.
    #[inline]
    pub fn vacate(&mut self, handle: u64) -> bool {
        let Some((track, position)) = self.locate(handle) else { return true };
        let finished = self.tracks[track].is_finished(position);
        if finished {
            self.collect(track, position);
            self.count_collected();
        }
        finished
    }

    /// Lets go of a signal that the program destroys.
    pub fn release(&mut self, handle: u64) {
        if !self.vacate(handle)
            && let Some((track, position)) = self.locate(handle)
        {
            self.remove(track, position);
        }
        if self.relays > 0 {
            for pending in self.tracks.iter_mut().flat_map(|track| &mut track.pending) {
                if let Hold::Relayed(original) = &mut pending.hold {
                    original.take_if(|original| original.handle() == handle);
                }
            }
        }
    }

    /// Whether work that completes `signal` can be timed in it. A value other than 1 means that
    /// several pieces of work count it down, and they would overwrite each other's stamps.
    pub fn can_borrow(&mut self, signal: Signal) -> bool {
        self.vacate(signal.handle()) && signal.value() == 1
    }

    pub fn is_borrowed(&self, signal: Signal) -> bool {
        self.foreign.contains_key(&signal.handle())
    }

    /// Starts to await the next piece of work of `track`. A copy must then be [`Flight::confirm`]ed.
    pub fn watch(
        &mut self,
        track: usize,
        signal: Signal,
        hold: Hold,
        operation: Option<Operation>,
    ) {
        let index = self.tracks[track].written;
        if hold != Hold::Pooled {
            signal.set_stamps([0, 0]);
            self.foreign.insert(signal.handle(), (track, index));
        }
        self.relays += usize::from(matches!(hold, Hold::Relayed(_)));
        let started = track != COPIES;
        if started && matches!(hold, Hold::Relayed(_)) {
            signal.on_completion(relay);
        }
        let journal_entry =
            operation.as_ref().and_then(|operation| self.journal.note(self.process, operation));
        let track = &mut self.tracks[track];
        track.pending.push_back(Pending { index, signal, hold, operation, journal_entry, started });
        track.watched = index;
        // The collector read the next place last, on another core.
        track.pending.back().inspect(|&last| prefetch(std::ptr::from_ref(last).wrapping_add(1)));
    }

    /// Says whether the runtime accepted the copy at `index`. The signal of a refused one never fires.
    pub fn confirm(&mut self, index: u64, accepted: bool) {
        let Some(position) = self.tracks[COPIES].position(index) else { return };
        let pending = &mut self.tracks[COPIES].pending[position];
        pending.started = true;
        let relayed = matches!(pending.hold, Hold::Relayed(_)).then_some(pending.signal);
        if accepted {
            relayed.inspect(|signal| signal.on_completion(relay));
        } else {
            self.remove(COPIES, position).journal_entry.inspect(|&entry| self.journal.clear(entry));
            relayed.inspect(|signal| signal.destroy());
        }
    }

    /// Collects up to `most` finished pieces of work of a track, and returns how many.
    pub fn reap(&mut self, track: usize, most: usize) -> usize {
        // A queue starts its packets in order, so nothing finishes far behind one that has not.
        let horizon = if track == COPIES { 1024 } else { 64 };
        let (mut position, mut reaped) = (0, 0);
        while reaped < most && position < horizon.min(self.tracks[track].pending.len()) {
            if self.tracks[track].is_finished(position) {
                self.collect(track, position);
                reaped += 1;
            } else {
                position += 1;
            }
        }
        self.count_collected();
        reaped
    }

    /// The pieces of work that are awaited on one track, or on all.
    pub fn awaited(&self, only: Option<usize>) -> usize {
        let tracks = self
            .tracks
            .iter()
            .enumerate()
            .filter(|(index, _)| only.is_none_or(|only| only == *index));
        tracks.map(|(_, track)| track.pending.len()).sum()
    }

    /// The queue is gone. What had not finished stays in the journal, and its signals are not reused.
    pub fn close_track(&mut self, track: usize, queue_id: u32) {
        self.reap(track, usize::MAX);
        while !self.tracks[track].pending.is_empty() {
            self.remove(track, 0);
        }
        self.reports.push(Report::QueueDestroyed(queue_id));
    }

    pub fn count_untimed(&self) {
        self.process.count(Count::Lost, 2);
        let text = "the runtime could not make a signal, so some GPU work was passed on untimed";
        as_guest(|| notice("gpu", true, text));
    }

    fn locate(&self, handle: u64) -> Option<(usize, usize)> {
        let &(track, index) = self.foreign.get(&handle)?;
        Some((track, self.tracks[track].position(index)?))
    }

    fn remove(&mut self, track: usize, position: usize) -> Pending {
        let list = &mut self.tracks[track].pending;
        let pending = if position == 0 { list.pop_front() } else { list.remove(position) };
        let pending = pending.expect("the position was just found");
        if pending.hold != Hold::Pooled {
            self.foreign.remove(&pending.signal.handle());
            self.relays -= usize::from(pending.hold != Hold::Borrowed);
        }
        pending
    }

    /// They have left the journal, so a crash from now on must count them as lost.
    fn count_collected(&mut self) {
        if self.collected > 0 {
            self.process.count(Count::Held, 2 * std::mem::take(&mut self.collected));
        }
    }

    #[inline]
    fn collect(&mut self, track: usize, position: usize) {
        let Pending { index, signal, hold, operation, journal_entry, .. } =
            self.remove(track, position);
        let track = &mut self.tracks[track];
        // The hardware may advance its read index as late as when it starts the next packet.
        track.taken = track.taken.max(index);
        if let Some(mut operation) = operation {
            operation.times =
                if track.agent.is_some() { signal.stamps() } else { signal.copy_times() };
            self.reports.push(Report::Finished(operation, track.agent));
            self.collected += 1;
        }
        journal_entry.inspect(|&entry| self.journal.clear(entry));
        match hold {
            Hold::Pooled => {
                signal.rearm();
                self.pool.push(signal);
            }
            Hold::Relayed(Some(original)) => {
                if !self.is_borrowed(original) {
                    original.set_stamps(signal.stamps());
                }
                original.complete();
            }
            Hold::Relayed(None) | Hold::Borrowed => {}
        }
    }
}

impl Track {
    pub fn of_queue(agent: u64) -> Self {
        Self { agent: Some(agent), ..Self::default() }
    }

    fn position(&self, index: u64) -> Option<usize> {
        self.pending.binary_search_by_key(&index, |pending| pending.index).ok()
    }

    #[inline]
    fn is_finished(&self, position: usize) -> bool {
        let Pending { signal, hold, started, .. } = self.pending[position];
        signal.value() <= 0
            || (hold == Hold::Borrowed && started && signal.is_stamped(self.agent.is_none()))
    }
}

/// Runs on the runtime's thread when a relayed signal completes. That thread also runs the
/// program's callbacks, which may block, so the collector does not wait for this.
extern "C" fn relay(_value: i64, handle: *mut c_void) -> bool {
    as_guest(|| {
        lock(&Gpu::get()?.flight).vacate(handle as u64);
        // SAFETY: the signal is ours, and only this call destroys it.
        unsafe { Signal::new(handle as u64) }.map(Signal::destroy)
    });
    false
}
