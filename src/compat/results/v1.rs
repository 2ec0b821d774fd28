//! The files of rocprof: `results.csv`, `results.stats.csv` and the others beside them.

use std::collections::{HashMap, VecDeque};
use std::io::{self, Write};

use anyhow::Result;
use rocprof_rs::settings::Domains;

use super::destination::Files;
use super::rows::{self, Kernel, quoted_header};
use crate::analysis::kernel_names::Symbol;
use crate::analysis::stats::summary::Summary;
use crate::render::export::{Options, chrome};
use crate::trace::Domain;
use crate::trace::{Operation, Trace};
use crate::util::format::{counted, csv, percentage, text};
use crate::util::output::tell;

const KERNEL_COLUMNS: &str = "Index KernelName gpu-id queue-id queue-index pid tid grd wgr lds scr \
    arch_vgpr accum_vgpr sgpr wave_size sig obj";
const TIME_COLUMNS: [&str; 4] = ["DispatchNs", "BeginNs", "EndNs", "CompleteNs"];

pub fn write(files: &mut Files) -> Result<()> {
    let plan = files.plan;
    if plan.kernel_table {
        let (traces, options) = (&files.capture.traces, files.options());
        let table = Table { times: plan.timestamps, durations: plan.style.statistics, options };
        files.write(("", ".csv"), |out| table.write(traces, out))?;
    }
    if plan.style.statistics {
        let (summary, mut domains) = (files.summary(), rows::summed(plan.domains));
        domains.sort_by_key(|&domain| domain == Domain::Copy);
        for domain in domains {
            let ending = match domain {
                Domain::Kernel => ".stats.csv".to_owned(),
                Domain::Copy | Domain::Api(_) => format!(".{}_stats.csv", domain.name()),
                _ => continue,
            };
            files.write(("", ending), |out| statistics(&summary, domain, out))?;
        }
        if plan.style.is_old && plan.domains.difference(Domains::GPU) != Domains::empty() {
            files.export(".json", chrome::write)?;
        }
    }
    Ok(())
}

fn statistics(summary: &Summary, domain: Domain, out: &mut impl Write) -> io::Result<()> {
    quoted_header(out, "Name Calls TotalDurationNs AverageNs Percentage")?;
    let all = summary.rows_of(domain).fold(0, |all: u64, row| all.saturating_add(row.total_ns));
    summary.rows_of(domain).try_for_each(|row| {
        let (calls, total) = (row.calls, row.total_ns);
        let (average, share) = (total / calls.max(1), percentage(total, all));
        writeln!(out, "{},{calls},{total},{average},{share:?}", csv(&row.name))
    })
}

/// The table of kernels. With counters it has the counted kernels, and the values of all passes.
struct Table {
    times: bool,
    durations: bool,
    options: Options,
}

impl Table {
    fn write(&self, traces: &[Trace], out: &mut impl Write) -> io::Result<()> {
        let passes =
            Vec::from_iter(traces.iter().filter(|it| !it.names().dispatch_counters.is_empty()));
        let first = passes.first().copied().unwrap_or(&traces[0]);
        let later = passes.iter().skip(1).map(|trace| LaterPass::read(trace, self.options));
        let mut later = later.collect::<io::Result<Vec<_>>>()?;
        let names = passes.iter().flat_map(|trace| &trace.names().dispatch_counters);
        let names = Vec::from_iter(names.map(|name| text(name).into_owned()));
        // A counter that several passes have gets one column, as in rocprof.
        let columns =
            Vec::from_iter((0..names.len()).filter(|&at| !names[..at].contains(&names[at])));
        self.header(columns.iter().map(|&at| names[at].as_str()), out)?;

        let mut queue_lengths = HashMap::<u32, u64>::new();
        rows::kernels(first, self.options, |kernel| {
            let operation = kernel.operation;
            let length = queue_lengths.entry(operation.queue).or_default();
            *length += 1;
            if !names.is_empty() && operation.counters.is_empty() {
                return Ok(());
            }
            write_launch(kernel, *length - 1, out)?;
            let mut values = Vec::from_iter(operation.counters.iter().map(f64::to_string));
            later.iter_mut().for_each(|pass| pass.take(identity(first, kernel), &mut values));
            for &at in &columns {
                write!(out, ",{}", values.get(at).map_or("", String::as_str))?;
            }
            self.write_times(operation, out)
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

    fn header<'a>(
        &self,
        counters: impl Iterator<Item = &'a str>,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let times = TIME_COLUMNS.into_iter().filter(|_| self.times);
        let names = KERNEL_COLUMNS.split_whitespace().chain(counters).chain(times);
        let names: Vec<_> = if self.durations {
            names.chain(["DurationNs"]).map(csv).collect()
        } else {
            names.map(String::from).collect()
        };
        writeln!(out, "{}", names.join(","))
    }

    fn write_times(&self, operation: &Operation, out: &mut impl Write) -> io::Result<()> {
        let Operation { start, end, launched, .. } = *operation;
        if self.times {
            write!(out, ",{},{start},{end},{end}", launched.unwrap_or(start).min(start))?;
        }
        if self.durations {
            write!(out, ",{}", end - start)?;
        }
        writeln!(out)
    }
}

fn write_launch(kernel: &Kernel, queue_index: u64, out: &mut impl Write) -> io::Result<()> {
    let Kernel { index, name, lds, scratch, .. } = kernel;
    let Operation { agent, queue, pid, tid, .. } = kernel.operation;
    let Symbol { vgpr, agpr, sgpr, wave_size, address, .. } = kernel.symbol;
    write!(out, "{index},{name},{agent},{queue},{queue_index},{pid},{tid},")?;
    write!(out, "{},{},{lds},{scratch},", kernel.grid_size(), kernel.workgroup_size())?;
    write!(out, "{vgpr},{agpr},{sgpr},{wave_size},0x0,{address:#x}")
}

/// Rank, GPU, name and grid. Queues interleave differently in each pass, so the index would not do.
type Identity = (Option<u32>, u32, Vec<u8>, [u64; 3]);

fn identity(trace: &Trace, kernel: &Kernel) -> Identity {
    let Operation { pid, agent, name, .. } = kernel.operation;
    let process = trace.processes().iter().find(|process| process.pid == *pid);
    (process.and_then(|process| process.rank), *agent, name.to_vec(), kernel.grid)
}

struct LaterPass {
    width: usize,
    values: HashMap<Identity, VecDeque<Vec<f64>>>,
}

impl LaterPass {
    fn read(trace: &Trace, options: Options) -> io::Result<Self> {
        let mut values = HashMap::<_, VecDeque<_>>::new();
        rows::kernels(trace, options, |kernel| {
            let counters = &kernel.operation.counters;
            if !counters.is_empty() {
                values.entry(identity(trace, kernel)).or_default().push_back(counters.clone());
            }
            Ok(())
        })?;
        Ok(Self { width: trace.names().dispatch_counters.len(), values })
    }

    /// Appends the values of the next such kernel, or empty cells if this pass had no more of it.
    fn take(&mut self, identity: Identity, cells: &mut Vec<String>) {
        let values =
            self.values.get_mut(&identity).and_then(VecDeque::pop_front).unwrap_or_default();
        cells.extend(
            (0..self.width).map(|at| values.get(at).map(f64::to_string).unwrap_or_default()),
        );
    }
}
