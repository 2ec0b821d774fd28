//! An intercepted queue: who queued each packet, and when the runtime may pass packets on.
//!
//! The program writes to one ring, and at each doorbell the runtime copies its packets through our
//! handler to the hardware's ring. If that one is full, or a batch wraps around, the runtime aborts
//! or corrupts its heap. Holding the submitter would hang a program that fills the queue behind a
//! wait which it releases afterwards. So packets that do not fit yet stay in the program's ring,
//! where they hold the program up no sooner than a real queue would, and the collector rings for them.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicU64, AtomicUsize};
use std::sync::{Mutex, MutexGuard, OnceLock};

use super::dispatch::{INVALID, Packet};
use super::flight::{Flight, Track};
use super::rocr::{self, rocr};
use super::{Gpu, packet_origin};
use crate::capture::Thread;
use crate::capture::thread::Origin;
use crate::format::events;
use crate::sys::thread::as_guest;
use crate::sys::{lock, retry};

/// More than the driver allows one process.
const MAX_QUEUES: usize = 1024;
/// What one packet can become: itself, a barrier and a marker.
const WORST_GROWTH: u64 = 3;
/// The runtime wants a free slot for a packet of its own, and one more.
const RUNTIME_SLOTS: u64 = 3;

thread_local! {
    /// Another tool's handler may ring a doorbell from inside ours.
    static RINGING: Cell<bool> = const { Cell::new(false) };
}

/// Our wrapper around the one cooperative queue of an agent, which all its users share.
pub struct Cooperative {
    pub agent: u64,
    pub handle: usize,
    pub users: usize,
}

/// The places of the queues. Every store to a signal looks here, so that takes no lock.
pub struct Queues {
    doorbells: [AtomicU64; MAX_QUEUES],
    handles: [AtomicU64; MAX_QUEUES],
    places: [OnceLock<Box<Queue>>; MAX_QUEUES],
    used: AtomicUsize,
    pub cooperative: Mutex<Vec<Cooperative>>,
}

impl Default for Queues {
    fn default() -> Self {
        Self {
            doorbells: [const { AtomicU64::new(0) }; _],
            handles: [const { AtomicU64::new(0) }; _],
            places: [const { OnceLock::new() }; _],
            used: AtomicUsize::new(0),
            cooperative: Mutex::default(),
        }
    }
}

impl Queues {
    #[inline]
    pub fn by_doorbell(&self, signal: u64) -> Option<&Queue> {
        self.find(&self.doorbells, signal)
    }

    #[inline]
    pub fn by_handle(&self, queue: rocr::Queue) -> Option<&Queue> {
        self.find(&self.handles, queue as u64)
    }

    #[inline]
    fn find(&self, keys: &[AtomicU64; MAX_QUEUES], key: u64) -> Option<&Queue> {
        let place = keys[..self.used.load(Acquire)]
            .iter()
            .position(|known| known.load(Acquire) == key && key != 0)?;
        self.places[place].get().map(Box::as_ref)
    }

    pub fn all(&self) -> impl Iterator<Item = &Queue> {
        self.places[..self.used.load(Acquire)]
            .iter()
            .filter_map(|place| place.get().map(Box::as_ref))
    }

    /// Starts to track an intercept queue that the runtime has just made.
    ///
    /// # Safety
    /// `handle` must stay valid until [`Queue::close`].
    pub unsafe fn add(
        &self,
        gpu: &Gpu,
        handle: rocr::Queue,
        agent: u64,
        agent_id: u32,
    ) -> Option<&Queue> {
        // Without the collector, packets that have to wait would wait for ever.
        Gpu::get().filter(|gpu| gpu.collector.start(gpu).is_some())?;
        // SAFETY: by the caller's promise.
        let head = unsafe { &*handle };
        let take =
            |known: &AtomicU64| known.compare_exchange(0, handle as u64, Acquire, Relaxed).is_ok();
        let place = self.handles.iter().position(take)?;
        let queue = self.places[place]
            .get_or_init(|| Box::new(Queue { track: place + 1, ..Queue::default() }));
        let (id, size) = (gpu.process.new_queue_id(), head.size.into());
        *lock(&queue.feed) = Feed { id, agent: agent_id, size, ..Feed::default() };
        *lock(&queue.ring) = Some(Ring {
            handle,
            slots: head.ring,
            doorbell: head.doorbell,
            size,
            fitting_until: Cell::new(0),
        });
        let mut flight = lock(&gpu.flight);
        let tracks = flight.tracks.len().max(queue.track + 1);
        flight.tracks.resize_with(tracks, Track::default);
        flight.tracks[queue.track] = Track::of_queue(agent);
        drop(flight);
        self.doorbells[place].store(head.doorbell, Release);
        self.used.fetch_max(place + 1, Release);
        gpu.process.fact(&events::Queue {
            queue_id: id,
            agent_id,
            hsa_id: head.id,
            size: head.size,
        });
        Some(queue)
    }
}

/// The ring that the program writes to.
struct Ring {
    handle: rocr::Queue,
    slots: *mut Packet,
    doorbell: u64,
    size: u64,
    /// Packets up to this index were found to fit. Room only grows, so most doorbells need not ask.
    fitting_until: Cell<u64>,
}

// SAFETY: the runtime's queues may be used from any thread.
unsafe impl Send for Ring {}

impl Ring {
    /// The packets that are reserved and that the runtime has not passed on.
    fn waiting(&self) -> std::ops::Range<u64> {
        // SAFETY: the queue is valid for as long as it has a `Ring`.
        unsafe {
            (rocr().hsa_queue_load_read_index_scacquire)(self.handle)
                ..(rocr().hsa_queue_load_write_index_scacquire)(self.handle)
        }
    }

    fn header(&self, index: u64) -> &AtomicU16 {
        // SAFETY: the ring has `size` packets, a power of two, each starting with its header.
        unsafe { AtomicU16::from_ptr(self.slots.add((index & (self.size - 1)) as usize).cast()) }
    }

    fn is_ready(&self, index: u64) -> bool {
        self.header(index).load(Acquire) as u8 != INVALID
    }

    /// Has the runtime pass on the ready packets; with `stop`, only those before that ready one.
    fn pass_on(&self, last: u64, stop: Option<u64>) {
        let hidden =
            stop.map(|stop| (self.header(stop), self.header(stop).swap(INVALID.into(), Relaxed)));
        RINGING.set(true);
        // SAFETY: the doorbell is this queue's.
        unsafe { (rocr().hsa_signal_store_screlease)(self.doorbell, last as i64) };
        RINGING.set(false);
        hidden.inspect(|(place, header)| place.store(*header, Release));
    }
}

/// What the handler needs.
#[derive(Default)]
pub struct Feed {
    pub id: u32,
    pub agent: u32,
    pub size: u64,
    /// The correlation id of the last copy or fill that was given its size.
    pub last_transfer: u64,
    pub out: Vec<Packet>,
    /// Who reserved which packets. The thread that rings may be another, and so may ours.
    origins: VecDeque<(std::ops::Range<u64>, Origin)>,
}

impl Feed {
    pub fn origin_of(&mut self, index: u64) -> Option<Origin> {
        while self.origins.pop_front_if(|(packets, _)| packets.end <= index).is_some() {}
        match self.origins.front() {
            Some((packets, origin)) if packets.contains(&index) => Some(*origin),
            _ => Thread::current().map(packet_origin),
        }
    }
}

#[derive(Default)]
pub struct Queue {
    /// Its place among the flight's tracks.
    pub track: usize,
    /// Held while reserving and while ringing, so that no packet slips in as we count them.
    ring: Mutex<Option<Ring>>,
    pub feed: Mutex<Feed>,
    /// The doorbell has rung for packets that are not passed on yet.
    pub behind: AtomicBool,
}

impl Queue {
    /// Runs `reserve`, which moves the write index and returns the packets that it got.
    #[inline]
    pub fn reserving<R>(&self, reserve: impl FnOnce() -> (R, std::ops::Range<u64>)) -> R {
        let Some(thread) = Thread::current().filter(|_| !RINGING.get()) else { return reserve().0 };
        let _ring = lock(&self.ring);
        let (result, packets) = reserve();
        if !packets.is_empty() {
            lock(&self.feed).origins.push_back((packets, packet_origin(thread)));
        }
        result
    }

    /// The program rings the doorbell. Returns false if the caller should just pass the store on.
    pub fn ring(&self, gpu: &'static Gpu) -> bool {
        let rung = !RINGING.get()
            && lock(&self.ring).as_ref().map(|ring| self.meter(gpu, ring, true)).is_some();
        if self.behind.load(Relaxed) {
            gpu.collector.hurry(gpu);
        }
        rung
    }

    /// Passes on packets that had to wait. Returns the ring's size if some still do.
    pub fn catch_up(&self, gpu: &Gpu) -> Option<u64> {
        let ring = self.behind.load(Relaxed).then(|| lock(&self.ring))?;
        self.meter(gpu, ring.as_ref()?, false);
        self.behind.load(Relaxed).then_some(ring.as_ref()?.size)
    }

    /// Passes on as many ready packets as are sure to fit, never across the end of the ring.
    fn meter(&self, gpu: &Gpu, ring: &Ring, cautious: bool) {
        let behind = loop {
            let waiting = ring.waiting();
            if waiting.is_empty() || !ring.is_ready(waiting.start) {
                break false;
            }
            if waiting.end > ring.fitting_until.get() {
                let room =
                    self.room(&mut lock(&gpu.flight), ring.size, waiting.end - waiting.start);
                ring.fitting_until.set(waiting.start + room);
            }
            let limit = ring.fitting_until.get().min((waiting.start | (ring.size - 1)) + 1);
            if waiting.end <= limit {
                ring.pass_on(waiting.end - 1, None);
                break false;
            }
            // The runtime stops at the first packet that is not ready, so we hide the one at the
            // limit. If a thread is still writing one before that, it could finish any moment; then
            // the last ready packet is hidden, and goes with that thread's doorbell or the next tick.
            let stop = match (waiting.start..=limit).find(|&index| !ring.is_ready(index)) {
                None => Some(limit),
                Some(unready) => (cautious || unready - 1 > waiting.start).then_some(unready - 1),
            };
            if stop != Some(waiting.start) {
                ring.pass_on(limit - 1, stop);
            }
            if ring.waiting().start == waiting.start {
                break true;
            }
        };
        self.behind.store(behind, Relaxed);
    }

    /// How many of the program's packets certainly fit into the hardware ring.
    fn room(&self, flight: &mut Flight, size: u64, wanted: u64) -> u64 {
        let room = |track: &Track| {
            size.saturating_sub(track.written - track.taken + RUNTIME_SLOTS) / WORST_GROWTH
        };
        if room(&flight.tracks[self.track]) < wanted {
            flight.reap(self.track, usize::MAX);
        }
        room(&flight.tracks[self.track])
    }

    /// The last resort, for packets that [`Queue::ring`] has not counted, as when a kernel rings the
    /// doorbell: waits until they fit. Not for long, since this may be the runtime's own thread, which
    /// the running kernel may need.
    #[inline]
    pub fn await_room<'a>(&self, gpu: &'a Gpu, size: u64, packets: u64) -> MutexGuard<'a, Flight> {
        const PATIENCE_MS: u64 = 1000;
        let wanted = packets.min(size / 8);
        let if_fitting = || {
            let mut flight = lock(&gpu.flight);
            (self.room(&mut flight, size, wanted) >= wanted).then_some(flight)
        };
        if_fitting()
            .or_else(|| as_guest(|| retry(PATIENCE_MS, if_fitting))?)
            .unwrap_or_else(|| lock(&gpu.flight))
    }

    /// Stops tracking, just before the runtime frees the queue.
    pub fn close(&self, gpu: &Gpu) {
        if lock(&self.ring).take().is_none() {
            return;
        }
        self.behind.store(false, Relaxed);
        let id = lock(&self.feed).id;
        lock(&gpu.flight).close_track(self.track, id);
        gpu.queues.doorbells[self.track - 1].store(0, Release);
        gpu.queues.handles[self.track - 1].store(0, Release);
    }
}
