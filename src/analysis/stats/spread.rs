//! Gives the rows of MPI and RCCL their waits, and lists the ranks side by side.

use rustc_hash::FxHashMap;

use super::summary::{Grouping, RankRow, Summary};
use crate::analysis::capture::Capture;
use crate::analysis::waits;
use crate::trace::Domain;

pub fn add_waits(summary: &mut Summary, capture: &Capture) {
    let (by, window) = (summary.selection.by, summary.selection.window);
    if !summary.rows.iter().any(|row| row.domain.communicates())
        || by.is_some_and(|by| by != Grouping::Rank)
    {
        return;
    }
    let mut ranks = waits::measure(capture, window);
    ranks.retain(|rank| summary.selection.domains.contains(&Domain::Api(rank.seat.api())));
    let mut waits = FxHashMap::<_, u64>::default();
    for rank in &ranks {
        let group = by.map(|_| capture.rank_name(&capture.traces[rank.trace], rank.seat.pid));
        for (function, wait) in &rank.waits {
            let sum = waits.entry((group.clone(), function.as_str())).or_default();
            *sum = sum.saturating_add(*wait);
        }
    }
    for row in summary.rows.iter_mut().filter(|row| row.domain.communicates()) {
        row.traffic.wait_ns = waits.get(&(row.group.clone(), row.name.as_str())).copied();
    }
    summary.condition.notes.extend(waits::why_short(&ranks));
    summary.clocks = capture.clocks().listed();
    // RCCL's waits need no common clock.
    if ranks.iter().any(|rank| rank.seat.agent.is_none()) {
        summary.condition.notes.extend(capture.clocks().notes());
    }
    ranks.sort_by_key(|rank| (rank.seat.api(), rank.number, rank.trace, rank.seat));
    let rows = ranks.iter().filter(|_| by.is_some()).map(|rank| RankRow {
        domain: Domain::Api(rank.seat.api()),
        name: rank.name(capture),
        rank: rank.number,
        collectives: rank.collectives,
        bytes: rank.bytes,
        time_ns: rank.time,
        wait_ns: rank.held_up(),
        times_slowest: rank.slowness.count,
    });
    summary.ranks = rows.collect();
}
