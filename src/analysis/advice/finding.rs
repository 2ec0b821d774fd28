//! Names the places of a rule's evidence, and joins what the processes of a job have in common.

use std::cmp::Reverse;

use serde::Serialize;

use super::tally::{Site, Spot, Subject};
use super::watcher::{Evidence, Rule, Verdict};
use crate::analysis::capture::Capture;
use crate::analysis::lines::Lines;
use crate::analysis::waits::Rank;
use crate::trace::Trace;
use crate::util::format::{percentage, text};

const MAX_PLACES: usize = 3;
/// A further place is listed only if it has this share of the first one's stake.
const MIN_PLACE_PERCENT: u64 = 10;

/// Its figures are those of the process in which it costs most.
#[derive(Serialize)]
pub struct Finding {
    pub rule: &'static str,
    pub seen: String,
    /// An upper bound of what the change can save.
    pub at_stake_ns: u64,
    /// Of the time from the process's first GPU work to its last.
    pub at_stake_percentage: f64,
    /// Of a straggler: how long the other ranks have waited for it, all added up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_to_others_ns: Option<u64>,
    /// Of a straggler: the kernel, copy, call or range that it spent that time on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doing: Option<String>,
    pub count: u64,
    pub advice: String,
    /// The costliest first. There is at least one.
    pub places: Vec<Place>,
    /// Such as `rank 3` or `process 1234`.
    pub process: String,
    /// The other processes that have it.
    pub also_in: Vec<String>,
    pub host: String,
    pub rank: Option<u32>,
    pub pid: u32,
    /// An index into the capture's traces.
    #[serde(skip)]
    pub trace: usize,
}

#[derive(Serialize)]
pub struct Place {
    /// Of the function, the kernel, the copy or the driver's event.
    pub name: String,
    pub line: Option<String>,
    pub count: u64,
    pub at_stake_ns: u64,
    /// Of a costly occurrence, from the start of the trace. The fields below describe that one.
    pub time_ns: u64,
    pub range: Option<String>,
    pub stream: Option<String>,
    pub gpu: Option<String>,
    pub tid: Option<u32>,
}

impl Finding {
    /// Without places. The two times are the stake and the span.
    fn new(
        rule: &'static str,
        (capture, index, pid): Owner,
        [stake, span]: [u64; 2],
        seen: String,
        advice: String,
    ) -> Self {
        let trace = &capture.traces[index];
        Self {
            rule,
            seen,
            at_stake_ns: stake,
            at_stake_percentage: (percentage(stake, span) * 100.0).round() / 100.0,
            cost_to_others_ns: None,
            doing: None,
            count: 0,
            advice,
            places: Vec::new(),
            process: capture.rank_name(trace, pid),
            also_in: Vec::new(),
            host: text(trace.hostname()).into_owned(),
            rank: trace.rank_of(pid),
            pid,
            trace: index,
        }
    }

    pub(super) fn of_rank(
        rule: &'static str,
        capture: &Capture,
        rank: &Rank,
        [stake, span]: [u64; 2],
        seen: String,
        advice: &str,
    ) -> Self {
        let of_process = Self::new(
            rule,
            (capture, rank.trace, rank.seat.pid),
            [stake, span.max(stake)],
            seen,
            advice.to_owned(),
        );
        Self { process: rank.name(capture), rank: rank.number.or(of_process.rank), ..of_process }
    }
}

impl Place {
    pub(super) fn of(site: &Site, capture: &Capture, trace: &Trace, lines: &mut Lines) -> Self {
        let example = &site.example;
        Self {
            name: text(&example.name).into_owned(),
            line: line_of(example, trace, lines),
            count: site.count,
            at_stake_ns: site.at_stake,
            time_ns: example.time.saturating_sub(trace.start()),
            range: example.range.as_ref().map(|range| text(range.name()).into_owned()),
            stream: example.stream.map(|stream| stream.to_string()),
            gpu: example.gpu.map(|gpu| capture.gpu_title(trace, gpu)),
            tid: example.tid,
        }
    }
}

/// A capture, the index of one of its traces, and a pid.
type Owner<'c> = (&'c Capture, usize, u32);

#[derive(Default)]
pub struct Findings(Vec<Finding>);

impl Findings {
    pub fn add(
        &mut self,
        rule: &Rule,
        owner: Owner,
        trace: &Trace,
        verdict: Verdict,
        lines: &mut Lines,
    ) {
        let capture = owner.0;
        for Evidence { tally, seen, advice } in verdict.found {
            // Work on several streams or GPUs can add up to more than the time that has passed.
            let most = if verdict.span == 0 { u64::MAX } else { verdict.span };
            let (at_stake_ns, count) = (tally.at_stake.min(most), tally.count);
            let mut places = places(tally.into_sites(), capture, trace, lines);
            places
                .iter_mut()
                .for_each(|place| place.at_stake_ns = place.at_stake_ns.min(at_stake_ns));
            let finding = Finding::new(rule.name, owner, [at_stake_ns, verdict.span], seen, advice);
            self.join(Finding { count, places, ..finding });
        }
    }

    /// Findings of several processes are one if they lead to the same place with the same advice.
    pub fn join(&mut self, mut new: Finding) {
        let place = |it: &Finding| it.places.first().map(|it| (it.name.clone(), it.line.clone()));
        let is_same = |known: &&mut Finding| {
            (known.rule, &known.advice) == (new.rule, &new.advice)
                && (known.trace, known.pid, known.rank) != (new.trace, new.pid, new.rank)
                && place(known) == place(&new)
        };
        let Some(known) = self.0.iter_mut().find(is_same) else { return self.0.push(new) };
        if new.at_stake_ns > known.at_stake_ns {
            std::mem::swap(&mut new.also_in, &mut known.also_in);
            std::mem::swap(known, &mut new);
        }
        known.also_in.append(&mut new.also_in);
        known.also_in.extend((new.process != known.process).then_some(new.process));
    }

    pub fn costliest_first(mut self) -> Vec<Finding> {
        for finding in &mut self.0 {
            finding.also_in.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
            finding.also_in.dedup();
        }
        self.0.sort_by_key(|finding| Reverse(finding.at_stake_ns));
        self.0
    }
}

/// Stacks that differ only further out have the same line, and so are one place.
pub(super) fn places(
    sites: Vec<Site>,
    capture: &Capture,
    trace: &Trace,
    lines: &mut Lines,
) -> Vec<Place> {
    let mut places = Vec::<Place>::new();
    for place in sites.iter().map(|site| Place::of(site, capture, trace, lines)) {
        match places.iter_mut().find(|it| (&it.line, &it.name) == (&place.line, &place.name)) {
            Some(same) => {
                same.count += place.count;
                same.at_stake_ns = same.at_stake_ns.saturating_add(place.at_stake_ns);
            }
            None => places.push(place),
        }
    }
    places.sort_by_key(|place| Reverse(place.at_stake_ns));
    places.truncate(MAX_PLACES);
    let least = places.first().map_or(0, |first| first.at_stake_ns / 100 * MIN_PLACE_PERCENT);
    places.retain(|place| place.at_stake_ns >= least);
    places
}

fn line_of(spot: &Spot, trace: &Trace, lines: &mut Lines) -> Option<String> {
    let operator = spot.range.as_ref().and_then(|range| range.operator());
    match operator.filter(|operator| operator.is_backward()) {
        _ if spot.subject == Subject::Event || !trace.has_stacks() => None,
        Some(operator) => Some(lines.name_backward(trace, spot.stack, operator)),
        None => spot.stack.exists().then(|| lines.name(trace, spot.stack)),
    }
}
