//! Follows one rank from collective to collective.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::analysis::meeting::MeetingId;
use crate::trace::communication::{Part, Stage};

/// Past this many communicators or open collectives, a rank forgets them all.
const MAX_REMEMBERED: usize = 1 << 12;

/// One rank at one stage of a collective.
pub struct Visit {
    /// The rank with the most is the one that held the others up. In MPI it is the time outside of MPI
    /// since the communicator's last collective: that finds the slow rank also if its neighbours come
    /// just as late because they have waited for its messages. In RCCL it is minus the time of the kernel.
    pub effort: Option<i64>,
    /// How long it has been in communication since its last collective, with this one.
    pub blocked: u64,
    /// How long it has waited in the collectives of other communicators since this one's last.
    pub waited_elsewhere: u64,
}

/// A rank's totals when it left a collective.
#[derive(Clone, Copy)]
struct Mark {
    sequence: u64,
    time: u64,
    blocked: u64,
    waited: u64,
}

#[derive(Default)]
pub struct Follower {
    /// In all, with the end of the last of it.
    pub blocked: u64,
    until: u64,
    blocked_at_last: u64,
    waited: u64,
    waited_until: u64,
    marks: FxHashMap<u64, Mark>,
    started: FxHashMap<MeetingId, i64>,
}

impl Follower {
    /// Time in which several threads or kernels communicate counts once.
    #[inline]
    pub fn block(&mut self, time: Range<u64>) {
        self.blocked =
            self.blocked.saturating_add(time.end.saturating_sub(time.start.max(self.until)));
        self.until = self.until.max(time.end);
    }

    pub fn mark(&mut self, communicator: u64, sequence: u64, time: u64) {
        if self.marks.len() == MAX_REMEMBERED {
            self.marks.clear();
        }
        self.marks.insert(
            communicator,
            Mark { sequence, time, blocked: self.blocked, waited: self.waited },
        );
    }

    #[inline]
    pub fn visit(&mut self, id: MeetingId, part: &Part) -> Visit {
        let (sequence, time) = (part.exchange.sequence, part.time.clone());
        let mark = self.marks.get(&id.communicator).copied();
        self.block(time.clone());
        let effort = match part.stage {
            Stage::Kernel => Some(0i64.saturating_sub_unsigned(time.end - time.start)),
            Stage::Completed => self.started.remove(&id),
            // Otherwise the recording has left some out, and other ranks may count from elsewhere.
            _ => mark.filter(|mark| part.repeat > 0 || mark.sequence + 1 >= sequence).map(|mark| {
                time.end.saturating_sub(mark.time).saturating_sub(self.blocked - mark.blocked)
                    as i64
            }),
        };
        if let Some(effort) = effort.filter(|_| part.stage == Stage::Started) {
            if self.started.len() == MAX_REMEMBERED {
                self.started.clear();
            }
            self.started.insert(id, effort);
        }
        let blocked = self.blocked - self.blocked_at_last;
        if part.stage != Stage::Started {
            self.blocked_at_last = self.blocked;
        }
        if part.stage != Stage::Completed {
            self.mark(
                id.communicator,
                sequence.max(mark.map_or(0, |mark| mark.sequence)),
                time.end,
            );
        }
        Visit {
            effort,
            blocked,
            waited_elsewhere: mark.map_or(0, |mark| self.waited - mark.waited),
        }
    }

    /// Returns the part of it that is new: one call can wait for several collectives.
    #[inline]
    pub fn wait(&mut self, communicator: u64, time: Range<u64>) -> u64 {
        let new = time.end.saturating_sub(time.start.max(self.waited_until));
        (self.waited, self.waited_until) =
            (self.waited.saturating_add(new), self.waited_until.max(time.end));
        self.marks.entry(communicator).and_modify(|mark| mark.waited = self.waited);
        new
    }
}
