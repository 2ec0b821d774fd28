//! Notes with their signals, which are handed to a submitter and taken back a sheet at a time.
//!
//! A signal belongs to a note and not to a slot of the ring, because the GPU may free a slot while
//! its kernel still runs.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::capture::Process;
use crate::format::operation::Place;
use crate::settings::Options;
use crate::sources::gpu::signal::Signal;
use crate::store::notes::{Note, Notebook, Sheet, State};
use crate::store::staging::Count;
use crate::sys::lock;
use crate::sys::mapping::Mapping;

pub const NOTES: usize = Sheet::NOTES;
/// With their signals, this many take some 13 MiB.
const PLENTY: usize = 512;

pub struct Chunk {
    sheet: &'static Sheet,
    /// Made by the runtime, since other tools hand them to it. Each is 1 until its note is finished.
    signals: [AtomicU64; NOTES],
    /// The program's signal that a note's work completes, or [`OWN`], [`MOVED`] or [`HOST`].
    sources: [AtomicU64; NOTES],
    /// The relays and the harvests that still wait for one of these signals.
    pins: AtomicU32,
}

const OWN: u64 = 0;
const MOVED: u64 = 1;
const HOST: u64 = 2;

/// Where the times of a note are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Own,
    Borrowed(u64),
    /// They were borrowed, and have been moved to the note's own signal.
    Moved,
    /// The host has taken them, and put them in the note's own signal as nanoseconds.
    Host,
}

/// One note of a chunk.
#[derive(Clone, Copy)]
pub struct NoteRef {
    chunk: &'static Chunk,
    place: usize,
}

impl NoteRef {
    #[inline(always)]
    pub(super) fn new(chunk: &'static Chunk, number: u64) -> Self {
        Self { chunk, place: number as usize % NOTES }
    }

    #[inline(always)]
    pub fn note(self) -> &'static Note {
        &self.chunk.sheet.notes[self.place % NOTES]
    }

    #[inline(always)]
    #[expect(unsafe_code)]
    pub fn signal(self) -> Signal {
        // SAFETY: a chunk has live signals from when it is taken until it is spare again.
        unsafe { Signal::new(self.chunk.signals[self.place % NOTES].load(Relaxed)) }
    }

    #[inline(always)]
    pub(super) fn source(self) -> Source {
        match self.chunk.sources[self.place % NOTES].load(Acquire) {
            OWN => Source::Own,
            MOVED => Source::Moved,
            HOST => Source::Host,
            handle => Source::Borrowed(handle),
        }
    }

    pub(super) fn borrow(self, signal: Signal) {
        self.chunk.sources[self.place].store(signal.handle(), Release);
    }

    /// Finishes the note with times that were in a borrowed signal.
    pub(super) fn move_in(self, times: [u64; 2]) {
        self.chunk.sources[self.place].store(MOVED, Release);
        self.signal().reset(times, 0);
    }

    /// Finishes the note of a copy whose own signal no GPU was given.
    pub fn finish_at(self, nanoseconds: [u64; 2]) {
        self.chunk.sources[self.place].store(HOST, Release);
        self.signal().reset(nanoseconds, 0);
    }

    /// Gives the note up. Its own signal must be in no packet.
    pub fn cancel(self) {
        self.note().set(State::Free);
        self.move_in([0; 2]);
    }

    pub(super) fn pin(self) {
        self.chunk.pins.fetch_add(1, Relaxed);
    }

    pub(super) fn unpin(self) {
        self.chunk.pins.fetch_sub(1, Release);
    }
}

impl Chunk {
    fn note_refs(&'static self) -> impl DoubleEndedIterator<Item = NoteRef> {
        (0..NOTES).map(move |place| NoteRef { chunk: self, place })
    }

    /// Another tool that traces our kernels adds 1 to their signals, and takes it back only later.
    fn is_done(&'static self) -> bool {
        // From the end, where a note that is still in use most likely is.
        self.note_refs().rev().all(|note_ref| note_ref.note().is(State::Free))
            && self.pins.load(Acquire) == 0
            && self.note_refs().all(|note_ref| note_ref.signal().value() <= 0)
    }

    /// Gives it signals. If the runtime runs out of them, it has none.
    fn arm(&'static self) -> bool {
        let signals: Vec<_> = (0..NOTES).map_while(|_| Signal::create(1)).collect();
        if signals.len() < NOTES {
            signals.into_iter().for_each(Signal::destroy);
            return false;
        }
        self.signals
            .iter()
            .zip(signals)
            .for_each(|(place, one)| place.store(one.handle(), Relaxed));
        true
    }
}

/// All chunks of the process. There are as many as the backlog has needed, and they are never freed.
#[derive(Default)]
pub struct Chunks {
    pool: Mutex<Pool>,
    /// Full, and waiting for their notes to be written. Submitters never need this lock.
    spent: Mutex<Vec<&'static Chunk>>,
}

#[derive(Default)]
struct Pool {
    spare: Vec<&'static Chunk>,
    /// Spare, and without signals.
    unarmed: Vec<&'static Chunk>,
    made: usize,
    sequence: u64,
}

impl Chunks {
    /// Whether the next [`Chunks::take`] would make a large backlog larger.
    pub fn are_scarce(&self) -> bool {
        let pool = lock(&self.pool);
        pool.spare.is_empty() && pool.made - pool.unarmed.len() >= PLENTY
    }

    /// `None` if there is no memory, or the runtime makes no signals.
    pub(super) fn take(&self, process: &Process, place: Place) -> Option<&'static Chunk> {
        let mut pool = lock(&self.pool);
        pool.sequence += 1;
        let sequence = pool.sequence;
        let chunk = match pool.spare.pop() {
            Some(chunk) => chunk,
            None => {
                let chunk = pool.unarmed.pop().or_else(|| pool.add_notebook(process))?;
                drop(pool);
                if !chunk.arm() {
                    lock(&self.pool).unarmed.push(chunk);
                    return None;
                }
                chunk
            }
        };
        chunk.sheet.assign(
            sequence,
            place,
            !process.settings.options.intersects(Options::NO_LANE_LABELS),
        );
        Some(chunk)
    }

    pub(super) fn spend(&self, chunk: &'static Chunk) {
        lock(&self.spent).push(chunk);
    }

    /// Makes spare those whose work is all in the trace.
    pub fn recycle(&self) {
        let done: Vec<_> = lock(&self.spent).extract_if(.., |chunk| chunk.is_done()).collect();
        for chunk in done {
            for note_ref in chunk.note_refs() {
                note_ref.signal().reset([0; 2], 1);
                chunk.sources[note_ref.place].store(OWN, Relaxed);
            }
            lock(&self.pool).spare.push(chunk);
        }
    }

    /// Before the runtime shuts down: some builds warn on the program's stderr of signals that are left.
    pub fn destroy_spare_signals(&self) {
        let Pool { spare, unarmed, .. } = &mut *lock(&self.pool);
        spare
            .iter()
            .flat_map(|chunk| chunk.note_refs())
            .for_each(|note_ref| note_ref.signal().destroy());
        unarmed.append(spare);
    }

    /// The runtime has shut down and freed every signal. Unfinished notes stay in their files.
    pub fn forget_runtime(&self) {
        lock(&self.spent).clear();
        let Pool { spare, unarmed, made, .. } = &mut *lock(&self.pool);
        unarmed.append(spare);
        *made = unarmed.len();
    }
}

impl Pool {
    fn add_notebook(&mut self, process: &Process) -> Option<&'static Chunk> {
        let notebook = match process.store.stage::<Notebook>("notes", 0) {
            Ok((notebook, _)) => notebook,
            Err(_) => {
                process.count(Count::UnstagedNotebooks, 1);
                Mapping::anonymous().ok()?
            }
        };
        let notebook: &'static Mapping<_> = Box::leak(Box::new(notebook));
        let chunk = |sheet| {
            let [signals, sources] = [(); 2].map(|()| [const { AtomicU64::new(0) }; NOTES]);
            &*Box::leak(Box::new(Chunk { sheet, signals, sources, pins: AtomicU32::new(0) }))
        };
        self.unarmed.extend(notebook.0.iter().rev().map(chunk));
        self.made += notebook.0.len();
        self.unarmed.pop()
    }
}
