//! How long each rank has waited in collectives for the last one, and which rank was the cause.
//!
//! A first pass over all hosts finds each collective's last arrival, and a second compares every rank with it.

mod meetings;
mod ranks;
mod visits;

use rustc_hash::FxHashMap;

use self::meetings::{Meeting, Meetings};
pub use self::ranks::Rank;
use self::visits::{Follower, Visit};
use super::capture::Capture;
use super::clocks::HostClock;
use super::meeting::{Jobs, MeetingId};
use crate::trace::communication::{Part, Seat, Stage, Step, WORLD};
use crate::trace::{ApiName, Window};

/// Follows the name of a function of RCCL for the replays of its captured calls.
pub const REPLAYED: &str = " (replayed)";

pub fn measure(capture: &Capture, window: Window) -> Vec<Rank> {
    measure_with(capture, window, Meetings::first_round())
}

/// Says so if the waits are too short because ranks are not in the capture.
pub fn why_short(ranks: &[Rank]) -> Option<String> {
    ApiName::COMMUNICATING.iter().find_map(|&api| {
        let members = || ranks.iter().filter(|rank| rank.seat.api() == api);
        let (seen, size) = (members().count(), members().filter_map(|rank| rank.peers).max()?);
        (seen < size).then(|| {
            format!(
                "only {seen} of {size} ranks are in the trace, so waits for the others do not show"
            )
        })
    })
}

fn measure_with(capture: &Capture, window: Window, first: Meetings) -> Vec<Rank> {
    let mut reader =
        Reader { capture, window, ranks: Vec::new(), indexes: FxHashMap::default(), passes: 0 };
    let mut round = Some(first).filter(|_| capture.traces.iter().any(|trace| trace.communicates()));
    while let Some(mut meetings) = round {
        reader.pass(|_, _, arrival| arrival.register(&mut meetings));
        let mut charges = Charges::default();
        reader.pass(|ranks, follower, arrival| {
            if let Some(meeting) =
                meetings.get(arrival.id).filter(|_| arrival.part.stage != Stage::Started)
            {
                arrival.charge(meeting, follower, &mut charges, ranks);
            }
        });
        charges.finish(&mut reader.ranks);
        round = meetings.next_round();
    }
    reader.finish()
}

struct Reader<'c> {
    capture: &'c Capture,
    window: Window,
    ranks: Vec<Rank>,
    indexes: FxHashMap<(usize, Seat), usize>,
    passes: usize,
}

impl Reader<'_> {
    fn pass(&mut self, mut visit: impl FnMut(&mut [Rank], &mut Follower, Arrival)) {
        let (capture, is_first) = (self.capture, self.passes == 0);
        let (mut jobs, slack) = (Jobs::default(), 2 * capture.clocks().error());
        for (index, trace) in
            capture.traces.iter().enumerate().filter(|it| !capture.is_repeat(it.1))
        {
            let (window, clock) = (self.window.within(trace), capture.clocks().of_trace(index));
            let mut followers = FxHashMap::<Seat, (usize, Follower)>::default();
            jobs.begin_trace();
            trace.for_one_pass().steps(|step| {
                jobs.add(&step);
                let seat = match step {
                    // RCCL's call to join does not say which GPU it is for.
                    Step::Part(part) if part.seat.agent.is_some_and(i32::is_negative) => return,
                    Step::Joined { seat, .. } | Step::Part(&Part { seat, .. }) => seat,
                    Step::Call { call, .. } if call.api.name == ApiName::MPI => {
                        Seat { pid: call.pid, agent: None }
                    }
                    Step::Call { .. } | Step::Kernel(_) => return,
                };
                let (place, follower) = followers.entry(seat).or_insert_with(|| {
                    let place = *self.indexes.entry((index, seat)).or_insert(self.ranks.len());
                    self.ranks.extend((place == self.ranks.len()).then(|| Rank::new(index, seat)));
                    (place, Follower::default())
                });
                let (rank, blocked) = (*place, follower.blocked);
                match step {
                    Step::Joined { exchange, time, .. } => {
                        jobs.communicator(seat, &exchange)
                            .into_iter()
                            .for_each(|it| follower.mark(it, 0, time));
                        if seat.agent.is_some() || exchange.communicator == WORLD {
                            self.ranks[rank].number.get_or_insert(exchange.rank as u32);
                            self.ranks[rank].peers.get_or_insert(exchange.size.max(0) as usize);
                        }
                        if is_first && seat.agent.is_none() {
                            let start = time.max(window.start);
                            self.ranks[rank].span.get_or_insert(start..start);
                        }
                    }
                    Step::Call { call, since }
                        if window.contains(&call.start) && !call.name().starts_with("MPI_Init") =>
                    {
                        follower.block(since..call.end.unwrap_or(since))
                    }
                    // RCCL's calls only queue.
                    Step::Part(part)
                        if window.contains(&part.time.start)
                            && (seat.agent.is_none() || part.stage == Stage::Kernel) =>
                    {
                        let id = jobs.meeting(part).filter(|_| part.has_ended && !part.is_further);
                        if is_first {
                            note(&mut self.ranks[rank], part, id.is_some());
                        }
                        match id {
                            Some(id) => {
                                let own = follower.visit(id, part);
                                visit(
                                    &mut self.ranks,
                                    follower,
                                    Arrival { id, rank, part, own, clock, slack },
                                )
                            }
                            None => follower.block(part.time.clone()),
                        }
                    }
                    _ => {}
                }
                if is_first {
                    self.ranks[rank].time += follower.blocked - blocked;
                }
            });
        }
        self.passes += 1;
    }

    fn finish(mut self) -> Vec<Rank> {
        let mut gpus = FxHashMap::<_, usize>::default();
        let of_rccl = |rank: &&mut Rank| rank.seat.agent.is_some();
        for rank in self.ranks.iter_mut().filter(of_rccl) {
            *gpus.entry((rank.trace, rank.seat.pid)).or_default() += 1;
        }
        for rank in
            self.ranks.iter_mut().filter(of_rccl).filter(|it| gpus[&(it.trace, it.seat.pid)] == 1)
        {
            let in_mpi = self.capture.traces[rank.trace].rank_of(rank.seat.pid);
            rank.number = in_mpi.or(rank.number);
        }
        self.ranks
    }
}

fn note(rank: &mut Rank, part: &Part, is_collective: bool) {
    rank.bytes = rank.bytes.saturating_add(part.bytes());
    if is_collective && part.stage != Stage::Started {
        rank.span.get_or_insert(part.time.clone()).end = part.time.end;
        if rank.collectives == 0 {
            rank.settled = part.time.end;
        }
        rank.collectives += 1;
    }
}

struct Arrival<'a, 't> {
    id: MeetingId,
    /// An index into the ranks.
    rank: usize,
    part: &'a Part<'t>,
    own: Visit,
    clock: &'a HostClock,
    /// How far two hosts' times can be out.
    slack: u64,
}

impl Arrival<'_, '_> {
    /// RCCL's kernels all end together, so the shortest has started last, whatever the clocks say.
    fn time(&self) -> i64 {
        match (self.part.stage, self.own.effort) {
            (Stage::Kernel, Some(effort)) => effort,
            _ => self.clock.aligned(self.part.time.start),
        }
    }

    fn register(&self, meetings: &mut Meetings) {
        let Part { stage, exchange, .. } = *self.part;
        let Some(meeting) = meetings.entry(self.id).filter(|_| stage != Stage::Completed) else {
            return;
        };
        meeting.last = meeting.last.max(self.time());
        if exchange.peer == exchange.rank {
            meeting.root = self.time();
        }
        self.own.effort.into_iter().for_each(|effort| meeting.add_effort(self.rank as u32, effort));
    }

    fn charge(
        &self,
        meeting: &Meeting,
        follower: &mut Follower,
        charges: &mut Charges,
        ranks: &mut [Rank],
    ) {
        let (part, length) = (self.part, self.part.time.end - self.part.time.start);
        // A rank that has left before the last one came has not waited for it, but may have for the root.
        let early =
            [meeting.last, meeting.root].map(|it| it.saturating_sub(self.time()).max(0) as u64);
        let early = early.into_iter().find(|&it| it <= length.saturating_add(self.slack));
        let wait = early.unwrap_or(0).min(length);
        let wait = follower.wait(self.id.communicator, part.time.start..part.time.start + wait);
        match part.stage {
            Stage::Kernel if part.repeat > 0 => {
                ranks[self.rank].add_wait(&(part.within.to_owned() + REPLAYED), wait)
            }
            _ => ranks[self.rank].add_wait(part.within, wait),
        }

        let (Some(effort), slowest) = (self.own.effort, meeting.slowest as usize) else { return };
        if slowest == self.rank {
            // An MPI rank's effort leaves its waits out already.
            let passed_on = if part.stage == Stage::Kernel { self.own.waited_elsewhere } else { 0 };
            if let lead @ 1.. = meeting.lead().saturating_sub(passed_on) {
                ranks[slowest].slowness.add(lead, part);
            }
        } else if slowest < ranks.len() {
            let cost = self.own.blocked.min(meeting.most.saturating_sub(effort).max(0) as u64);
            charges.add(ranks, self.rank, slowest, cost);
        }
    }
}

/// What the ranks of the host that is being read have paid for each slow rank.
#[derive(Default)]
struct Charges {
    trace: usize,
    paid: FxHashMap<(usize, usize), u64>,
    /// By slow rank, the most that one rank has paid in this round, and who that is.
    most: FxHashMap<usize, (u64, usize)>,
}

impl Charges {
    fn add(&mut self, ranks: &mut [Rank], payer: usize, cause: usize, cost: u64) {
        if std::mem::replace(&mut self.trace, ranks[payer].trace) != self.trace {
            self.paid.clear();
        }
        ranks[payer].paid = ranks[payer].paid.saturating_add(cost);
        ranks[cause].slowness.cost = ranks[cause].slowness.cost.saturating_add(cost);
        let paid = self.paid.entry((payer, cause)).or_default();
        *paid = paid.saturating_add(cost);
        let most = self.most.entry(cause).or_insert((0, payer));
        *most = (*paid, payer).max(*most);
    }

    fn finish(self, ranks: &mut [Rank]) {
        for (cause, (most, victim)) in self.most {
            let slowness = &mut ranks[cause].slowness;
            (slowness.most, slowness.victim) = (slowness.most.saturating_add(most), victim);
        }
    }
}

#[test]
fn several_rounds_give_what_one_does() {
    let out = tempfile::tempdir().unwrap();
    crate::trace::builder::job::Job::with_late_rank(2, 2, 40, 2).write(out.path());
    let capture = Capture::open(out.path()).unwrap();
    let figures = |meetings| {
        let ranks = measure_with(&capture, Window::default(), meetings);
        Vec::from_iter(
            ranks
                .iter()
                .map(|it| (it.waited(), it.collectives, it.slowness.cost, it.slowness.most)),
        )
    };
    let whole = figures(Meetings::first_round());
    assert!(whole[0].0 > 0 && whole[2].2 > 0, "{whole:?}");
    assert_eq!(figures(Meetings::with_limit(3)), whole);
}
