//! A host's times in a sample of the collectives that no rank leaves before all have entered.

use rustc_hash::FxHashMap;

use crate::analysis::meeting::{Jobs, MeetingId};
use crate::trace::Trace;
use crate::trace::communication::{Part, Pattern, Stage, Step};

/// All ranks of the host had entered by the first time, and none had left before the second.
#[derive(Clone, Copy)]
pub struct Stay {
    pub entered: i64,
    pub left: i64,
}

/// Each thinning keeps a part of what the last has kept, so any two hosts have samples in common.
pub struct Samples {
    limit: usize,
    thinnings: u32,
    stays: FxHashMap<MeetingId, Stay>,
}

impl Samples {
    pub fn new(limit: usize) -> Self {
        Self { limit, thinnings: 0, stays: FxHashMap::default() }
    }

    /// The times are those of the day, by `epoch`.
    pub fn add_trace(&mut self, trace: &Trace, epoch: i64, jobs: &mut Jobs) {
        jobs.begin_trace();
        trace.steps(|step| {
            jobs.add(&step);
            // On the virtual GPU, no kernel waits for another rank.
            if let Step::Part(part) = step
                && joins_all(part)
                && !(part.stage == Stage::Kernel && trace.simulated())
                && let Some(id) = jobs.meeting(part)
            {
                self.add(id, part, epoch);
            }
        });
    }

    fn add(&mut self, id: MeetingId, part: &Part, epoch: i64) {
        if id.scrambled().trailing_zeros() < self.thinnings {
            return;
        }
        let stay = self.stays.entry(id).or_insert(Stay { entered: i64::MIN, left: i64::MAX });
        let [start, end] =
            [part.time.start, part.time.end].map(|time| epoch.saturating_add_unsigned(time));
        if part.stage != Stage::Completed {
            stay.entered = stay.entered.max(start);
        }
        if part.stage != Stage::Started && part.has_ended {
            stay.left = stay.left.min(end);
        }
        if self.stays.len() > self.limit {
            self.thinnings += 1;
            self.stays.retain(|id, _| id.scrambled().trailing_zeros() >= self.thinnings);
        }
    }

    /// In the order of time.
    pub fn finish(self) -> Vec<(MeetingId, Stay)> {
        let is_whole =
            |(_, stay): &(MeetingId, Stay)| stay.entered != i64::MIN && stay.left != i64::MAX;
        let mut stays = Vec::from_iter(self.stays.into_iter().filter(is_whole));
        stays.sort_by_key(|(id, stay)| (stay.entered, *id));
        stays
    }
}

/// RCCL's calls only queue, and of the calls that share a kernel only the first is surely in it.
fn joins_all(part: &Part) -> bool {
    use Pattern::*;
    let has_data =
        matches!(part.exchange.pattern, AllReduce | AllGather | ReduceScatter | AllToAll);
    (part.exchange.pattern == Barrier || has_data && part.exchange.bytes > 0)
        && (part.seat.agent.is_none() || part.stage == Stage::Kernel && !part.is_further)
}
