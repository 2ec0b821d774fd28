//! What a slow rank has spent more time on than another.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::analysis::advice::finding::Place;
use crate::analysis::advice::tally::{Site, Spot, Tally};
use crate::analysis::capture::Capture;
use crate::analysis::lines::Lines;
use crate::analysis::waits::Rank;
use crate::trace::{Domain, Extras, Item, Trace, Walk, Window};

/// In the order in which they explain lateness: a host that waits for a slow kernel is not the cause.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Kernel,
    Copy,
    Call,
    Range,
}

/// The one thing of each kind that stands out most. `at_stake_ns` is the time by which it does.
pub fn differences(
    capture: &Capture,
    ranks: [&Rank; 2],
    (window, skips_start): (Window, bool),
    lines: &mut Lines,
) -> Vec<(Kind, Place)> {
    let traces = ranks.map(|rank| capture.traces[rank.trace].for_one_pass());
    let [slow, usual] = [0, 1].map(|side| profile(&traces[side], ranks[side], window, skips_start));
    let stands_out = |(kind, sites): (&Kind, &Vec<Site>)| {
        let (own, usual) = (by_name(sites), by_name(usual.get(kind).map_or(&[], Vec::as_slice)));
        let extra = |site: &Site| {
            let name = &*site.example.name;
            own[name].saturating_sub(usual.get(name).copied().unwrap_or(0))
        };
        // Of several lines with one name, the costliest comes first.
        let site = sites.iter().rev().max_by_key(|site| extra(site))?;
        Some((
            *kind,
            Place { at_stake_ns: extra(site), ..Place::of(site, capture, &traces[0], lines) },
        ))
    };
    slow.iter().filter_map(stands_out).collect()
}

fn by_name<'a>(sites: &'a [Site]) -> FxHashMap<&'a [u8], u64> {
    let mut times = FxHashMap::<_, u64>::default();
    for site in sites {
        let time = times.entry(&*site.example.name).or_default();
        *time = time.saturating_add(site.at_stake);
    }
    times
}

/// Up to the rank's last collective.
fn profile<'t>(
    trace: &'t Trace,
    rank: &Rank,
    window: Window,
    skips_start: bool,
) -> BTreeMap<Kind, Vec<Site<'t>>> {
    let span = rank.span.clone().unwrap_or_default();
    let time = window.within(trace).start.max(if skips_start { rank.settled } else { span.start })
        ..span.end;
    let mut tallies = BTreeMap::<Kind, Tally>::new();
    let walk = Walk::of_domains(&[Domain::Kernel, Domain::HIP, Domain::Roctx]);
    trace.for_each(&walk.with(Extras::IN_STEP | Extras::CONTEXTS), |item| {
        let (start, Some(end)) = item.times() else { return };
        let length = end.min(time.end).saturating_sub(start.max(time.start));
        if item.pid() != rank.seat.pid || length == 0 {
            return;
        }
        let (kind, spot) = match item {
            Item::Operation(work) if work.context.service.is_some() => return,
            Item::Operation(work) if rank.seat.agent.is_some_and(|it| it != work.agent as i32) => {
                return;
            }
            Item::Operation(work) if work.is_kernel() => (Kind::Kernel, Spot::of_operation(work)),
            Item::Operation(work) => (Kind::Copy, Spot::of_operation(work)),
            Item::Call(call) => (Kind::Call, Spot::of_call(call)),
            Item::Range(range) => {
                let name = range.name().to_vec().into();
                (Kind::Range, Spot { name, time: start, tid: Some(range.tid), ..Spot::default() })
            }
            _ => return,
        };
        tallies.entry(kind).or_default().add(&spot, length);
    });
    tallies.into_iter().map(|(kind, tally)| (kind, tally.into_sites())).collect()
}
