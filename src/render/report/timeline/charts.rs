//! The charts under the lanes: how busy each GPU is, the memory in use, and counters.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::ops::RangeInclusive;

use serde::Serialize;

use super::series::Series;
use super::since;
use super::stretches::Zone;
use crate::analysis::axis::Axis;
use crate::analysis::capture::Capture;
use crate::analysis::memory::{self, Level};
use crate::trace::Trace;
use crate::trace::memory::Space;
use crate::trace::rows::Row;
use crate::util::format::{bytes, clipped, duration, text};

/// Of each kind.
const MAX_CHARTS: usize = 32;
/// Of all charts together. A step takes at most 80 bytes of the page.
const MAX_STEPS: usize = 8000;
/// Of the steps in the cores of stretches, and in the rest of them, which are not joined. Together
/// under half, since each can part two others.
const MAX_KEPT: [usize; 2] = [2000, 1500];
const TITLE_WIDTH: usize = 100;

/// With the index of a trace. They sort in the order of the page.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
    Busy { trace: usize, gpu: usize },
    Memory { trace: usize, space: Space },
    Counter { trace: usize, gpu: usize, kind: CounterKind, index: usize },
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum CounterKind {
    OfKernels,
    Sampled,
    /// Of a sampled running total, which is then not drawn itself.
    Rate,
}

#[derive(Serialize)]
pub struct Chart {
    title: String,
    unit: &'static str,
    /// Where a line marks the peak.
    mark: Option<u64>,
    steps: Vec<(u64, u64, f32, f32, f32)>,
}

#[derive(Default)]
pub struct Charts {
    /// There would be more.
    pub is_short: bool,
    all: BTreeMap<Subject, Series>,
    steps: usize,
    kept: [usize; 2],
}

impl Charts {
    pub fn add_row(&mut self, (trace, zero): (usize, Axis), row: &Row, zone: Zone) {
        let (Some(gpu), (start, Some(end))) = (row.gpu(), row.times()) else { return };
        let [start, end] = [start, end].map(|time| since(zero, time));
        if let Some(busy_since) = row.run().and_then(|run| run.busy_since) {
            self.add(Subject::Busy { trace, gpu }, since(zero, busy_since), 100.0, zone);
            self.add(Subject::Busy { trace, gpu }, end, 0.0, zone);
        }
        for (index, &value) in row.counters().iter().flat_map(|all| &all.values).enumerate() {
            let subject = |kind| Subject::Counter { trace, gpu, kind, index };
            let Row::Sample(sample) = row else {
                self.add(subject(CounterKind::OfKernels), start, value, zone);
                self.add(subject(CounterKind::OfKernels), end, value, zone);
                continue;
            };
            if let Some(&rate) = sample.rates.values.get(index).filter(|rate| rate.is_finite()) {
                self.all.remove(&subject(CounterKind::Sampled));
                self.add(subject(CounterKind::Rate), start, rate, zone);
            } else if !self.all.contains_key(&subject(CounterKind::Rate)) {
                self.add(subject(CounterKind::Sampled), start, value, zone);
            }
        }
    }

    pub fn add_memory(
        &mut self,
        (index, zero): (usize, Axis),
        trace: &Trace,
        stretches: &[RangeInclusive<u64>],
    ) {
        let Ok(()) = memory::levels(trace, |Level { time, space, bytes }| {
            let time = since(zero, time);
            let is_inside = stretches.iter().any(|stretch| stretch.contains(&time));
            let zone = if is_inside { Zone::Core } else { Zone::Outside };
            self.add(Subject::Memory { trace: index, space }, time, bytes as f64, zone);
            Ok::<_, Infallible>(())
        });
    }

    fn add(&mut self, subject: Subject, time: u64, value: f64, zone: Zone) {
        if !(value as f32).is_finite() {
            return;
        }
        if !self.all.contains_key(&subject) {
            let kind = std::mem::discriminant(&subject);
            if self.all.keys().filter(|it| std::mem::discriminant(*it) == kind).count()
                == MAX_CHARTS
            {
                return self.is_short = true;
            }
        }
        let budget = usize::from(zone != Zone::Core);
        let is_kept = zone != Zone::Outside && self.kept[budget] < MAX_KEPT[budget];
        self.kept[budget] += usize::from(is_kept);
        self.steps += usize::from(self.all.entry(subject).or_default().add(time, value, is_kept));
        while self.steps > MAX_STEPS {
            self.all
                .values_mut()
                .max_by_key(|it| it.joinable())
                .into_iter()
                .for_each(Series::coarsen);
            self.steps = self.all.values().map(Series::len).sum();
        }
    }

    pub fn end(&self) -> u64 {
        self.all.values().map(Series::end).max().unwrap_or(0)
    }

    pub fn drawn(&self, capture: &Capture) -> Vec<Chart> {
        let chart = |(subject, series): (&Subject, &Series)| {
            let (peak_time, peak) = series.peak?;
            let (title, unit, mark) = match *subject {
                Subject::Busy { trace, gpu } => {
                    (capture.gpu_title(&capture.traces[trace], gpu) + " busy", "percent", None)
                }
                Subject::Memory { trace, space } => {
                    let trace = &capture.traces[trace];
                    let space = capture.host_prefix(trace) + &space.title(trace);
                    let (peak, time) = (bytes(peak), duration(peak_time as f64));
                    let title = format!("Memory in use, {space}: peak of {peak} at {time}");
                    (title, "bytes", Some(peak_time))
                }
                Subject::Counter { trace, gpu, kind, index } => {
                    let trace = &capture.traces[trace];
                    let (names, per) = match kind {
                        CounterKind::OfKernels => (&trace.names().dispatch_counters, " per kernel"),
                        CounterKind::Sampled => (&trace.names().sample_counters, ""),
                        CounterKind::Rate => (&trace.names().sample_counters, " per second"),
                    };
                    let (name, gpu) = (text(names.get(index)?), capture.gpu_title(trace, gpu));
                    (format!("{name}{per}, {gpu}"), "number", None)
                }
            };
            let title = rocprof_rs::text::printable(title.as_bytes());
            let title = clipped(&title, TITLE_WIDTH).into_owned();
            Some(Chart { title, unit, mark, steps: series.numbers() })
        };
        self.all.iter().filter_map(chart).collect()
    }
}
