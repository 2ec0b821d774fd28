//! The sentences about a hang.

use nix::sys::signal::Signal;
use rocprof_rs::job::RankSet;

use crate::analysis::hang::{Entry, HoldUp, Life, Member, Open, Parting, Reason, Standing};
use crate::trace::communication::{Form, Pattern, WORLD};
use crate::util::format::{clipped, counted, counted_as, duration};

const NAME_WIDTH: usize = 100;
const LIST_WIDTH: usize = 60;

/// The number by which a process, or one of its several GPUs, is known.
pub fn rank_of(standing: &Standing, agent: Option<i32>) -> Option<u32> {
    let gpus = standing.seats.first_ranks.keys().flatten().count();
    standing.seats.first_ranks.get(&agent).copied().filter(|_| gpus > 1).or(standing.rank)
}

pub fn ranks(ranks: &RankSet) -> String {
    let noun = if ranks.count() == 1 { "rank" } else { "ranks" };
    format!("{noun} {}", clipped(&format!("{ranks:#}"), LIST_WIDTH))
}

/// Such as `ranks 0-1,3`, or `process 1234`.
pub fn who<'s>(standings: impl Iterator<Item = &'s Standing> + Clone) -> String {
    let numbered = RankSet::from_iter(standings.clone().filter_map(|it| it.rank));
    let mut pids = Vec::from_iter(standings.filter(|it| it.rank.is_none()).map(|it| it.pid));
    pids.dedup();
    let others = match pids[..] {
        [] => None,
        [pid] => Some(format!("process {pid}")),
        _ => Some(counted_as(pids.len() as u64, "process", "processes")),
    };
    let numbered = (!numbered.is_empty()).then(|| ranks(&numbered));
    Vec::from_iter(numbered.into_iter().chain(others)).join(" and ")
}

/// Such as `MPI_Allreduce #5 of MPI_COMM_WORLD (800 bytes)`.
pub fn exchange(entry: &Entry) -> String {
    let Entry { function, exchange, repeat, agent } = entry;
    let communicator = match exchange.communicator {
        // The upper half tells the jobs of one folder apart.
        id if id as u32 == WORLD as u32 && agent.is_none() => "MPI_COMM_WORLD".to_owned(),
        id => format!("communicator {id:#x}"),
    };
    let number = match (exchange.sequence, repeat) {
        (0, _) => String::new(),
        (sequence, 0) => format!(" #{sequence}"),
        (sequence, repeat) => format!(" #{sequence}, run {repeat},"),
    };
    let peer = match (exchange.pattern, exchange.peer) {
        (Pattern::Send, peer) => Some(format!("to rank {peer}")),
        (Pattern::Receive | Pattern::Probe, ..0) => Some("from any rank".to_owned()),
        (Pattern::Receive | Pattern::Probe, peer) => Some(format!("from rank {peer}")),
        (_, root @ 0..) => Some(format!("root {root}")),
        _ => None,
    };
    let size = (exchange.bytes > 0).then(|| counted(exchange.bytes, "byte"));
    let details = Vec::from_iter(size.into_iter().chain(peer)).join(", ");
    let details = if details.is_empty() { details } else { format!(" ({details})") };
    format!("{function}{number} of {communicator}{details}")
}

/// Such as `MPI_Barrier at solve.c:12`.
pub fn open(open: &Open) -> String {
    let serves =
        open.serves.as_ref().map(|function| format!(" for {function}")).unwrap_or_default();
    let line = open.line.as_ref().map(|line| format!(" at {line}")).unwrap_or_default();
    format!("{}{serves}{line}", clipped(&open.name, NAME_WIDTH))
}

/// Nothing for a process that is gone, since the trace does not say when it went.
pub fn since(age: u64, life: Life) -> String {
    if life == Life::Killed || age == 0 {
        String::new()
    } else {
        format!(" for {}", duration(age as f64))
    }
}

fn whereabouts(standing: &Standing) -> String {
    let verb = if standing.life == Life::Running { "is" } else { "was" };
    let call = match (&standing.call, standing.life) {
        (_, Life::Exited) => "It has exited".to_owned(),
        (Some(call), life) => format!("It {verb} in {}{}", open(call), since(call.age, life)),
        (None, _) => format!("It {verb} outside every recorded call"),
    };
    let last = standing
        .seats
        .last_collective
        .as_ref()
        .map(|it| format!(", and its last collective was {}", exchange(it)));
    format!("{call}{}.", last.unwrap_or_default())
}

impl Reason {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Died(_) => "died",
            Self::Mismatch { own, .. } if own.exchange.pattern == Pattern::Finalize => "absent",
            Self::Mismatch { .. } => "mismatch",
            Self::Kernel(_) => "kernel",
            Self::Absent(_) | Self::Aside(_) => "absent",
            Self::Deadlock(_) => "deadlock",
            Self::Call(_) => "call",
        }
    }
}

/// Such as `MPI_Barrier #3 of MPI_COMM_WORLD, in which ranks 0-1 wait`.
pub fn hold_up(hold_up: &HoldUp, standings: &[Standing]) -> String {
    let waiters = hold_up.waiters.iter().map(|&index| &standings[index]);
    let (what, who) = (exchange(&hold_up.entry), who(waiters.clone()));
    let waits = waiters
        .clone()
        .any(|it| it.waits.iter().any(|wait| wait.entry.meeting() == hold_up.entry.meeting()));
    let is_one = waiters.clone().all(|it| {
        (it.rank, it.pid) == (standings[hold_up.waiters[0]].rank, standings[hold_up.waiters[0]].pid)
    });
    match (waits, waiters.clone().any(|it| it.life == Life::Running), is_one) {
        (false, ..) => format!("{what}, which {who} reached"),
        (_, false, _) => format!("{what}, in which {who} waited"),
        (_, true, true) => {
            format!("{what}, in which {who} has waited{}", since(hold_up.age, Life::Running))
        }
        (_, true, false) => {
            format!("{what}, in which {who} have waited{}", since(hold_up.age, Life::Running))
        }
    }
}

/// Whole sentences, of which the first follows the suspect's name.
pub fn explanation(
    (index, _): Member,
    reason: &Reason,
    standings: &[Standing],
    hold_ups: &[HoldUp],
) -> Vec<String> {
    let standing = &standings[index];
    let missing_from = |place: usize| {
        let deed = match hold_ups[place].entry.exchange {
            it if it.form == Form::Queued => "ran the kernel of",
            it if it.pattern.is_collective() => "entered",
            _ => "answered",
        };
        format!("never {deed} {}.", hold_up(&hold_ups[place], standings))
    };
    let further = |place: &Option<usize>| {
        place
            .filter(|&it| !hold_ups[it].missing.is_empty())
            .map(|it| format!("It {}", missing_from(it)))
    };
    let sentences = match reason {
        Reason::Died(place) => {
            let signal = standing.signal.and_then(|signal| Signal::try_from(signal).ok());
            let cause = signal.map(|signal| format!(" of {signal}")).unwrap_or_default();
            let end = match standing.parting {
                Some(Parting::Aborted) => "called MPI_Abort.".to_owned(),
                Some(Parting::Unfinalized) => "exited without MPI_Finalize.".to_owned(),
                None => format!("died{cause}."),
            };
            [Some(end), further(place), Some(whereabouts(standing))]
        }
        Reason::Mismatch { own, usual, others } => {
            let (others, usual) =
                (who(others.iter().map(|&other| &standings[other])), exchange(usual));
            [
                Some(format!("entered {},", exchange(own))),
                Some(format!("but {others} entered {usual}.")),
                None,
            ]
        }
        Reason::Kernel(place) => {
            let kernel = standing
                .kernel
                .as_ref()
                .map(|it| format!("{}{}", open(it), since(it.age, standing.life)));
            let first =
                format!("has GPU work that does not finish: {}.", kernel.unwrap_or_default());
            [Some(first), further(place), Some(whereabouts(standing))]
        }
        Reason::Absent(place) => [Some(missing_from(*place)), Some(whereabouts(standing)), None],
        Reason::Aside(waiters) => {
            let call = waiters.first().and_then(|&it| standings[it].call.as_ref()).map(open);
            let others = who(waiters.iter().map(|&it| &standings[it]));
            let first =
                format!("is missing from {}, which {others} entered.", call.unwrap_or_default());
            [Some(first), Some(whereabouts(standing)), None]
        }
        Reason::Deadlock(place) => {
            let own = standing
                .waits
                .first()
                .map(|wait| format!(" in {}", exchange(&wait.entry)))
                .unwrap_or_default();
            let cycle = format!("It waits{own} for a rank that waits for it in turn.");
            [Some(missing_from(*place)), Some(cycle), Some(whereabouts(standing))]
        }
        Reason::Call(place) => {
            let call = standing
                .call
                .as_ref()
                .map(|it| format!("{}{}", open(it), since(it.age, standing.life)));
            let hint = place.map(|place| match hold_ups[place].entry.exchange {
                it if it.pattern.is_collective() || it.form == Form::Queued => {
                    "All other ranks have entered it."
                }
                _ => "Its peer has made as many matching calls, so compare their tags.",
            });
            [
                Some(format!("has not returned from {}.", call.unwrap_or_default())),
                hint.map(str::to_owned),
                None,
            ]
        }
    };
    sentences.into_iter().flatten().collect()
}
