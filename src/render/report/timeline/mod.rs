//! A timeline of bounded size. When there are too many spans, short neighbours are joined, except in
//! a few stretches that are worth a close look.
//!
//! The limits of its parts keep the page under 5 MB: 2.4 MB of blocks, 0.8 MB of texts and 0.6 MB of charts.

mod charts;
mod details;
mod lanes;
mod series;
mod stretches;
mod texts;

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;
use serde::Serialize;

use self::charts::{Chart, Charts};
use self::lanes::{Block, DrawnLane, Lane, Lanes};
use self::stretches::{Stretches, Zone};
use self::texts::{Claim, Texts};
use super::json::script_json;
use crate::analysis::axis::Axis;
use crate::analysis::capture::Capture;
use crate::analysis::stats::summary::Summary;
use crate::analysis::unfinished::{self, Stuck};
use crate::render::origin::Origins;
use crate::trace::rows::{Query, Row};
use crate::trace::stacks::UserCode;
use crate::trace::{Domain, Ending, Extras};
use crate::util::format::{counted, duration};

/// Work that never finished is drawn over at least this part of the traced time.
const STUCK_PART: u64 = 8;
/// The numbers of a script are exact up to here, which is 104 days. Only damage gives later times.
const LATEST: u64 = 1 << 53;

/// A moment that the page can jump to.
#[derive(Serialize)]
pub struct Target {
    pub trace: usize,
    pub pid: u32,
    pub tid: Option<u32>,
    /// From the start of its trace, until the timeline has it.
    pub time: u64,
}

/// Its times are on one axis for all hosts. Those of a later counter pass count from its own start.
#[derive(Default)]
pub struct Timeline {
    pub end: u64,
    /// With the index of its trace; first that which holds up a queue.
    pub stuck: Vec<(usize, Stuck)>,
    targets: Vec<Target>,
    stretches: Vec<RangeInclusive<u64>>,
    /// By pid, the last time seen of each process of the current trace that has exited.
    exits: FxHashMap<u32, u64>,
    lanes: Lanes,
    charts: Charts,
    texts: Texts,
}

/// `scripts/model.js` reads it.
#[derive(Serialize)]
struct Data<'a> {
    end: u64,
    /// No span is left out, and no text clipped.
    is_whole: bool,
    texts: &'a [String],
    details: &'a [Vec<usize>],
    lanes: Vec<DrawnLane>,
    charts: Vec<Chart>,
    stretches: &'a [RangeInclusive<u64>],
    targets: &'a [Target],
}

fn since(zero: Axis, time: u64) -> u64 {
    zero.at(time).min(LATEST)
}

impl Timeline {
    pub fn of(
        capture: &Capture,
        summary: &Summary,
        user_code: &UserCode,
        mut targets: Vec<Target>,
    ) -> Self {
        let mut axes = Axis::all(capture);
        for (axis, trace) in
            axes.iter_mut().zip(&capture.traces).filter(|it| capture.is_repeat(it.1))
        {
            *axis = axis.own(trace);
        }
        for target in &mut targets {
            let start = capture.traces[target.trace].start();
            target.time = since(axes[target.trace], start.saturating_add(target.time));
        }
        let kernel_names = summary.selection.kernel_names;
        let mut query = Query { kernel_names, ..Query::of(&capture.summed_domains()) };
        query.domains.push(Domain::Driver);
        let operations = summary.gpus.iter().map(|gpu| gpu.kernels + gpu.copies).sum();
        let mut stretches = Stretches::new(&targets, operations);
        let mut timeline = Self::default();
        for (index, trace) in capture.traces.iter().enumerate() {
            let mut origins = Origins::new(trace, user_code);
            for work in unfinished::find(trace, kernel_names) {
                // Before the texts run out.
                if work.behind == 0 {
                    timeline.texts.text(&work.name, Claim::Name);
                }
                timeline.end = timeline.end.max(since(axes[index], work.since));
                timeline.stuck.push((index, work));
            }
            let (is_repeat, zero) = (capture.is_repeat(trace), axes[index]);
            let exited = trace.processes().iter().filter(|it| it.ending == Ending::Clean);
            timeline.exits = exited.map(|process| (process.pid, 0)).collect();
            let mut stretches = stretches.of_trace(index, zero);
            let mut add = |row: &Row, zone| timeline.add((index, zero), row, zone, &mut origins);
            query.skim_with(trace, Extras::IN_STEP | Extras::CONTEXTS, |row| {
                if !is_repeat || matches!(row, Row::Sample(_)) {
                    stretches.pass(row, &mut add);
                }
            });
            let found = stretches.finish(add);
            if !is_repeat {
                timeline.charts.add_memory((index, zero), trace, &found);
            }
            timeline.stretches.extend(found);
        }
        timeline.end = timeline.end.max(timeline.charts.end());
        timeline.add_stuck(&axes);
        Self { targets, ..timeline }
    }

    fn add(&mut self, (trace, zero): (usize, Axis), row: &Row, zone: Zone, origins: &mut Origins) {
        self.charts.add_row((trace, zero), row, zone);
        let is_kept = zone != Zone::Outside;
        if matches!(row, Row::Sample(_)) {
            return;
        }
        let (start, end) = row.times();
        let start = since(zero, start);
        // What never ended comes last.
        let last_seen = self.exits.get_mut(&row.pid()).unwrap_or(&mut self.end);
        let end = end.map_or(*last_seen, |end| since(zero, end)).max(start);
        *last_seen = end.max(*last_seen);
        self.end = self.end.max(end);
        let [name_claim, details_claim] =
            if is_kept { [Claim::Kept; 2] } else { [Claim::Name, Claim::Details] };
        let name = if let Row::Range(range) = row { range.name() } else { row.name() };
        let mut block = Block::new(start, end, self.texts.text(name, name_claim));
        block.is_kept = is_kept;
        block.launched = row.run().and_then(|run| Some(since(zero, run.launched?)));
        if let Some(block) = self.lanes.add(self.lanes.lane_of(trace, row), block) {
            block.details = self.texts.details(&details::of(row, origins), details_claim);
        }
    }

    /// A hang leaves no event behind it, so the work that hangs would have no width of its own.
    fn add_stuck(&mut self, axes: &[Axis]) {
        self.stuck.sort_by_key(|(_, work)| work.behind > 0);
        let end = self.end + self.end / STUCK_PART + 1;
        for (trace, work) in self.stuck.iter().filter(|(_, work)| work.behind == 0) {
            let zero = axes[*trace];
            let name = self.texts.text(&work.name, Claim::Name);
            let mut block = Block::new(since(zero, work.since), end, name);
            block.launched = work.launched.map(|time| since(zero, time));
            if let Some(block) = self.lanes.add(Lane::of_stuck(*trace, work), block) {
                block.details = self.texts.details(&details::of_stuck(work), Claim::Kept);
            }
        }
    }

    /// `None` if there is nothing to draw.
    pub fn script_json(&self, capture: &Capture) -> Option<String> {
        let data = Data {
            end: self.lanes.end().max(self.end).max(1),
            is_whole: self.lanes.left_out == 0 && !self.texts.has_clipped,
            texts: self.texts.texts(),
            details: self.texts.lists(),
            lanes: self.lanes.drawn(capture),
            charts: self.charts.drawn(capture),
            stretches: if self.is_joined() { &self.stretches } else { &[] },
            targets: &self.targets,
        };
        (!data.lanes.is_empty() || !data.charts.is_empty()).then(|| script_json(&data))
    }

    fn is_joined(&self) -> bool {
        self.lanes.resolution > 0
    }

    /// What the page cannot show.
    pub fn remarks(&self) -> Vec<String> {
        let Lanes { resolution, left_out, .. } = self.lanes;
        let remarks = [
            self.is_joined().then(|| {
                format!(
                    "This trace is too large for one page. Spans within {} are joined into pale \
                     blocks, which have no details and can be searched only if all have one name. \
                     The stretches that are underlined on the time axis are not joined. A dashed \
                     line in a chart is a mean.",
                    duration(resolution as f64)
                )
            }),
            (left_out > 0).then(|| {
                let spans = counted(left_out, "span");
                format!("{spans} of further threads, queues and depths are not drawn.")
            }),
            self.texts.is_short.then(|| "Some names and details did not fit.".to_owned()),
            self.charts.is_short.then(|| "Some charts did not fit.".to_owned()),
        ];
        remarks.into_iter().flatten().collect()
    }
}
