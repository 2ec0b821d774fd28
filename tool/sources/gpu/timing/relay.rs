//! Passes the completion of one of our signals on to one of the program's, on the GPU.
//!
//! The program's ring has no slot for a barrier packet of ours. A thread of the host could be held up
//! for any time, and with it a GPU that waits for the signal. So the barriers go into queues of our
//! own, which exist only in a program that shares signals.

use std::collections::VecDeque;

use super::chunks::Ticket;
use crate::sources::gpu::packet::Packet;
use crate::sources::gpu::ring::Ring;
use crate::sources::gpu::rocr::{self, SUCCESS, rocr};
use crate::sources::gpu::signal::Signal;

/// Each takes one of the GPU's few hardware queues.
const LANES_PER_GPU: usize = 4;
const PACKETS: u32 = 16384;
/// A relay is two packets: the barrier, and a marker that shows it done.
const CAPACITY: usize = PACKETS as usize / 2 - 1;

#[derive(Clone, Copy)]
pub struct Route {
    /// The GPU that relays.
    pub agent: u64,
    /// A relay that is done before the work starts.
    pub behind: Serial,
}

/// Counts the relays of the process from 1.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Serial(u64);

#[derive(Clone, Copy)]
pub struct Request {
    /// Our id of the queue that the work is in.
    pub queue: u32,
    pub ticket: Ticket,
    pub signal: Signal,
}

/// Room in a lane.
pub struct Promise {
    pub serial: Serial,
    lane: usize,
    request: Request,
}

impl Promise {
    pub fn signal(&self) -> Signal {
        self.request.signal
    }
}

pub enum Unavailable {
    ForNow,
    WithoutLane,
}

/// A queue of ours. It never has profiling on, so its barriers leave a signal's stamps alone.
pub struct Lane {
    agent: u64,
    ring: Ring,
    /// Goes down by one for each relay that is done.
    progress: Signal,
    done: u64,
    pending: VecDeque<Request>,
    promised: usize,
    /// Of the last relay that was promised.
    queue: u32,
    last_signal: u64,
    last_serial: Serial,
}

impl Lane {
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
            promised: 0,
            queue: 0,
            last_signal: 0,
            last_serial: Serial(0),
        })
    }

    pub fn destroy(self) {
        // SAFETY: the queue is ours, and is not used again.
        unsafe { (rocr().hsa_queue_destroy)(self.ring.handle) };
        self.progress.destroy();
    }

    fn load(&self) -> usize {
        self.pending.len() + self.promised
    }

    /// A barrier holds up those behind it. So a relay may follow only those of work that finishes
    /// before its own, or that count the same signal down.
    fn can_follow(&self, request: &Request, behind: Serial) -> bool {
        let is_in_line = self.queue == request.queue
            && (request.ticket.note().waits_its_turn()
                || self.last_signal == request.signal.handle());
        (1..CAPACITY).contains(&self.load()) && (is_in_line || behind == self.last_serial)
    }
}

#[derive(Default)]
pub struct Relays {
    lanes: Vec<Lane>,
    promised: u64,
}

impl Relays {
    pub fn add(&mut self, lane: Lane) {
        self.lanes.push(lane);
    }

    pub fn promise(&mut self, request: Request, route: Route) -> Result<Promise, Unavailable> {
        let of_gpu = || self.lanes.iter().enumerate().filter(|(_, lane)| lane.agent == route.agent);
        let found = of_gpu()
            .find(|(_, lane)| lane.can_follow(&request, route.behind))
            .or_else(|| of_gpu().find(|(_, lane)| lane.load() == 0));
        let Some((number, _)) = found else {
            let are_all_made = of_gpu().count() >= LANES_PER_GPU;
            return Err(if are_all_made { Unavailable::ForNow } else { Unavailable::WithoutLane });
        };
        let lane = &mut self.lanes[number];
        (lane.queue, lane.last_signal) = (request.queue, request.signal.handle());
        self.promised += 1;
        lane.last_serial = Serial(self.promised);
        lane.promised += 1;
        request.ticket.pin();
        Ok(Promise { serial: lane.last_serial, lane: number, request })
    }

    pub fn keep(&mut self, Promise { lane, request, .. }: Promise) {
        let lane = &mut self.lanes[lane];
        let index = 2 * (lane.done + lane.pending.len() as u64);
        // SAFETY: only we write to this queue, and its capacity keeps these two slots free. Both
        // functions are the runtime's, or those of a tool that was there before us.
        unsafe {
            let (ours, theirs) = (request.ticket.signal().handle(), request.signal.handle());
            lane.ring.write(index, Packet::relay(ours, theirs));
            lane.ring.write(index + 1, Packet::marker(lane.progress.handle()));
            (rocr().hsa_queue_add_write_index_screlease)(lane.ring.handle, 2);
            (rocr().hsa_signal_store_screlease)(lane.ring.doorbell, index as i64 + 1);
        }
        lane.promised -= 1;
        lane.pending.push_back(request);
    }

    pub fn withdraw(&mut self, Promise { lane, request, .. }: Promise) {
        self.lanes[lane].promised -= 1;
        request.ticket.cancel();
        request.ticket.unpin();
    }

    /// Calls `passed` with the program's signal of each relay that is done.
    pub fn reap(&mut self, mut passed: impl FnMut(u64)) {
        for lane in self.lanes.iter_mut().filter(|lane| !lane.pending.is_empty()) {
            let count = (lane.progress.value().unsigned_abs() - lane.done) as usize;
            lane.done += count as u64;
            for request in lane.pending.drain(..count) {
                passed(request.signal.handle());
                request.ticket.unpin();
            }
        }
    }

    pub fn has_any(&self, handle: u64) -> bool {
        self.lanes.iter().flat_map(|lane| &lane.pending).any(|one| one.signal.handle() == handle)
    }

    /// Whether a relay to this signal waits for nothing but its turn on the GPU.
    pub fn has_due(&self, handle: u64) -> bool {
        let has_finished = |one: &&Request| one.ticket.signal().value() <= 0;
        let mut due =
            self.lanes.iter().flat_map(|lane| lane.pending.iter().take_while(has_finished));
        due.any(|one| one.signal.handle() == handle)
    }

    pub fn are_idle(&self) -> bool {
        self.lanes.iter().all(|lane| lane.load() == 0)
    }

    /// All lanes or none, since promises name them by their places.
    pub fn take_if_idle(&mut self) -> Vec<Lane> {
        if self.are_idle() { std::mem::take(&mut self.lanes) } else { Vec::new() }
    }
}
