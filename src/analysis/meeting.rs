//! Names one collective in the same way on all its ranks.

use std::hash::BuildHasher;

use rocprof_rs::format::exchange::UNKNOWN_COMMUNICATOR;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::trace::communication::{Exchange, Part, Seat, Step, WORLD};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MeetingId {
    pub communicator: u64,
    /// The number of a persistent or captured collective, whose repeats `index` counts; otherwise 0.
    pub series: u64,
    pub index: u64,
}

impl MeetingId {
    pub fn of(communicator: u64, sequence: u64, repeat: u64) -> Self {
        let (series, index) = if repeat == 0 { (0, sequence) } else { (sequence, repeat) };
        Self { communicator, series, index }
    }

    /// All its bits are equally likely, whatever rhythm the program has.
    pub fn scrambled(self) -> u64 {
        let hash = FxBuildHasher.hash_one(self);
        (hash ^ hash >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 16
    }
}

/// Tells apart the MPI jobs of one folder, whose communicators have the same ids. A pass over the
/// traces starts with a new one.
#[derive(Default)]
pub struct Jobs {
    /// How many processes have had each rank of the world.
    holders: FxHashMap<i32, u64>,
    /// By pid, in the present trace.
    jobs: FxHashMap<u32, u64>,
}

impl Jobs {
    pub fn begin_trace(&mut self) {
        self.jobs.clear();
    }

    #[inline]
    pub fn add(&mut self, step: &Step) {
        if let Step::Joined { seat: Seat { pid, agent: None }, exchange, .. } = step
            && exchange.communicator == WORLD
        {
            let holders = self.holders.entry(exchange.rank).or_default();
            self.jobs.insert(*pid, *holders);
            *holders += 1;
        }
    }

    /// Unique in the capture. `None` if it is not known, or has no other rank.
    #[inline]
    pub fn communicator(&self, seat: Seat, exchange: &Exchange) -> Option<u64> {
        let job = self.jobs.get(&seat.pid).filter(|_| seat.agent.is_none()).unwrap_or(&0);
        (exchange.communicator != UNKNOWN_COMMUNICATOR && exchange.size > 1)
            .then_some(exchange.communicator ^ job << 32)
    }

    #[inline]
    pub fn meeting(&self, part: &Part) -> Option<MeetingId> {
        let communicator = self.communicator(part.seat, &part.exchange)?;
        (part.exchange.pattern.is_collective() && part.exchange.sequence > 0 && !part.has_failed)
            .then(|| MeetingId::of(communicator, part.exchange.sequence, part.repeat))
    }
}
