//! Splits each GPU's time into kernels, copies and idle time.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::idle::{Causes, Gap};
use crate::analysis::capture::Capture;
use crate::trace::{Operation, Trace};

/// From the start of a GPU's first work to the end of its last.
#[derive(Default, Serialize)]
pub struct GpuTime {
    pub name: String,
    pub host_gpu: Option<u32>,
    pub span_ns: u64,
    pub kernels_ns: u64,
    /// Only while no kernel ran.
    pub copies_ns: u64,
    pub idle_ns: u64,
    pub idle: Causes,
}

#[derive(Default)]
struct Load {
    kernels: u64,
    busy: u64,
    idle: Causes,
}

/// Those of one trace.
pub struct Times {
    window: Range<u64>,
    loads: BTreeMap<usize, Load>,
}

impl Times {
    pub fn new(window: Range<u64>) -> Self {
        Self { window, loads: BTreeMap::new() }
    }

    pub fn add_operation(&mut self, operation: &Operation) {
        let end = operation.end.min(self.window.end);
        let until_end = |since: u64| end.saturating_sub(since.max(self.window.start));
        let load = self.loads.entry(operation.gpu).or_default();
        load.kernels = load.kernels.saturating_add(operation.kernels_since.map_or(0, until_end));
        load.busy = load.busy.saturating_add(operation.busy_since.map_or(0, until_end));
    }

    pub fn add_gap(&mut self, gap: &Gap) {
        self.loads.entry(gap.gpu).or_default().idle.add(&gap.causes);
    }

    /// The traces of one host, such as those of its ranks, share their GPUs' rows.
    /// `places` has the index of each row by its name.
    pub fn add_to(
        &self,
        rows: &mut Vec<GpuTime>,
        places: &mut FxHashMap<String, usize>,
        capture: &Capture,
        trace: &Trace,
    ) {
        for (&gpu, Load { kernels, busy, idle }) in &self.loads {
            let name = capture.gpu_title(trace, gpu);
            let index = *places.entry(name.clone()).or_insert_with(|| {
                rows.push(GpuTime { name, host_gpu: trace.host_gpu(gpu), ..GpuTime::default() });
                rows.len() - 1
            });
            let row = &mut rows[index];
            row.kernels_ns = row.kernels_ns.saturating_add(*kernels);
            row.copies_ns = row.copies_ns.saturating_add(busy.saturating_sub(*kernels));
            row.idle.add(idle);
            row.idle_ns = row.idle.total();
            row.span_ns = row.kernels_ns.saturating_add(row.copies_ns).saturating_add(row.idle_ns);
        }
    }
}
