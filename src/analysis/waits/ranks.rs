//! What the collectives say of one rank.

use std::ops::Range;

use crate::analysis::capture::Capture;
use crate::trace::StackId;
use crate::trace::communication::{Part, Seat};

pub struct Rank {
    /// An index into the capture's traces.
    pub trace: usize,
    pub seat: Seat,
    /// In the job; or, if its process has several GPUs or no job, in its first communicator.
    pub number: Option<u32>,
    /// The size of that job or communicator.
    pub peers: Option<usize>,
    /// From its first communicator in MPI, or its first kernel in RCCL, to the end of its last collective.
    pub span: Option<Range<u64>>,
    /// The end of its first collective, where start-up is over.
    pub settled: u64,
    pub collectives: u64,
    /// In MPI's calls or in RCCL's kernels.
    pub time: u64,
    pub bytes: u64,
    /// For the last rank, by function.
    pub waits: Vec<(String, u64)>,
    /// How much of its time in communication other ranks' slowness accounts for.
    pub paid: u64,
    pub slowness: Slowness,
}

impl Rank {
    pub fn new(trace: usize, seat: Seat) -> Self {
        let (number, peers, span, settled, collectives, time, bytes, waits, paid, slowness) =
            Default::default();
        Self {
            trace,
            seat,
            number,
            peers,
            span,
            settled,
            collectives,
            time,
            bytes,
            waits,
            paid,
            slowness,
        }
    }

    pub fn name(&self, capture: &Capture) -> String {
        let of_process = || capture.rank_name(&capture.traces[self.trace], self.seat.pid);
        self.number.map_or_else(of_process, |number| format!("rank {number}"))
    }

    pub fn held_up(&self) -> u64 {
        // A slow rank's neighbours wait for it in their messages, before the collective.
        self.waited().max(self.paid)
    }

    pub fn waited(&self) -> u64 {
        self.waits.iter().fold(0, |sum, (_, wait)| sum.saturating_add(*wait))
    }

    pub(super) fn add_wait(&mut self, function: &str, wait: u64) {
        match self.waits.iter_mut().find(|(known, _)| known == function) {
            Some((_, sum)) => *sum = sum.saturating_add(wait),
            None => self.waits.push((function.to_owned(), wait)),
        }
    }
}

/// Of the collectives in which it was the slowest.
#[derive(Default)]
pub struct Slowness {
    pub count: u64,
    /// How far it was behind the mean of the others, in all and in the two worst cases.
    pub lead: u64,
    pub worst: [u64; 2],
    /// The worst case.
    pub example: Option<Example>,
    /// What it has cost all others together.
    pub cost: u64,
    /// The most that it has cost one other rank, and the index of that rank.
    pub most: u64,
    pub victim: usize,
}

pub struct Example {
    pub function: String,
    pub time: u64,
    pub tid: u32,
    pub stack: StackId,
}

impl Slowness {
    pub(super) fn add(&mut self, lead: u64, part: &Part) {
        (self.count, self.lead) = (self.count + 1, self.lead.saturating_add(lead));
        if lead > self.worst[0] {
            self.worst = [lead, self.worst[0]];
            let (function, time) = (part.function.to_owned(), part.time.start);
            self.example = Some(Example { function, time, tid: part.tid, stack: part.stack });
        } else {
            self.worst[1] = self.worst[1].max(lead);
        }
    }
}
