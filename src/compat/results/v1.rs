//! The files of rocprof: `results.csv`, `results.stats.csv` and the others beside them.

use std::collections::VecDeque;
use std::io;

use anyhow::Result;
use rocprof_rs::settings::Domains;
use rustc_hash::FxHashMap;

use super::destination::Files;
use crate::analysis::stats::summary::Summary;
use crate::render::export::chrome;
use crate::trace::rows::{GpuRun, KernelRow, Numbered, Query};
use crate::trace::{Domain, Trace};
use crate::util::csv::{Bare, Csv, Text};
use crate::util::format::{counted, percentage, text};
use crate::util::output::tell;

const KERNEL_COLUMNS: &str = "Index KernelName gpu-id queue-id queue-index pid tid grd wgr lds scr \
    arch_vgpr accum_vgpr sgpr wave_size sig obj";
const TIME_COLUMNS: [&str; 4] = ["DispatchNs", "BeginNs", "EndNs", "CompleteNs"];

pub fn write(files: &mut Files) -> Result<()> {
    let plan = files.plan;
    if plan.kernel_table {
        let (traces, query) = (&files.capture.traces, files.query(&[Domain::Kernel]));
        let table = KernelTable { times: plan.timestamps, durations: plan.style.statistics, query };
        files.csv(("", ".csv"), |csv| table.write(traces, csv))?;
    }
    if plan.style.statistics {
        let (summary, mut domains) = (files.summary(), files.domains());
        domains.sort_by_key(|&domain| domain == Domain::Copy);
        for domain in domains {
            let ending = match domain {
                Domain::Kernel => ".stats.csv".to_owned(),
                Domain::Copy | Domain::Api(_) => format!(".{}_stats.csv", domain.name()),
                _ => continue,
            };
            files.csv(("", ending), |csv| statistics(&summary, domain, csv))?;
        }
        if plan.style.is_old && plan.domains.difference(Domains::GPU) != Domains::empty() {
            files.export(".json", chrome::write)?;
        }
    }
    Ok(())
}

fn statistics(summary: &Summary, domain: Domain, csv: &mut Csv) -> io::Result<()> {
    csv.header("Name Calls TotalDurationNs AverageNs Percentage")?;
    let all = summary.rows_of(domain).fold(0, |all: u64, row| all.saturating_add(row.total_ns));
    summary.rows_of(domain).try_for_each(|row| {
        let (calls, total) = (row.calls, row.total_ns);
        let share = Bare(format!("{:?}", percentage(total, all)));
        csv.row(&[&Text(&row.name), &calls, &total, &(total / calls.max(1)), &share])
    })
}

/// With counters it has only the counted kernels, and the values of all passes.
struct KernelTable {
    times: bool,
    durations: bool,
    query: Query,
}

impl KernelTable {
    fn write(&self, traces: &[Trace], csv: &mut Csv) -> io::Result<()> {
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

        self.query.launches(first, |Numbered { index, queue_index, kernel }| {
            if !names.is_empty() && kernel.counters.values.is_empty() {
                return Ok(());
            }
            write_launch(&kernel, index, queue_index, csv)?;
            let mut values = Vec::from_iter(kernel.counters.values.iter().copied().map(Some));
            later.iter_mut().for_each(|pass| pass.take(&kernel, &mut values));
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
        let times = TIME_COLUMNS.into_iter().filter(|_| self.times);
        let names = KERNEL_COLUMNS.split_whitespace().chain(counters).chain(times);
        if self.durations {
            csv.each(names.chain(["DurationNs"]).map(Text))?;
        } else {
            csv.each(names.map(Bare))?;
        }
        csv.end_row()
    }

    fn write_times(&self, run: &GpuRun, csv: &mut Csv) -> io::Result<()> {
        if self.times {
            let dispatched = run.launched.unwrap_or(run.start).min(run.start);
            csv.each([dispatched, run.start, run.end, run.end])?;
        }
        if self.durations {
            csv.cells(&[&run.duration()])?;
        }
        csv.end_row()
    }
}

fn write_launch(kernel: &KernelRow, index: u64, queue_index: u64, csv: &mut Csv) -> io::Result<()> {
    let (run, code) = (&kernel.run, kernel.code().unwrap_or_default());
    csv.cells(&[&index, &Text(kernel.name()), &run.agent, &run.queue, &queue_index])?;
    csv.cells(&[&run.pid, &run.tid, &kernel.grid_size(), &kernel.workgroup_size()])?;
    csv.cells(&[&kernel.lds, &kernel.scratch, &code.vgpr, &code.agpr, &code.sgpr])?;
    csv.cells(&[&code.wave_size, &Bare("0x0"), &Bare(format_args!("{:#x}", code.address))])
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
