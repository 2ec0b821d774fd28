//! How busy the GPUs of one host were, and how long their kernels waited.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::sketch::Sketch;
use super::summary::{GpuRow, Latency};
use super::tally::rounded;
use crate::analysis::capture::Capture;
use crate::trace::{Gpu, Operation, Trace};
use crate::util::format::percentage;

#[derive(Default)]
struct Load {
    kernels: u64,
    copies: u64,
    busy: u64,
    latency: Sketch,
}

pub struct Loads {
    window: Range<u64>,
    first_start: u64,
    last_end: u64,
    gpus: FxHashMap<usize, Load>,
}

impl Loads {
    pub fn new(window: Range<u64>) -> Self {
        Self { window, first_start: u64::MAX, last_end: 0, gpus: FxHashMap::default() }
    }

    #[inline]
    pub fn add(&mut self, operation: &Operation) {
        (self.first_start, self.last_end) =
            (self.first_start.min(operation.start), self.last_end.max(operation.end));
        let busy = operation.busy_since.map_or(0, |since| self.overlap(since, operation.end));
        let load = self.gpus.entry(operation.gpu).or_default();
        load.busy = load.busy.saturating_add(busy);
        if !self.window.contains(&operation.start) {
            return;
        }
        if !operation.is_kernel() {
            load.copies += 1;
            return;
        }
        load.kernels += 1;
        if let Some(launched) = operation.launched {
            load.latency.add(operation.start.saturating_sub(launched));
        }
    }

    fn overlap(&self, start: u64, end: u64) -> u64 {
        end.min(self.window.end).saturating_sub(start.max(self.window.start))
    }

    pub fn into_rows(self, capture: &Capture, trace: &Trace) -> impl Iterator<Item = GpuRow> {
        let elapsed = self.overlap(self.first_start, self.last_end);
        let mut gpus: Vec<_> = self.gpus.into_iter().collect();
        gpus.sort_unstable_by_key(|(gpu, _)| *gpu);
        gpus.into_iter().map(move |(gpu, Load { kernels, copies, busy, mut latency })| GpuRow {
            name: capture.gpu_name(trace, gpu),
            model: trace.gpus().get(gpu).map(Gpu::model).unwrap_or_default(),
            kernels,
            copies,
            busy_ns: busy,
            busy_percentage: rounded(percentage(busy, elapsed)),
            launch_latency: (latency.moments.count > 0).then(|| Latency {
                launches: latency.moments.count,
                min_ns: latency.min,
                median_ns: latency.quantile(50),
                p99_ns: latency.quantile(99),
                max_ns: latency.max,
                exact_quantiles: latency.is_exact(),
            }),
        })
    }
}
