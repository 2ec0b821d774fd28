//! The GPUs of one host: their names, how busy they were, and how long their kernels waited.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::sketch::Sketch;
use super::summary::{GpuNumbers, GpuRow, Latency};
use super::tally::rounded;
use crate::analysis::capture::Capture;
use crate::trace::{Gpu, GpuIdentity, Operation, Trace};
use crate::util::format::percentage;

#[derive(Default)]
struct Load {
    kernels: u64,
    copies: u64,
    busy: u64,
    latency: Sketch,
}

/// It spans all traces of the host, each of which may have seen other GPUs.
pub struct HostGpus<'a> {
    capture: &'a Capture,
    first_trace: &'a Trace,
    gpus: Vec<&'a Gpu>,
    loads: FxHashMap<usize, Load>,
    /// Of the traces before the present one.
    elapsed: u64,
    /// The index in `gpus` of each GPU of the present trace.
    indexes: Vec<usize>,
    window: Range<u64>,
    first_start: u64,
    last_end: u64,
}

impl<'a> HostGpus<'a> {
    /// `traces` are all those of the host; there is at least one.
    pub fn of(capture: &'a Capture, traces: &[&'a Trace]) -> Self {
        let gpus: BTreeMap<GpuIdentity, _> =
            traces.iter().flat_map(|trace| trace.gpus()).map(|gpu| (gpu.identity, gpu)).collect();
        Self {
            capture,
            first_trace: traces[0],
            gpus: gpus.into_values().collect(),
            loads: FxHashMap::default(),
            elapsed: 0,
            indexes: Vec::new(),
            window: 0..0,
            first_start: u64::MAX,
            last_end: 0,
        }
    }

    pub fn begin_trace(&mut self, trace: &Trace, window: Range<u64>) {
        self.elapsed = self.elapsed();
        (self.window, self.first_start, self.last_end) = (window, u64::MAX, 0);
        let index = |gpu: &Gpu| self.gpus.partition_point(|other| other.identity < gpu.identity);
        self.indexes = trace.gpus().iter().map(index).collect();
    }

    #[inline]
    fn index(&self, in_trace: usize) -> usize {
        self.indexes.get(in_trace).copied().unwrap_or(in_trace)
    }

    /// Of a GPU of the present trace.
    pub fn name(&self, in_trace: usize) -> String {
        self.capture.gpu_name(self.first_trace, self.index(in_trace))
    }

    pub fn numbers(&self) -> impl Iterator<Item = (String, GpuNumbers)> {
        self.gpus.iter().enumerate().map(|(seen, gpu)| {
            (
                self.capture.gpu_name(self.first_trace, seen),
                GpuNumbers { seen, host: gpu.host_gpu() },
            )
        })
    }

    #[inline]
    pub fn add(&mut self, operation: &Operation) {
        (self.first_start, self.last_end) =
            (self.first_start.min(operation.start), self.last_end.max(operation.end));
        let busy = operation.busy_since.map_or(0, |since| self.overlap(since, operation.end));
        let load = self.loads.entry(self.index(operation.gpu)).or_default();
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

    fn elapsed(&self) -> u64 {
        self.elapsed.saturating_add(self.overlap(self.first_start, self.last_end))
    }

    pub fn into_rows(self) -> impl Iterator<Item = GpuRow> {
        let elapsed = self.elapsed();
        let loads = BTreeMap::from_iter(self.loads);
        loads.into_iter().map(move |(gpu, Load { kernels, copies, busy, mut latency })| GpuRow {
            name: self.capture.gpu_name(self.first_trace, gpu),
            index: gpu,
            host_gpu: self.gpus.get(gpu).and_then(|gpu| gpu.host_gpu()),
            model: self.gpus.get(gpu).map(|gpu| gpu.model()).unwrap_or_default(),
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
