//! Passes the completion of one of our signals on to one of the program's, on the GPU.
//!
//! The program's ring has no slot for a barrier packet of ours. A thread of the host could be held up
//! for any time, and with it a GPU that waits for the signal. So the barriers go into queues of our
//! own, which exist only in a program that shares signals.

use std::collections::VecDeque;

use super::chunks::NoteRef;
use crate::sources::gpu::packet::Packet;
use crate::sources::gpu::ring::Ring;
use crate::sources::gpu::rocr::{self, SUCCESS, rocr};
use crate::sources::gpu::signal::Signal;

/// Each takes one of the GPU's few hardware queues.
const RELAY_QUEUES_PER_GPU: usize = 4;
const PACKETS: u32 = 16384;
/// A relay is two packets: the barrier, and a marker that shows it done.
const CAPACITY: usize = PACKETS as usize / 2 - 1;

#[derive(Clone, Copy)]
pub struct Route {
    /// The GPU that relays.
    pub agent: u64,
    /// A relay that is done before the work starts.
    pub behind: RelayNumber,
}

/// Counts the relays of the process from 1.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct RelayNumber(u64);

#[derive(Clone, Copy)]
pub struct Request {
    /// Our id of the queue that the work is in.
    pub queue: u32,
    pub note_ref: NoteRef,
    pub signal: Signal,
}

/// Room in a relay queue.
pub struct RelayBooking {
    pub number: RelayNumber,
    relay_queue: usize,
    request: Request,
}

impl RelayBooking {
    pub fn signal(&self) -> Signal {
        self.request.signal
    }
}

pub enum Unavailable {
    ForNow,
    WithoutLane,
}

/// A queue of ours. It never has profiling on, so its barriers leave a signal's stamps alone.
pub struct RelayQueue {
    agent: u64,
    ring: Ring,
    /// Goes down by one for each relay that is done.
    progress: Signal,
    done: u64,
    pending: VecDeque<Request>,
    booked: usize,
    /// Of the last relay that was booked.
    queue: u32,
    last_signal: u64,
    last_number: RelayNumber,
}

impl RelayQueue {
    #[expect(unsafe_code)]
    pub fn new(agent: u64) -> Option<Self> {
        const MULTI: u32 = 0;
        // A tool below us could give a queue whose packets wait for the host.
        if !rocr::is_runtimes(rocr().hsa_queue_create as usize) {
            return None;
        }
        let (progress, mut handle) = (Signal::create(0)?, std::ptr::null_mut());
        // SAFETY: the agent is a GPU of the runtime's, and `handle` a valid place for the result.
        let ring = unsafe {
            let status = (rocr().hsa_queue_create)(agent, PACKETS, MULTI, 0, 0, 0, 0, &mut handle);
            (status == SUCCESS).then(|| Ring::of(handle))
        };
        let Some(ring) = ring else {
            progress.destroy();
            return None;
        };
        let pending = VecDeque::new();
        Some(Self {
            agent,
            ring,
            progress,
            done: 0,
            pending,
            booked: 0,
            queue: 0,
            last_signal: 0,
            last_number: RelayNumber(0),
        })
    }

    #[expect(unsafe_code)]
    pub fn destroy(self) {
        // SAFETY: the queue is ours, and is not used again.
        unsafe { (rocr().hsa_queue_destroy)(self.ring.handle) };
        self.progress.destroy();
    }

    fn load(&self) -> usize {
        self.pending.len() + self.booked
    }

    /// A barrier holds up those behind it. So a relay may follow only those of work that finishes
    /// before its own, or that count the same signal down.
    fn can_follow(&self, request: &Request, behind: RelayNumber) -> bool {
        let is_in_line = self.queue == request.queue
            && (request.note_ref.note().waits_its_turn()
                || self.last_signal == request.signal.handle());
        (1..CAPACITY).contains(&self.load()) && (is_in_line || behind == self.last_number)
    }
}

#[derive(Default)]
pub struct Relays {
    relay_queues: Vec<RelayQueue>,
    booked: u64,
}

impl Relays {
    pub fn add(&mut self, relay_queue: RelayQueue) {
        self.relay_queues.push(relay_queue);
    }

    pub fn book(&mut self, request: Request, route: Route) -> Result<RelayBooking, Unavailable> {
        let of_gpu = || {
            self.relay_queues
                .iter()
                .enumerate()
                .filter(|(_, relay_queue)| relay_queue.agent == route.agent)
        };
        let found = of_gpu()
            .find(|(_, relay_queue)| relay_queue.can_follow(&request, route.behind))
            .or_else(|| of_gpu().find(|(_, relay_queue)| relay_queue.load() == 0));
        let Some((number, _)) = found else {
            let are_all_made = of_gpu().count() >= RELAY_QUEUES_PER_GPU;
            return Err(if are_all_made { Unavailable::ForNow } else { Unavailable::WithoutLane });
        };
        let relay_queue = &mut self.relay_queues[number];
        (relay_queue.queue, relay_queue.last_signal) = (request.queue, request.signal.handle());
        self.booked += 1;
        relay_queue.last_number = RelayNumber(self.booked);
        relay_queue.booked += 1;
        request.note_ref.pin();
        Ok(RelayBooking { number: relay_queue.last_number, relay_queue: number, request })
    }

    #[expect(unsafe_code)]
    pub fn keep(&mut self, RelayBooking { relay_queue, request, .. }: RelayBooking) {
        let relay_queue = &mut self.relay_queues[relay_queue];
        let index = 2 * (relay_queue.done + relay_queue.pending.len() as u64);
        // SAFETY: only we write to this queue, and its capacity keeps these two slots free. Both
        // functions are the runtime's, or those of a tool that was there before us.
        unsafe {
            let (ours, theirs) = (request.note_ref.signal().handle(), request.signal.handle());
            relay_queue.ring.write(index, Packet::relay(ours, theirs));
            relay_queue.ring.write(index + 1, Packet::marker(relay_queue.progress.handle()));
            (rocr().hsa_queue_add_write_index_screlease)(relay_queue.ring.handle, 2);
            (rocr().hsa_signal_store_screlease)(relay_queue.ring.doorbell, index as i64 + 1);
        }
        relay_queue.booked -= 1;
        relay_queue.pending.push_back(request);
    }

    pub fn withdraw(&mut self, RelayBooking { relay_queue, request, .. }: RelayBooking) {
        self.relay_queues[relay_queue].booked -= 1;
        request.note_ref.cancel();
        request.note_ref.unpin();
    }

    /// Calls `passed` with the program's signal of each relay that is done.
    pub fn reap(&mut self, mut passed: impl FnMut(u64)) {
        for relay_queue in
            self.relay_queues.iter_mut().filter(|relay_queue| !relay_queue.pending.is_empty())
        {
            let count = (relay_queue.progress.value().unsigned_abs() - relay_queue.done) as usize;
            relay_queue.done += count as u64;
            for request in relay_queue.pending.drain(..count) {
                passed(request.signal.handle());
                request.note_ref.unpin();
            }
        }
    }

    pub fn has_any(&self, handle: u64) -> bool {
        self.relay_queues
            .iter()
            .flat_map(|relay_queue| &relay_queue.pending)
            .any(|one| one.signal.handle() == handle)
    }

    /// Whether a relay to this signal waits for nothing but its turn on the GPU.
    pub fn has_due(&self, handle: u64) -> bool {
        let has_finished = |one: &&Request| one.note_ref.signal().value() <= 0;
        let mut due = self
            .relay_queues
            .iter()
            .flat_map(|relay_queue| relay_queue.pending.iter().take_while(has_finished));
        due.any(|one| one.signal.handle() == handle)
    }

    pub fn are_idle(&self) -> bool {
        self.relay_queues.iter().all(|relay_queue| relay_queue.load() == 0)
    }

    /// All relay queues or none, since bookings name them by their places.
    pub fn take_if_idle(&mut self) -> Vec<RelayQueue> {
        if self.are_idle() { std::mem::take(&mut self.relay_queues) } else { Vec::new() }
    }
}
