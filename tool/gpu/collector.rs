//! The thread that takes finished work off the GPUs and writes it. It sleeps while there is none.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};

use super::Gpu;
use super::flight::Report;
use super::operation::Operation;
use super::output::Output;
use super::queue::Queue;
use super::rocr;
use super::ticks::Converter;
use crate::capture::notice;
use crate::store::staging::Count;
use crate::sys::thread::as_guest;
use crate::sys::{self, boot_time, lock};

const TICK: Duration = Duration::from_millis(4);
/// How long finished work waits for earlier work that is reported after it.
const HOLD_NS: u64 = 5_000_000;
/// Waking the thread costs the submitter a system call, so it stays up a while after the last work.
const LINGER_NS: u64 = 100_000_000;
/// Submitters wait for the flight's lock while a batch is collected.
const BATCH: usize = 64;

#[derive(Default)]
pub struct Collector {
    /// With its mailbox for operations that were timed elsewhere. It parks between rounds: waiting on
    /// the channel would first spin, on a core that the program may need.
    thread: OnceLock<Option<(Thread, Sender<Operation>)>>,
    awake: AtomicBool,
    /// Whether the thread knows that a queue is behind.
    hurrying: AtomicBool,
    flushes_asked: AtomicU64,
    flushes_done: AtomicU64,
    /// Whether the runtime may be called; held while the thread does so.
    runtime_is_up: Mutex<bool>,
}

impl Collector {
    /// Called after every submission.
    #[inline]
    pub fn wake(&self, gpu: &'static Gpu) {
        if !self.awake.load(SeqCst) && !self.awake.swap(true, SeqCst) {
            self.nudge(gpu);
        }
    }

    /// A queue has packets waiting.
    pub fn hurry(&self, gpu: &'static Gpu) {
        if !self.hurrying.swap(true, SeqCst) {
            self.awake.store(true, SeqCst);
            self.nudge(gpu);
        }
    }

    pub fn submit(&self, gpu: &'static Gpu, operation: Operation) {
        gpu.process.count(Count::Held, 2);
        self.start(gpu).map(|(_, mailbox)| mailbox.send(operation));
        self.wake(gpu);
    }

    fn nudge(&self, gpu: &'static Gpu) {
        self.start(gpu).inspect(|(thread, _)| thread.unpark());
    }

    /// `None` if the thread cannot be started.
    pub fn start(&self, gpu: &'static Gpu) -> Option<&(Thread, Sender<Operation>)> {
        let start = || {
            let (sender, receiver) = crossbeam_channel::unbounded();
            let thread = sys::thread::spawn("rocprof-gpu", move || run(gpu, &receiver));
            let thread = thread.inspect_err(|error| {
                notice("gpu", true, &format!("cannot start our thread: {error}"))
            });
            Some((thread.ok()?.thread().clone(), sender))
        };
        as_guest(|| self.thread.get_or_init(start).as_ref())?
    }

    /// Waits until all work that has finished is written. It takes no lock, and does not wake a
    /// sleeping thread, which has nothing to write.
    pub fn flush(&self, patience_ms: u64) {
        let ticket = self.flushes_asked.fetch_add(1, SeqCst) + 1;
        if self.awake.load(SeqCst)
            && let Some(Some((thread, _))) = self.thread.get()
        {
            thread.unpark();
        }
        sys::retry(patience_ms, || {
            (!self.awake.load(SeqCst) || self.flushes_done.load(SeqCst) >= ticket).then_some(())
        });
    }

    pub fn resume(&self) {
        *lock(&self.runtime_is_up) = true;
    }

    /// Keeps the thread out of the runtime for as long as the result is held.
    pub fn keep_out(&self) -> Option<MutexGuard<'_, bool>> {
        sys::lock_soon(&self.runtime_is_up)
    }

    /// At exit. What finishes from now on could not be written any more, and stays "unfinished".
    pub fn stop(&self) {
        self.keep_out().iter_mut().for_each(|up| **up = false);
        self.flush(1000);
    }
}

/// Gives the work of one queue, or all work, a moment to finish, since it is about to be cut off.
/// For all work, it also waits until that is written.
pub fn settle(gpu: &'static Gpu, queue: Option<&Queue>) {
    const PATIENCE_MS: u64 = 2000;
    const STALLED_NS: u64 = 250_000_000;
    let (mut last, mut progress) = (usize::MAX, boot_time());
    sys::retry(PATIENCE_MS, || {
        let Some(mut flight) = sys::lock_soon(&gpu.flight) else { return Some(()) };
        let only = queue.map(|queue| queue.track);
        let reaped: usize = only
            .map_or(0..flight.tracks.len(), |track| track..track + 1)
            .map(|track| flight.reap(track, usize::MAX))
            .sum();
        let awaited = flight.awaited(only);
        if reaped > 0 || awaited != last {
            (last, progress) = (awaited, boot_time());
        }
        let behind = gpu
            .queues
            .all()
            .any(|one| only.is_none_or(|track| track == one.track) && one.behind.load(SeqCst));
        ((awaited == 0 && !behind) || boot_time() - progress > STALLED_NS).then_some(())
    });
    if queue.is_none() {
        gpu.collector.flush(10_000);
    }
}

fn run(gpu: &'static Gpu, mailbox: &Receiver<Operation>) {
    let collector = &gpu.collector;
    let mut output = Output::new(gpu.process);
    let mut reports = Vec::new();
    let mut last_work = boot_time();
    loop {
        let (now, flush) = (boot_time(), collector.flushes_asked.load(SeqCst));
        // A panic is counted; the thread must go on, or a queue that is behind would never move.
        let pause = as_guest(|| {
            mailbox.try_iter().for_each(|operation| output.add(operation));
            let pause = collect(gpu, &mut reports, &mut output);
            let flushing = flush > collector.flushes_done.load(SeqCst);
            output.release(if flushing { u64::MAX } else { now.saturating_sub(HOLD_NS) });
            pause
        });
        collector.flushes_done.store(flush, SeqCst);
        let is_busy = || {
            let flight = lock(&gpu.flight);
            flight.awaited(None) > 0 || !flight.reports.is_empty() || !mailbox.is_empty()
        };
        if output.take_activity() || is_busy() {
            last_work = now;
        }
        if now.saturating_sub(last_work) > LINGER_NS && !collector.hurrying.load(SeqCst) {
            // Whoever submits after this store wakes us; whoever did before is seen by the test.
            collector.awake.store(false, SeqCst);
            if !is_busy() {
                thread::park();
            }
            collector.awake.store(true, SeqCst);
            last_work = boot_time();
        } else {
            thread::park_timeout(pause.unwrap_or(TICK));
        }
    }
}

/// Moves finished work to the output and waiting packets to the hardware. Returns when to look again.
fn collect(gpu: &Gpu, reports: &mut Vec<Report>, output: &mut Output) -> Duration {
    let runtime_is_up = lock(&gpu.collector.runtime_is_up);
    let Some(rate) = runtime_is_up.then(rocr::clock_rate).flatten() else {
        gpu.collector.hurrying.store(false, SeqCst);
        return TICK;
    };
    let mut converter = Converter::new(rate);
    let tracks = lock(&gpu.flight).tracks.len();
    for track in 0..tracks {
        // Bounded, so that one busy queue does not keep the others waiting.
        for _ in 0..1024 {
            let mut flight = lock(&gpu.flight);
            let reaped = flight.reap(track, BATCH);
            std::mem::swap(reports, &mut flight.reports);
            drop(flight);
            for report in reports.drain(..) {
                match report {
                    Report::Finished(mut operation, agent) => {
                        operation.times = converter.nanoseconds(agent, operation.times);
                        output.add(operation);
                    }
                    Report::QueueDestroyed(queue) => output.retire(queue),
                }
            }
            if reaped < BATCH {
                break;
            }
        }
    }
    gpu.collector.hurrying.store(false, SeqCst);
    let Some(smallest_ring) = gpu.queues.all().filter_map(|queue| queue.catch_up(gpu)).min() else {
        return TICK;
    };
    gpu.collector.hurrying.store(true, SeqCst);
    // Before a quarter of the ring can have run, at a microsecond a packet.
    Duration::from_micros(smallest_ring / 4).clamp(Duration::from_micros(50), TICK)
}
