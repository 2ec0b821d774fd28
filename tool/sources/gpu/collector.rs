//! The thread that takes finished work off the GPUs and writes it. It sleeps while there is none.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU64, fence};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, Thread};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};

use super::Gpu;
use super::output::{Output, PreTimed};
use super::timing::Track;
use crate::capture::notice;
use crate::store::notes::Note;
use crate::store::staging::Count;
use crate::sys::thread::as_guest;
use crate::sys::{self, boot_time, lock};

const TICK: Duration = Duration::from_millis(4);
/// How long finished work waits for earlier work that is reported after it.
const HOLD_NS: u64 = 5_000_000;
/// Waking the thread costs the submitter a system call, so it stays up a while after the last work.
const LINGER_NS: u64 = 100_000_000;
/// A thread that returns from a wait needs the track's lock, so that is held for this many notes.
const BATCH: usize = 512;
/// Of one track in one round, so that one busy queue does not keep the others waiting.
const BATCHES: usize = 256;

/// What the thread does. It is a static because every launch reads it.
static STATE: AtomicU8 = AtomicU8::new(ASLEEP);
const AWAKE: u8 = 0;
/// It looks for work a last time. A submitter must wake it, but there may still be work under way.
const DROWSY: u8 = 1;
const ASLEEP: u8 = 2;

/// While this is false, no GPU work is under way.
#[inline(always)]
pub fn is_awake() -> bool {
    STATE.load(Relaxed) != ASLEEP
}

/// This and [`wake`] are for a submitter that has shown its work by a sequentially consistent write.
#[inline(always)]
pub fn will_see_work() -> bool {
    STATE.load(SeqCst) == AWAKE
}

pub fn wake() {
    if !will_see_work() {
        nudge();
    }
}

pub fn wake_after_stores() {
    fence(SeqCst);
    wake();
}

#[cold]
#[inline(never)]
fn nudge() {
    if let Some(gpu) = Gpu::get().filter(|_| STATE.swap(AWAKE, SeqCst) != AWAKE) {
        as_guest(|| gpu.collector.start(gpu).map(|(thread, _)| thread.unpark()));
    }
}

pub fn forget_in_child() {
    STATE.store(ASLEEP, Relaxed);
}

thread_local! {
    static IS_COLLECTOR: Cell<bool> = const { Cell::new(false) };
}

#[derive(Default)]
pub struct Collector {
    /// With its mailbox for operations that were timed elsewhere. It parks between rounds: waiting on
    /// the channel would first spin, on a core that the program may need.
    thread: OnceLock<Option<(Thread, Sender<PreTimed>)>>,
    rounds: AtomicU64,
    flushes_asked: AtomicU64,
    flushes_done: AtomicU64,
    /// Whether the runtime may be called; held while the thread does so, and never while it writes.
    runtime_is_up: Mutex<bool>,
}

impl Collector {
    pub fn submit(&self, gpu: &'static Gpu, operation: PreTimed) {
        gpu.process.count(Count::Held, 2);
        self.start(gpu).map(|(_, mailbox)| mailbox.send(operation));
        wake_after_stores();
    }

    /// `None` if the thread cannot be started.
    pub fn start(&self, gpu: &'static Gpu) -> Option<&(Thread, Sender<PreTimed>)> {
        let start = || {
            let (sender, receiver) = crossbeam_channel::unbounded();
            let thread = sys::thread::spawn("rocprof-gpu", move || run(gpu, &receiver));
            if let Err(error) = &thread {
                notice("gpu", true, &format!("cannot start our thread: {error}"));
            }
            Some((thread.ok()?.thread().clone(), sender))
        };
        as_guest(|| self.thread.get_or_init(start).as_ref())?
    }

    /// Waits until all work that has finished is written. It takes no lock, and does not wake a
    /// sleeping thread, which has nothing to write.
    pub fn flush(&self, patience_ms: u64) {
        let ticket = self.flushes_asked.fetch_add(1, SeqCst) + 1;
        self.hurry_until(patience_ms, || self.flushes_done.load(SeqCst) >= ticket);
    }

    /// Waits for one whole round, or until it has done enough.
    pub fn await_round(&self, is_enough: impl Fn() -> bool) {
        const PATIENCE_MS: u64 = 200;
        if IS_COLLECTOR.get() {
            return;
        }
        let whole = self.rounds.load(SeqCst) + 2;
        self.hurry_until(PATIENCE_MS, || is_enough() || self.rounds.load(SeqCst) >= whole);
    }

    fn hurry_until(&self, patience_ms: u64, is_done: impl Fn() -> bool) {
        let Some(Some((thread, _))) = self.thread.get() else { return };
        sys::retry(patience_ms, || {
            let is_done = !is_awake() || is_done();
            if !is_done {
                thread.unpark();
            }
            is_done.then_some(())
        });
    }

    pub fn resume(&self) {
        *lock(&self.runtime_is_up) = true;
    }

    fn with_runtime<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let is_up = lock(&self.runtime_is_up);
        is_up.then(work)
    }

    /// Keeps the thread out of the runtime for as long as the result is held.
    pub fn keep_out(&self) -> Option<MutexGuard<'_, bool>> {
        sys::lock_soon(&self.runtime_is_up)
    }

    /// At exit. What finishes from now on stays "unfinished", unless the program waits for it.
    pub fn stop(&self) {
        if let Some(mut is_up) = self.keep_out() {
            *is_up = false;
        }
        self.flush(1000);
    }
}

/// Gives the work of one track, or all work, a moment to finish, since it is about to be cut off.
pub fn await_work(gpu: &Gpu, only: Option<&Arc<Track>>) {
    const PATIENCE_MS: u64 = 2000;
    const STALLED_NS: u64 = 250_000_000;
    let mut tracks = only.map_or_else(|| gpu.tracks().clone(), |track| vec![Arc::clone(track)]);
    tracks.retain(|track| !track.is_closed());
    let (mut last, mut since) = (u64::MAX, boot_time());
    sys::retry(PATIENCE_MS, || {
        tracks.iter().for_each(|track| track.harvest(gpu));
        let progress = tracks.iter().map(|track| track.progress()).sum();
        if progress != last {
            (last, since) = (progress, boot_time());
        }
        let is_done = tracks.iter().all(|track| track.is_settled())
            && (only.is_some() || !gpu.signals.reap_relays());
        (is_done || boot_time() - since > STALLED_NS).then_some(())
    });
}

/// Gives all work a moment to finish, and waits until that is written.
pub fn finish_work(gpu: &Gpu) {
    await_work(gpu, None);
    if !gpu.tracks().is_empty() {
        // Chunks that were handed back are recycled only in a round.
        wake_after_stores();
    }
    gpu.collector.flush(10_000);
}

fn run(gpu: &'static Gpu, mailbox: &Receiver<PreTimed>) {
    IS_COLLECTOR.set(true);
    let collector = &gpu.collector;
    let mut round = Round { gpu, output: Output::new(gpu.process), timed: Vec::new() };
    let mut last_work = boot_time();
    loop {
        let (now, flush) = (boot_time(), collector.flushes_asked.load(SeqCst));
        // A panic is counted; the thread must go on, or a packet that has stalled would never run.
        as_guest(|| {
            mailbox.try_iter().for_each(|operation| round.output.add_pre_timed(operation));
            round.run(now.saturating_sub(HOLD_NS), flush > collector.flushes_done.load(SeqCst));
        });
        collector.flushes_done.store(flush, SeqCst);
        collector.rounds.fetch_add(1, SeqCst);
        let is_busy = || {
            !mailbox.is_empty()
                || collector.flushes_asked.load(SeqCst) > flush
                || collector.with_runtime(|| has_work(gpu)) == Some(true)
        };
        if round.output.take_activity() || is_busy() {
            last_work = now;
        }
        if now.saturating_sub(last_work) > LINGER_NS {
            // Whoever submits after this store wakes us; whoever did before is seen by the test.
            STATE.store(DROWSY, SeqCst);
            if !is_busy() && STATE.compare_exchange(DROWSY, ASLEEP, SeqCst, SeqCst).is_ok() {
                thread::park();
            }
            STATE.store(AWAKE, SeqCst);
            last_work = boot_time();
        } else {
            thread::park_timeout(TICK);
        }
    }
}

/// The queues come first: what has been published by then has its notes.
fn has_work(gpu: &Gpu) -> bool {
    gpu.queues.have_unpublished()
        || gpu
            .tracks()
            .iter()
            .any(|track| !track.is_settled() || track.has_timed() || track.is_closed())
        || gpu.signals.reap_relays()
}

struct Round {
    gpu: &'static Gpu,
    output: Output,
    timed: Vec<&'static Note>,
}

impl Round {
    /// Writes the events up to `until`, or with `flushing` all that there are.
    fn run(&mut self, until: u64, flushing: bool) {
        let gpu = self.gpu;
        let tracks = gpu.tracks().clone();
        tracks.iter().for_each(|track| self.collect(track, flushing));
        self.output.release(until, flushing);
        gpu.collector.with_runtime(|| {
            gpu.signals.reap_relays();
            gpu.chunks.recycle();
            gpu.queues.publish_stalled();
        });
    }

    fn collect(&mut self, track: &Arc<Track>, flushing: bool) {
        let (gpu, is_closed) = (self.gpu, track.is_closed());
        for _ in 0..if flushing { 16 * BATCHES } else { BATCHES } {
            let progress = track.progress();
            gpu.collector.with_runtime(|| {
                if gpu.chunks.are_scarce() {
                    gpu.chunks.recycle();
                }
                track.harvest_some(gpu, BATCH as u64);
            });
            let not_before = track.take_timed(&mut self.timed);
            self.output.add_notes(track.place, &self.timed, not_before);
            self.timed.clear();
            if track.progress() - progress < BATCH as u64 / 2 {
                break;
            }
        }
        if is_closed {
            self.output.retire(track.place.queue);
            let mut tracks = gpu.tracks.write().unwrap_or_else(PoisonError::into_inner);
            tracks.retain(|other| !Arc::ptr_eq(other, track));
        }
    }
}
