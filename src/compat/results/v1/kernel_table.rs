//! rocprof's table of kernels, `results.csv`.

use std::collections::VecDeque;
use std::io;

use rustc_hash::FxHashMap;

use super::names::Names;
use crate::trace::Trace;
use crate::trace::rows::{GpuRun, KernelRow, Numbered, Query};
use crate::util::csv::{Bare, Csv, Text};
use crate::util::format::{counted, text};
use crate::util::output::tell;

pub const LAUNCH_COLUMNS: &str = "Index KernelName gpu-id queue-id queue-index pid tid grd wgr lds \
    scr arch_vgpr accum_vgpr sgpr wave_size";
pub const TIME_COLUMNS: &str = "DispatchNs BeginNs EndNs CompleteNs";

/// With counters it has only the counted kernels, and the values of all passes.
pub struct KernelTable<'a> {
    pub times: bool,
    pub durations: bool,
    pub query: Query,
    pub names: &'a Names,
}

impl KernelTable<'_> {
    pub fn write(&self, traces: &[Trace], csv: &mut Csv) -> io::Result<()> {
        let passes =
            Vec::from_iter(traces.iter().filter(|it| !it.names().dispatch_counters.is_empty()));
        let first = passes.first().copied().unwrap_or(&traces[0]);
        let later = passes.iter().skip(1).map(|trace| LaterPass::read(trace, &self.query));
        let mut later = later.collect::<io::Result<Vec<_>>>()?;
        let names = passes.iter().flat_map(|trace| &trace.names().dispatch_counters);
        let names = Vec::from_iter(names.map(|name| text(name).into_owned()));
        // A counter that several passes have gets one column, as in rocprof.
        let columns =
            Vec::from_iter((0..names.len()).filter(|&at| !names[..at].contains(&names[at])));
        self.header(columns.iter().map(|&at| names[at].as_str()), csv)?;

        self.query.launches(first, |launch| {
            let kernel = &launch.kernel;
            if !names.is_empty() && kernel.counters.values.is_empty() {
                return Ok(());
            }
            write_launch(&launch, &self.names.shown(kernel.name()), csv)?;
            let address = kernel.code().unwrap_or_default().address;
            csv.cells(&[&Bare("0x0"), &Bare(format_args!("{address:#x}"))])?;
            let mut values = Vec::from_iter(kernel.counters.values.iter().copied().map(Some));
            later.iter_mut().for_each(|pass| pass.take(kernel, &mut values));
            csv.each(columns.iter().map(|&at| values.get(at)))?;
            self.write_times(&kernel.run, csv)
        })?;
        let left: usize =
            later.iter().flat_map(|pass| pass.values.values()).map(VecDeque::len).sum();
        if left > 0 {
            let kernels = counted(left as u64, "kernel");
            tell(&format!(
                "the passes differ: the values of {kernels} of later passes are only in the trace"
            ));
        }
        Ok(())
    }

    fn header<'a>(&self, counters: impl Iterator<Item = &'a str>, csv: &mut Csv) -> io::Result<()> {
        let times = TIME_COLUMNS.split(' ').filter(|_| self.times);
        let names = LAUNCH_COLUMNS.split(' ').chain(["sig", "obj"]).chain(counters).chain(times);
        if self.durations {
            csv.each(names.chain(["DurationNs"]).map(Text))?;
        } else {
            csv.each(names.map(Bare))?;
        }
        csv.end_row()
    }

    fn write_times(&self, run: &GpuRun, csv: &mut Csv) -> io::Result<()> {
        if self.times {
            csv.each(times(run))?;
        }
        if self.durations {
            csv.cells(&[&run.duration()])?;
        }
        csv.end_row()
    }
}

/// The cells of [`LAUNCH_COLUMNS`].
pub fn write_launch(launch: &Numbered, name: &str, csv: &mut Csv) -> io::Result<()> {
    let (Numbered { index, queue_index, kernel }, run) = (launch, &launch.kernel.run);
    csv.cells(&[index, &Text(name), &run.agent, &run.queue, queue_index, &run.pid, &run.tid])?;
    csv.each(resources(kernel).map(|(_, value)| value))
}

/// The last of [`LAUNCH_COLUMNS`], with their values.
pub fn resources(kernel: &KernelRow) -> [(&'static str, u128); 8] {
    let code = kernel.code().unwrap_or_default();
    [
        ("grd", kernel.grid_size()),
        ("wgr", kernel.workgroup_size()),
        ("lds", kernel.lds.into()),
        ("scr", kernel.scratch.into()),
        ("arch_vgpr", code.vgpr.into()),
        ("accum_vgpr", code.agpr.into()),
        ("sgpr", code.sgpr.into()),
        ("wave_size", code.wave_size.into()),
    ]
}

/// The values of [`TIME_COLUMNS`].
pub fn times(run: &GpuRun) -> [u64; 4] {
    [run.launched.unwrap_or(run.start).min(run.start), run.start, run.end, run.end]
}

/// Rank, GPU, name, registers and grid. Threads interleave differently in each pass, so the index
/// would not do.
type Identity = (Option<u32>, u32, Vec<u8>, [u64; 4], [u64; 3]);

fn identity(kernel: &KernelRow) -> Identity {
    let (run, registers) = (&kernel.run, kernel.code().unwrap_or_default().registers());
    (
        run.rank(),
        run.host_gpu().unwrap_or(run.agent),
        kernel.signature.to_vec(),
        registers,
        kernel.grid,
    )
}

struct LaterPass {
    width: usize,
    values: FxHashMap<Identity, VecDeque<Vec<f64>>>,
}

impl LaterPass {
    fn read(trace: &Trace, query: &Query) -> io::Result<Self> {
        let mut values = FxHashMap::<_, VecDeque<_>>::default();
        query.launches(trace, |Numbered { kernel, .. }| {
            if !kernel.counters.values.is_empty() {
                values.entry(identity(&kernel)).or_default().push_back(kernel.counters.values);
            }
            io::Result::Ok(())
        })?;
        Ok(Self { width: trace.names().dispatch_counters.len(), values })
    }

    /// Appends the values of the next such kernel, or empty cells if this pass had no more of it.
    fn take(&mut self, kernel: &KernelRow, cells: &mut Vec<Option<f64>>) {
        let waiting = self.values.get_mut(&identity(kernel));
        let values = waiting.and_then(VecDeque::pop_front).unwrap_or_default();
        cells.extend((0..self.width).map(|at| values.get(at).copied()));
    }
}
