//! The files of rocprofv3: `<prefix>_kernel_trace.csv` and the others beside it.

use std::borrow::Cow;
use std::io;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::destination::Files;
use crate::analysis::stats::summary::Summary;
use crate::compat::flags::Format;
use crate::render::export::{chrome, perfetto};
use crate::trace::rows::{CallRow, GpuRun, KernelRow, Memory, Numbered, Query, Row};
use crate::trace::{ApiName, Domain, Trace};
use crate::util::csv::{Csv, Fixed, Text};
use crate::util::format::percentage;

const KERNEL_COLUMNS: &str = "Kind Agent_Id Queue_Id Stream_Id Thread_Id Dispatch_Id Kernel_Id \
    Kernel_Name Correlation_Id Start_Timestamp End_Timestamp LDS_Block_Size Scratch_Size VGPR_Count \
    Accum_VGPR_Count SGPR_Count Workgroup_Size_X Workgroup_Size_Y Workgroup_Size_Z Grid_Size_X \
    Grid_Size_Y Grid_Size_Z";
const COUNTER_COLUMNS: &str = "Correlation_Id Dispatch_Id Agent_Id Queue_Id Process_Id Thread_Id \
    Grid_Size Kernel_Id Kernel_Name Workgroup_Size LDS_Block_Size Scratch_Size VGPR_Count \
    Accum_VGPR_Count SGPR_Count Counter_Name Counter_Value Start_Timestamp End_Timestamp";
const COPY_COLUMNS: &str = "Kind Direction Stream_Id Source_Agent_Id Destination_Agent_Id \
    Correlation_Id Start_Timestamp End_Timestamp";
const CALL_COLUMNS: &str =
    "Domain Function Process_Id Thread_Id Correlation_Id Start_Timestamp End_Timestamp";
/// The trace does not say in which HIP stream work ran.
const NO_STREAM: u32 = 0;

fn file_name(domain: Domain, kind: &str) -> String {
    let source = match domain {
        Domain::Kernel => "kernel".to_owned(),
        Domain::Copy => "memory_copy".to_owned(),
        Domain::Roctx => "marker_api".to_owned(),
        api => format!("{}_api", api.name()),
    };
    format!("_{source}_{kind}.csv")
}

pub fn write(files: &mut Files) -> Result<()> {
    for format in &files.plan.style.formats {
        match format {
            Format::Csv => write_csv(files)?,
            Format::Json => files.export("_results.json", chrome::write)?,
            Format::Perfetto => files.export("_results.pftrace", perfetto::write)?,
            Format::Ctf | Format::Text => {}
        }
    }
    Ok(())
}

fn write_csv(files: &mut Files) -> Result<()> {
    let trace = files.trace();
    for domain in files.domains() {
        let query = files.query(&[domain]);
        files.csv(("", file_name(domain, "trace")), |csv| match domain {
            Domain::Kernel => kernels(trace, &query, csv),
            Domain::Copy => copies(trace, &query, csv),
            _ => calls(trace, &query, csv),
        })?;
    }
    if !trace.names().dispatch_counters.is_empty() {
        let query = files.query(&[Domain::Kernel]);
        files.csv(("", "_counter_collection.csv"), |csv| counters(trace, &query, csv))?;
    }
    write_statistics(files)
}

pub fn write_statistics(files: &mut Files) -> Result<()> {
    if files.plan.style.statistics {
        let summary = files.summary();
        for domain in files.domains() {
            files.csv(("", file_name(domain, "stats")), |csv| statistics(&summary, domain, csv))?;
        }
    }
    Ok(())
}

fn statistics(summary: &Summary, domain: Domain, csv: &mut Csv) -> io::Result<()> {
    csv.header("Name Calls TotalDurationNs AverageNs Percentage MinNs MaxNs StdDev")?;
    // rocprofv3's percentages add up to 100, even where ranges nest.
    let all = summary.rows_of(domain).fold(0, |all: u64, row| all.saturating_add(row.total_ns));
    summary.rows_of(domain).try_for_each(|row| {
        let share = Fixed(percentage(row.total_ns, all), 3);
        csv.cells(&[&Text(&row.name), &row.calls, &row.total_ns, &Fixed(row.average_ns, 6)])?;
        csv.row(&[&share, &row.min_ns, &row.max_ns, &Fixed(row.stddev_ns, 6)])
    })
}

/// rocprofv3 goes by the driver's nodes, in which the CPUs come first.
struct Agents {
    /// The node of the host's GPU 0. A runtime that hides GPUs numbers its nodes anew, so two ranks
    /// can have one node for different GPUs.
    first_gpu: u32,
}

impl Agents {
    fn of(trace: &Trace) -> Self {
        let agents = trace.processes().iter().flat_map(|process| &process.agents);
        let firsts = agents.map(|agent| agent.node.checked_sub(agent.host_gpu?));
        Self { first_gpu: firsts.flatten().max().unwrap_or(1) }
    }

    /// Such as `Agent 4`.
    fn name(&self, host_gpu: Option<u32>, run: &GpuRun) -> Text<String> {
        let gpu = host_gpu.or(run.host_gpu()).unwrap_or(run.agent);
        Text(format!("Agent {}", self.first_gpu.saturating_add(gpu)))
    }
}

/// Numbers the distinct kernels from 1, as they are first launched.
#[derive(Default)]
struct KernelIds(FxHashMap<(Option<u32>, Vec<u8>), usize>);

impl KernelIds {
    fn of(&mut self, kernel: &KernelRow) -> usize {
        let unused = self.0.len() + 1;
        *self.0.entry((kernel.label, kernel.signature.to_vec())).or_insert(unused)
    }
}

fn kernels(trace: &Trace, query: &Query, csv: &mut Csv) -> io::Result<()> {
    csv.header(KERNEL_COLUMNS)?;
    let (agents, mut ids) = (Agents::of(trace), KernelIds::default());
    query.launches(trace, |Numbered { index, kernel, .. }| {
        let (run, code) = (&kernel.run, kernel.code().unwrap_or_default());
        let (dispatch_id, kernel_id, agent) = (index + 1, ids.of(&kernel), agents.name(None, run));
        csv.cells(&[&Text("KERNEL_DISPATCH"), &agent, &run.queue, &NO_STREAM, &run.tid])?;
        csv.cells(&[&dispatch_id, &kernel_id, &Text(kernel.name()), &run.correlation_id])?;
        csv.cells(&[&run.start, &run.end, &kernel.lds, &kernel.scratch])?;
        csv.each([code.vgpr, code.agpr, code.sgpr])?;
        csv.each(kernel.workgroup)?;
        csv.each(kernel.grid)?;
        csv.end_row()
    })
}

fn counters(trace: &Trace, query: &Query, csv: &mut Csv) -> io::Result<()> {
    csv.header(COUNTER_COLUMNS)?;
    let (agents, mut ids) = (Agents::of(trace), KernelIds::default());
    query.launches(trace, |Numbered { index, kernel, .. }| {
        let (run, code) = (&kernel.run, kernel.code().unwrap_or_default());
        let (dispatch_id, kernel_id, agent) = (index + 1, ids.of(&kernel), agents.name(None, run));
        for (name, &value) in trace.names().dispatch_counters.iter().zip(&kernel.counters.values) {
            csv.cells(&[&run.correlation_id, &dispatch_id, &agent, &run.queue, &run.pid])?;
            csv.cells(&[&run.tid, &kernel.grid_size(), &kernel_id, &Text(kernel.name())])?;
            csv.cells(&[&kernel.workgroup_size(), &kernel.lds, &kernel.scratch])?;
            csv.each([code.vgpr, code.agpr, code.sgpr])?;
            csv.row(&[&Text(name), &Fixed(value, 6), &run.start, &run.end])?;
        }
        Ok(())
    })
}

fn copies(trace: &Trace, query: &Query, csv: &mut Csv) -> io::Result<()> {
    use Memory::{Device, Host};
    csv.header(COPY_COLUMNS)?;
    let agents = Agents::of(trace);
    query.by_start(trace, |row| {
        let Row::Copy(copy) = row else { return Ok(()) };
        let (run, direction) = (&copy.run, copy.direction());
        let name = match direction {
            Some([Host, Host]) => "MEMORY_COPY_HOST_TO_HOST",
            Some([Host, Device]) => "MEMORY_COPY_HOST_TO_DEVICE",
            Some([Device, Host]) => "MEMORY_COPY_DEVICE_TO_HOST",
            Some([Device, Device]) => "MEMORY_COPY_DEVICE_TO_DEVICE",
            None => "MEMORY_COPY_NONE",
        };
        csv.cells(&[&Text("MEMORY_COPY"), &Text(name), &NO_STREAM])?;
        let ends =
            direction.unwrap_or([Device; 2]).into_iter().zip([copy.source, copy.destination]);
        csv.each(ends.map(|(memory, gpu)| match memory {
            Host => Text("Agent 0".to_owned()),
            Device => agents.name(gpu, run),
        }))?;
        csv.row(&[&run.correlation_id, &run.start, &run.end])
    })
}

fn calls(trace: &Trace, query: &Query, csv: &mut Csv) -> io::Result<()> {
    csv.header(CALL_COLUMNS)?;
    query.by_start(trace, |row| {
        let (table, id) = match &row {
            Row::Call(call) => (table_of(call), call.correlation_id()),
            Row::Range(range) => ("MARKER_CORE_RANGE_API".into(), range.id),
            Row::Mark(_) => ("MARKER_CORE_API".into(), 0),
            _ => return Ok(()),
        };
        let (start, Some(end)) = row.times() else { return Ok(()) };
        csv.row(&[&Text(&*table), &Text(row.name()), &row.pid(), &row.tid(), &id, &start, &end])
    })
}

/// rocprofv3's name for the table that a function is in.
fn table_of(call: &CallRow) -> Cow<'static, str> {
    const TABLES: [(ApiName, &str, &str); 6] = [
        (ApiName::HIP, "__hip", "HIP_COMPILER_API"),
        (ApiName::HIP, "", "HIP_RUNTIME_API"),
        (ApiName::HSA, "hsa_amd_", "HSA_AMD_EXT_API"),
        (ApiName::HSA, "hsa_ext_program_", "HSA_FINALIZE_EXT_API"),
        (ApiName::HSA, "hsa_ext_", "HSA_IMAGE_EXT_API"),
        (ApiName::HSA, "", "HSA_CORE_API"),
    ];
    let api = call.api.name;
    match TABLES.iter().find(|(of, prefix, _)| *of == api && call.function.starts_with(prefix)) {
        Some(&(.., table)) => table.into(),
        None => format!("{}_API", api.as_str().to_uppercase()).into(),
    }
}
