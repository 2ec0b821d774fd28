//! How far one process has got in each of its communicators, and which of its requests are open.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::analysis::meeting::MeetingId;
use crate::trace::communication::{Exchange, Form, Part, Pattern, Seat, Stage};

/// With these, 4,096 ranks fit into a few tens of megabytes.
const MAX_COMMUNICATORS: usize = 64;
const MAX_RECENT: usize = 4;
const MAX_PEERS: usize = 32;
const MAX_SERIES: usize = 256;
const MAX_OPEN: usize = 64;

/// An exchange, whose `communicator` is unique in the capture.
#[derive(Clone)]
pub struct Entry {
    pub function: Rc<str>,
    pub exchange: Exchange,
    pub repeat: u64,
    pub agent: Option<i32>,
}

impl Entry {
    pub fn meeting(&self) -> MeetingId {
        MeetingId::of(self.exchange.communicator, self.exchange.sequence, self.repeat)
    }

    /// What all ranks of a collective must agree on.
    pub fn signature(&self) -> (Pattern, Form, u64, i32) {
        let Exchange { pattern, form, bytes, peer, .. } = self.exchange;
        let is_uniform = (Pattern::Barrier..=Pattern::Scan).contains(&pattern);
        let root = if pattern == Pattern::TwoGroups { 0 } else { peer };
        (pattern, form, if is_uniform { bytes } else { 0 }, root)
    }

    fn is_same(&self, other: &Self) -> bool {
        let key = |it: &Self| (it.meeting(), it.exchange.pattern, it.exchange.peer, it.agent);
        key(self) == key(other)
    }
}

/// One rank of one communicator.
pub struct Membership {
    pub rank: i32,
    /// False while the communicator is being made.
    pub is_joined: bool,
    /// The last collective that it has reached of each series. In RCCL, that takes a kernel.
    reached: Vec<(u64, u64)>,
    /// Its last calls of collectives, the latest last.
    pub recent: VecDeque<Entry>,
    /// Its sends to each peer and its receives from it; for the first few peers.
    messages: Vec<(i32, [u64; 2])>,
    /// When it was last used.
    pub time: u64,
}

impl Membership {
    pub fn reached(&self, series: u64) -> u64 {
        self.reached.iter().find(|it| it.0 == series).map_or(0, |it| it.1)
    }

    pub fn reach(&mut self, id: MeetingId) {
        match self.reached.iter_mut().find(|it| it.0 == id.series) {
            Some((_, index)) => *index = id.index.max(*index),
            None => {
                self.reached.drain(..self.reached.len().saturating_sub(MAX_SERIES));
                self.reached.push((id.series, id.index));
            }
        }
    }

    /// `None` if it has too many peers to tell.
    pub fn messages(&self, pattern: Pattern, peer: i32) -> Option<u64> {
        let counts = self.messages.iter().find(|it| it.0 == peer).map(|it| it.1);
        let counts = counts.or((self.messages.len() < MAX_PEERS).then_some([0; 2]))?;
        Some(counts[usize::from(pattern != Pattern::Send)])
    }

    /// A receive that completes without a number was cancelled.
    fn count_message(&mut self, exchange: &Exchange, stage: Stage) {
        if self.messages.len() < MAX_PEERS && self.messages.iter().all(|it| it.0 != exchange.peer) {
            self.messages.push((exchange.peer, [0; 2]));
        }
        for (_, counts) in self.messages.iter_mut().filter(|it| it.0 == exchange.peer) {
            let count = &mut counts[usize::from(exchange.pattern != Pattern::Send)];
            *count = match exchange.sequence {
                0 if stage == Stage::Completed => count.saturating_sub(1),
                sequence => sequence.max(*count),
            };
        }
    }
}

#[derive(Default)]
pub struct Seats {
    /// By communicator and GPU.
    pub memberships: BTreeMap<(u64, Option<i32>), Membership>,
    /// Some have been dropped.
    pub is_short: bool,
    /// The rank that each GPU has in its first communicator.
    pub first_ranks: FxHashMap<Option<i32>, u32>,
    pub last_collective: Option<Entry>,
    pub has_finalized: bool,
    /// Those of calls that have not returned, each with its thread.
    pub entered: Vec<(u32, Entry)>,
    /// The receives and collectives that MPI has started and not completed.
    pub requests: VecDeque<Entry>,
    /// The last sends that it has started, whose ends are not recorded.
    pub sends: VecDeque<Entry>,
}

impl Seats {
    pub fn membership(&mut self, seat: Seat, exchange: &Exchange, time: u64) -> &mut Membership {
        let key = (exchange.communicator, seat.agent);
        if self.memberships.len() == MAX_COMMUNICATORS && !self.memberships.contains_key(&key) {
            let oldest = self.memberships.iter().min_by_key(|(_, it)| it.time).map(|(key, _)| *key);
            self.is_short |= oldest.and_then(|key| self.memberships.remove(&key)).is_some();
        }
        let membership = self.memberships.entry(key).or_insert_with(|| {
            let (reached, recent, messages) = Default::default();
            Membership { rank: exchange.rank, is_joined: true, reached, recent, messages, time }
        });
        membership.time = time;
        membership
    }

    pub fn join(&mut self, seat: Seat, exchange: &Exchange, time: u64) {
        // RCCL's call to join does not say which GPU it is for.
        self.memberships.retain(|key, it| {
            it.is_joined || (key.0, it.rank) != (exchange.communicator, exchange.rank)
        });
        self.membership(seat, exchange, time);
    }

    pub fn add(&mut self, part: &Part, entry: Entry) {
        let exchange = entry.exchange;
        self.has_finalized |= exchange.pattern == Pattern::Finalize;
        if exchange.pattern == Pattern::Create && exchange.sequence == 0 {
            let seat = Seat { agent: Some(-1 - exchange.rank), ..part.seat };
            let membership = self.membership(seat, &exchange, part.time.start);
            (membership.is_joined, membership.recent) = (false, [entry].into());
            return;
        }
        let membership = self.membership(part.seat, &exchange, part.time.start);
        let is_call = matches!(part.stage, Stage::Whole | Stage::Started);
        if exchange.pattern.is_collective() {
            if part.stage == Stage::Kernel || exchange.form != Form::Queued {
                membership.reach(entry.meeting());
            }
            if is_call && entry.repeat == 0 {
                membership.recent.drain(..membership.recent.len().saturating_sub(MAX_RECENT - 1));
                membership.recent.push_back(entry.clone());
            }
            if is_call || entry.repeat > 0 {
                self.last_collective = Some(entry.clone());
            }
        } else if exchange.peer >= 0 && exchange.pattern != Pattern::Probe {
            membership.count_message(&exchange, part.stage);
        }
        let push = |open: &mut VecDeque<Entry>| {
            open.drain(..open.len().saturating_sub(MAX_OPEN - 1));
            open.push_back(entry.clone());
        };
        match (part.stage, exchange.form) {
            (Stage::Whole, _) if !part.has_ended => self.entered.push((part.tid, entry)),
            (Stage::Started, Form::Nonblocking) if exchange.pattern == Pattern::Send => {
                push(&mut self.sends)
            }
            (Stage::Started, Form::Nonblocking) => push(&mut self.requests),
            (Stage::Completed, _) => {
                let is_wild = |open: &Entry| {
                    open.exchange.peer < 0 && open.exchange.pattern == exchange.pattern
                };
                let place = self.requests.iter().position(|open| open.is_same(&entry));
                let is_cancelled = |open: &Entry| {
                    let Exchange { communicator, pattern, peer, .. } = open.exchange;
                    (communicator, pattern, peer, 0)
                        == (
                            exchange.communicator,
                            exchange.pattern,
                            exchange.peer,
                            exchange.sequence,
                        )
                };
                let place = place.or_else(|| self.requests.iter().rposition(is_cancelled));
                let place = place.or_else(|| self.requests.iter().position(is_wild));
                place.and_then(|place| self.requests.remove(place));
            }
            _ => {}
        }
    }
}
