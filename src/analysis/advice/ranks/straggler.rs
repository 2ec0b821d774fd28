//! A rank that the others wait for.

use std::cmp::Reverse;

use super::Verdicts;
use super::doing::{Kind, differences};
use crate::analysis::advice::finding::{Finding, Place};
use crate::analysis::advice::tally::{Spot, Subject, Tally};
use crate::analysis::capture::Capture;
use crate::analysis::lines::Lines;
use crate::analysis::waits::Rank;
use crate::trace::{ApiName, Window};
use crate::util::format::{counted, duration};

pub const RULE: &str = "straggler";

const MAX_FINDINGS: usize = 3;
/// Any job has a slow start and a hiccup, so a rank's two worst collectives do not count towards these.
const MIN_PERCENT: u64 = 5;
const SLIGHT_PERCENT: u64 = 2;
/// The host's scheduler delays a rank by milliseconds, and a GPU has no such noise.
const MIN_NS_IN_MPI: u64 = 5_000_000;
const MIN_NS_IN_RCCL: u64 = 500_000;
/// Some rank is always the last. It must be this many times as late as the median of the others.
const MIN_RATIO: u64 = 3;
/// One or two delays count if they take this much of the run.
const SINGLE_PERCENT: u64 = 50;
const SINGLE_NS: u64 = 100_000_000;

/// The most time that the job could save.
fn stake(rank: &Rank) -> u64 {
    rank.slowness.lead.min(rank.slowness.most)
}

fn steady_stake(rank: &Rank) -> u64 {
    let worst = rank.slowness.worst[0].saturating_add(rank.slowness.worst[1]);
    rank.slowness.lead.saturating_sub(worst).min(stake(rank))
}

fn span(rank: &Rank, skips_start: bool) -> u64 {
    rank.span.as_ref().map_or(0, |span| {
        span.end.saturating_sub(if skips_start { rank.settled } else { span.start })
    })
}

pub fn judge(
    capture: &Capture,
    window: Window,
    ranks: &[Rank],
    lines: &mut Lines,
    verdicts: &mut Verdicts,
) {
    let mut slow = Vec::new();
    for (api, least) in [(ApiName::MPI, MIN_NS_IN_MPI), (ApiName::RCCL, MIN_NS_IN_RCCL)] {
        let members = || ranks.iter().filter(|rank| rank.seat.api() == api && rank.collectives > 1);
        let mut stakes = Vec::from_iter(members().map(steady_stake));
        stakes.sort_unstable();
        let usual = stakes.get(stakes.len().saturating_sub(2) / 2).copied().unwrap_or(0);
        for rank in members() {
            let stands_out = steady_stake(rank) >= least.max(usual.saturating_mul(MIN_RATIO));
            let reaches =
                |percent| stands_out && steady_stake(rank) >= span(rank, true) / 100 * percent;
            let at_once = rank.slowness.worst[0].min(stake(rank));
            if reaches(MIN_PERCENT)
                || at_once >= SINGLE_NS.max(span(rank, false) / 100 * SINGLE_PERCENT)
            {
                slow.push((rank, reaches(MIN_PERCENT)));
            } else if reaches(SLIGHT_PERCENT) {
                verdicts.slight.push(RULE);
            }
        }
    }
    slow.sort_by_key(|(rank, _)| Reverse(stake(rank)));
    // A rank that is late in both APIs has one cause.
    let mut named = std::collections::BTreeSet::new();
    slow.retain(|(rank, _)| named.insert((rank.trace, rank.seat.pid, rank.number)));
    let further =
        Vec::from_iter(slow.iter().skip(MAX_FINDINGS).map(|(rank, _)| rank.name(capture)));
    for &(rank, is_steady) in slow.iter().take(MAX_FINDINGS) {
        let places =
            differences(capture, [rank, &ranks[rank.slowness.victim]], (window, is_steady), lines);
        verdicts.found.push(finding(capture, rank, places, lines));
    }
    if let Some(last) = verdicts.found.last_mut() {
        last.also_in = further;
    }
}

fn finding(
    capture: &Capture,
    rank: &Rank,
    mut doing: Vec<(Kind, Place)>,
    lines: &mut Lines,
) -> Finding {
    let (stake, slowness) = (stake(rank), &rank.slowness);
    // Less than this does not explain it.
    doing.retain(|(_, place)| place.at_stake_ns >= stake / 3);
    let (what, advice) = match doing.first().map(|(kind, _)| kind) {
        Some(Kind::Kernel) => (
            "Its kernels took longer than theirs.",
            "If it has more work than the others, share the work out evenly. If it has the same, compare \
             its GPU's clock, power cap and temperature with theirs, and see whether another process uses that GPU.",
        ),
        Some(Kind::Copy) => (
            "Its copies took longer than theirs.",
            "If it moves more data than the others, share that out evenly. If it moves the same, bind it to \
             the cores and the memory next to its GPU, and check that GPU's PCIe link.",
        ),
        Some(Kind::Call) => (
            "It spent longer than they did in a call of HIP.",
            "Find out why this rank alone needs that call, or needs it for longer, and take it out of the loop.",
        ),
        Some(Kind::Range) | None => (
            "It spent the time in its own code on the host.",
            "Look for work that this rank alone does, such as logging, checkpoints or a larger share of the \
             input, and spread it or move it to another thread. Check that it has cores of its own.",
        ),
    };
    let mut places = Vec::from_iter(doing.into_iter().map(|(_, place)| place).take(2));
    places.iter_mut().for_each(|place| place.at_stake_ns = place.at_stake_ns.min(stake));
    let doing =
        places.first().map_or("its own code on the host".to_owned(), |place| place.name.clone());
    let trace = capture.traces[rank.trace].for_one_pass();
    let mut late_calls = Tally::default();
    if let Some(late) = &slowness.example {
        let (subject, name) = (Subject::Function, late.function.as_bytes().into());
        let spot = Spot {
            subject,
            name,
            time: late.time,
            tid: Some(late.tid),
            stack: late.stack,
            ..Spot::default()
        };
        late_calls.add_many(&spot, slowness.count, stake);
    }
    places
        .extend(late_calls.into_sites().iter().map(|site| Place::of(site, capture, &trace, lines)));
    let seen = format!(
        "It was the slowest rank in {} of its {} of {}, and the others waited {} for it in all. {what}",
        slowness.count,
        counted(rank.collectives, "collective"),
        trace.api(rank.seat.api()).map_or("", |api| &api.title),
        duration(slowness.cost as f64),
    );
    Finding {
        cost_to_others_ns: Some(slowness.cost),
        doing: Some(doing),
        count: slowness.count,
        places,
        ..Finding::of_rank(RULE, capture, rank, [stake, span(rank, false)], seen, advice)
    }
}
