//! The work of one queue or lane of copies, in the order of submission.
//!
//! A submitter writes notes with the track's [`NoteWriter`]. The harvest, which any thread may do, gives
//! them their times. The two share a lock only once in a chunk.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, PoisonError};

use super::chunks::{Chunk, NOTES, NoteRef, Source};
use super::ticks::{Converter, TimeChecker};
use crate::format::operation::Place;
use crate::sources::gpu::losses::Loss;
use crate::sources::gpu::{Gpu, below, rocr};
use crate::store::notes::{Note, State};
use crate::sys::lock;
use crate::sys::thread::as_guest;

/// A queue starts its packets in order, and no GPU runs this many of one queue at once.
const MOST_RUNNING: usize = 4096;
/// Copies finish in any order, but only a few engines work on them.
const MOST_RUNNING_COPIES: usize = 1024;

pub struct Track {
    pub place: Place,
    /// The GPU whose ticks the stamps are in. Copies have none: the runtime converts their times.
    agent: Option<u64>,
    /// The notes written, and how many of those need no more harvesting.
    noted: AtomicU64,
    settled: OwnCacheLine<AtomicU64>,
    /// Its queue is gone. What has not finished stays in its notes, and its signals are not reused.
    closed: AtomicBool,
    harvest: Mutex<Harvest>,
}

/// On a cache line that the submitter does not write.
#[repr(align(64))]
struct OwnCacheLine<T>(T);

struct Harvest {
    /// The first holds the note `next`.
    chunks: VecDeque<&'static Chunk>,
    next: u64,
    /// Before `next` and unfinished, each with a time before which it cannot have started.
    running: Vec<(NoteRef, u64)>,
    timed: Vec<&'static Note>,
    converter: Converter,
    checker: TimeChecker,
    /// Of the work that was seen to finish last.
    latest: [u64; 2],
}

impl Track {
    pub fn is_settled(&self) -> bool {
        self.settled.0.load(Acquire) == self.noted.load(Acquire)
    }

    /// Rises whenever work finishes.
    pub fn progress(&self) -> u64 {
        self.settled.0.load(Acquire)
    }

    pub fn is_copies(&self) -> bool {
        self.agent.is_none()
    }

    pub fn close(&self) {
        self.closed.store(true, Release);
    }

    pub fn is_closed(&self) -> bool {
        self.closed.load(Acquire)
    }

    /// Moves the times of all finished work into its notes, where they outlive the process.
    pub fn harvest(&self, gpu: &Gpu) {
        self.harvest_some(gpu, u64::MAX);
    }

    /// The same for up to `most` further notes.
    pub fn harvest_some(&self, gpu: &Gpu, most: u64) {
        if !self.is_settled() {
            self.reap(gpu, &mut lock(&self.harvest), most);
        }
    }

    /// Swaps the notes that have their times into the empty `timed`. Returns a time before which
    /// none of the work that still runs has started.
    pub fn take_timed(&self, timed: &mut Vec<&'static Note>) -> u64 {
        let mut harvest = lock(&self.harvest);
        std::mem::swap(timed, &mut harvest.timed);
        let oldest = harvest.running.first().filter(|_| !self.is_copies() && !self.is_closed());
        oldest.map_or(u64::MAX, |&(_, not_before)| not_before)
    }

    pub fn has_timed(&self) -> bool {
        !lock(&self.harvest).timed.is_empty()
    }

    fn reap(&self, gpu: &Gpu, harvest: &mut Harvest, most: u64) {
        if self.is_closed() {
            return;
        }
        let reader = StampReader { gpu, agent: self.agent, trusts_stamps: below::has_tool_below() };
        let mut running = std::mem::take(&mut harvest.running);
        reader.revisit(harvest, &mut running);
        let end = self.noted.load(Acquire).min(harvest.next.saturating_add(most));
        let most_running = if self.is_copies() { MOST_RUNNING_COPIES } else { MOST_RUNNING };
        while harvest.next < end && running.len() < most_running {
            let note_ref = NoteRef::new(harvest.chunks[0], harvest.next);
            let is_behind = !running.is_empty() && note_ref.note().waits_its_turn();
            if reader.has_finished(note_ref) {
                if is_behind {
                    // They have finished too by now, and should keep their order.
                    reader.revisit(harvest, &mut running);
                }
                reader.take_times(harvest, note_ref);
            } else if is_behind {
                break;
            } else {
                let [start, end] = harvest.latest;
                // Another thread may cancel it, and its chunk must not be recycled before we know.
                note_ref.pin();
                running.push((
                    note_ref,
                    if note_ref.note().waits_its_turn() { end } else { start.saturating_sub(1) },
                ));
            }
            harvest.next += 1;
            if harvest.next.is_multiple_of(NOTES as u64) {
                harvest.chunks.pop_front().into_iter().for_each(|chunk| gpu.chunks.spend(chunk));
            }
        }
        self.settled.0.store(harvest.next - running.len() as u64, Release);
        harvest.running = running;
    }
}

struct StampReader<'a> {
    gpu: &'a Gpu,
    agent: Option<u64>,
    /// A tool below us may keep a signal above 0 for a while after its kernel has finished.
    trusts_stamps: bool,
}

impl StampReader<'_> {
    #[inline(never)]
    fn revisit(&self, harvest: &mut Harvest, running: &mut Vec<(NoteRef, u64)>) {
        for (note_ref, _) in
            running.extract_if(.., |&mut (note_ref, _)| self.has_finished(note_ref))
        {
            self.take_times(harvest, note_ref);
            note_ref.unpin();
        }
    }

    #[inline(always)]
    fn has_finished(&self, note_ref: NoteRef) -> bool {
        if let Source::Borrowed(handle) = note_ref.source() {
            self.gpu.signals.poll(handle);
        }
        let signal = note_ref.signal();
        signal.value() <= 0
            || (self.trusts_stamps && self.agent.is_some() && signal.is_stamped(false))
    }

    #[inline(always)]
    fn take_times(&self, harvest: &mut Harvest, note_ref: NoteRef) {
        let (note, signal) = (note_ref.note(), note_ref.signal());
        if !note.is(State::Running) {
            return;
        }
        let times = match self.agent {
            Some(agent) => harvest.converter.of_kernel(agent, signal.stamps()),
            None if note_ref.source() == Source::Host => signal.stamps(),
            None => {
                let moved = note_ref.source() == Source::Moved;
                let times = if moved { signal.stamps() } else { signal.copy_times() };
                if times.contains(&0) {
                    note.set(State::Free);
                    return Loss::NoCopyTimes.count(self.gpu.process, 1);
                }
                harvest.converter.nanoseconds(times)
            }
        };
        let times =
            harvest.checker.times(self.gpu.process, times, || note.operation().correlation_id);
        harvest.latest = times;
        note.finish(times);
        harvest.timed.push(note);
    }
}

/// Writes the notes of a track. There is one, and its owner serialises the submitters.
pub struct NoteWriter {
    /// `None` when the next note is the first of a chunk that has not been taken yet.
    chunk: Option<&'static Chunk>,
    noted: u64,
    track: Arc<Track>,
}

impl NoteWriter {
    /// Starts a track. `agent` is the runtime's handle of a queue's GPU.
    pub fn new(gpu: &Gpu, place: Place, agent: Option<u64>) -> Self {
        let harvest = Harvest {
            chunks: VecDeque::new(),
            next: 0,
            running: Vec::new(),
            timed: Vec::new(),
            converter: Converter::new(rocr::clock_rate().unwrap_or(0)),
            checker: TimeChecker::default(),
            latest: [0; 2],
        };
        let track = Arc::new(Track {
            place,
            agent,
            noted: AtomicU64::new(0),
            settled: OwnCacheLine(AtomicU64::new(0)),
            closed: AtomicBool::new(false),
            harvest: Mutex::new(harvest),
        });
        gpu.tracks.write().unwrap_or_else(PoisonError::into_inner).push(Arc::clone(&track));
        Self { chunk: None, noted: 0, track }
    }

    pub fn track(&self) -> &Arc<Track> {
        &self.track
    }

    /// The next note, if it is at hand.
    #[inline(always)]
    pub fn ready_note(&self) -> Option<NoteRef> {
        Some(NoteRef::new(self.chunk?, self.noted))
    }

    /// The next note. If there is none, the work is counted as lost.
    #[inline]
    pub fn next_note(&mut self, gpu: &'static Gpu) -> Option<NoteRef> {
        if self.chunk.is_none() {
            self.take_chunk(gpu);
        }
        self.ready_note()
    }

    #[cold]
    fn take_chunk(&mut self, gpu: &'static Gpu) {
        let take = || {
            // Only a device that outruns the collector gets here. This never waits for the GPU.
            if gpu.chunks.are_scarce() {
                gpu.collector.await_round(|| !gpu.chunks.are_scarce());
            }
            let chunk = gpu.chunks.take(gpu.process, self.track.place)?;
            lock(&self.track.harvest).chunks.push_back(chunk);
            Some(chunk)
        };
        self.chunk = as_guest(take).flatten();
        if self.chunk.is_none() {
            Loss::NoSignal.count(gpu.process, 1);
        }
    }

    /// Hands the next note to the harvest, once it has been started or cancelled.
    #[inline(always)]
    pub fn advance(&mut self) {
        self.noted += 1;
        self.track.noted.store(self.noted, Release);
        if self.noted.is_multiple_of(NOTES as u64) {
            self.chunk = None;
        }
    }

    /// Skips the rest of the chunk, so that it can be recycled without further work.
    pub fn return_chunk(&mut self) {
        while let Some(note_ref) = self.ready_note() {
            note_ref.cancel();
            self.advance();
        }
    }
}
