//! The files of rocprofv3: `<prefix>_kernel_trace.csv` and the others beside it.

use std::collections::HashMap;
use std::io::{self, Write};

use anyhow::Result;

use super::destination::Files;
use super::rows::{self, Kernel, quoted, quoted_header};
use crate::analysis::kernel_names::Symbol;
use crate::analysis::stats::summary::{Row, Summary};
use crate::compat::flags::Format;
use crate::render::export::{Options, chrome, perfetto};
use crate::trace::Domain;
use crate::trace::{Item, Operation, Trace};
use crate::util::format::csv;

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
    let (trace, options) = (files.trace(), files.options());
    for domain in rows::summed(files.plan.domains) {
        files.write(("", file_name(domain, "trace")), |out| match domain {
            Domain::Kernel => kernels(trace, options, out),
            Domain::Copy => copies(trace, out),
            _ => calls(trace, domain, out),
        })?;
    }
    if !trace.names().dispatch_counters.is_empty() {
        files.write(("", "_counter_collection.csv"), |out| counters(trace, options, out))?;
    }
    write_statistics(files)
}

pub fn write_statistics(files: &mut Files) -> Result<()> {
    if files.plan.style.statistics {
        let summary = files.summary();
        for domain in rows::summed(files.plan.domains) {
            files
                .write(("", file_name(domain, "stats")), |out| statistics(&summary, domain, out))?;
        }
    }
    Ok(())
}

fn statistics(summary: &Summary, domain: Domain, out: &mut impl Write) -> io::Result<()> {
    quoted_header(out, "Name Calls TotalDurationNs AverageNs Percentage MinNs MaxNs StdDev")?;
    summary.rows_of(domain).try_for_each(|row| {
        let Row { calls, total_ns, average_ns, percentage, min_ns, max_ns, stddev_ns, .. } = row;
        write!(out, "{},{calls},{total_ns},{average_ns:.6},{percentage:.3},", csv(&row.name))?;
        writeln!(out, "{min_ns},{max_ns},{stddev_ns:.6}")
    })
}

/// Such as `"Agent 4"`, by the driver's number for the GPU.
fn agent(trace: &Trace, operation: &Operation) -> String {
    let process = trace.processes().iter().filter(|process| process.pid == operation.pid);
    let agent = process.flat_map(|process| &process.agents).find(|it| it.id == operation.agent);
    format!("\"Agent {}\"", agent.map_or(operation.agent, |agent| agent.node))
}

/// Numbers the distinct kernels from 1, as they first run.
#[derive(Default)]
struct KernelIds(HashMap<Vec<u8>, usize>);

impl KernelIds {
    fn of(&mut self, kernel: &Kernel) -> usize {
        let next = self.0.len() + 1;
        *self.0.entry(kernel.operation.name.to_vec()).or_insert(next)
    }
}

fn kernels(trace: &Trace, options: Options, out: &mut impl Write) -> io::Result<()> {
    quoted_header(out, KERNEL_COLUMNS)?;
    let mut ids = KernelIds::default();
    rows::kernels(trace, options, |kernel| {
        let Kernel {
            name, lds, scratch, grid: [x, y, z], workgroup: [width, height, depth], ..
        } = kernel;
        let Operation { queue, tid, correlation_id, start, end, .. } = kernel.operation;
        let Symbol { vgpr, agpr, sgpr, .. } = kernel.symbol;
        write!(out, "\"KERNEL_DISPATCH\",{},{queue},0,{tid},", agent(trace, kernel.operation))?;
        write!(
            out,
            "{},{},{name},{correlation_id},{start},{end},",
            kernel.index + 1,
            ids.of(kernel)
        )?;
        writeln!(out, "{lds},{scratch},{vgpr},{agpr},{sgpr},{width},{height},{depth},{x},{y},{z}")
    })
}

fn counters(trace: &Trace, options: Options, out: &mut impl Write) -> io::Result<()> {
    quoted_header(out, COUNTER_COLUMNS)?;
    let mut ids = KernelIds::default();
    rows::kernels(trace, options, |kernel| {
        let Kernel { index, name, lds, scratch, .. } = kernel;
        let Operation { queue, pid, tid, correlation_id, start, end, counters, .. } =
            kernel.operation;
        let Symbol { vgpr, agpr, sgpr, .. } = kernel.symbol;
        let (agent, id) = (agent(trace, kernel.operation), ids.of(kernel));
        let (grid, workgroup) = (kernel.grid_size(), kernel.workgroup_size());
        for (counter, value) in trace.names().dispatch_counters.iter().zip(counters) {
            write!(out, "{correlation_id},{},{agent},{queue},{pid},{tid},{grid},{id},", index + 1)?;
            write!(out, "{name},{workgroup},{lds},{scratch},{vgpr},{agpr},{sgpr},")?;
            writeln!(out, "{},{value:.6},{start},{end}", quoted(counter))?;
        }
        Ok(())
    })
}

fn copies(trace: &Trace, out: &mut impl Write) -> io::Result<()> {
    const HOST: &str = "\"Agent 0\"";
    quoted_header(out, COPY_COLUMNS)?;
    rows::list(trace, &[Domain::Copy], out, |item| {
        let Item::Operation(copy) = item else { return None };
        let gpu = &*agent(trace, copy);
        let (direction, from, to) = match &*copy.name {
            b"CopyHostToDevice" => ("HOST_TO_DEVICE", HOST, gpu),
            b"CopyDeviceToHost" => ("DEVICE_TO_HOST", gpu, HOST),
            b"CopyDeviceToDevice" => ("DEVICE_TO_DEVICE", gpu, gpu),
            b"CopyHostToHost" => ("HOST_TO_HOST", HOST, HOST),
            _ => ("NONE", gpu, gpu),
        };
        let Operation { correlation_id, start, end, .. } = copy;
        Some(format!(
            "\"MEMORY_COPY\",\"MEMORY_COPY_{direction}\",0,{from},{to},{correlation_id},{start},{end}"
        ))
    })
}

fn calls(trace: &Trace, domain: Domain, out: &mut impl Write) -> io::Result<()> {
    quoted_header(out, CALL_COLUMNS)?;
    rows::list(trace, &[domain], out, |item| {
        let (part, name, tid, id) = match item {
            Item::Call(call) => {
                (part(call.name()), call.name().as_bytes(), call.tid, rows::correlation_id(call))
            }
            Item::Range(range) => ("MARKER_CORE_RANGE_API", &*range.message, range.tid, range.id),
            Item::Mark(mark) => {
                ("MARKER_CORE_API", mark.fields.text("message"), mark.packet.tid, 0)
            }
            _ => return None,
        };
        let (start, end) = item.times();
        Some(format!("\"{part}\",{},{},{tid},{id},{start},{}", quoted(name), item.pid(), end?))
    })
}

/// rocprofv3's name for the table that a function is in.
fn part(function: &str) -> &'static str {
    const PREFIXES: [(&str, &str); 6] = [
        ("__hip", "HIP_COMPILER_API"),
        ("hsaKmt", "KFD_API"),
        ("hsa_amd_", "HSA_AMD_EXT_API"),
        ("hsa_ext_program_", "HSA_FINALIZE_EXT_API"),
        ("hsa_ext_", "HSA_IMAGE_EXT_API"),
        ("hsa_", "HSA_CORE_API"),
    ];
    let found = PREFIXES.iter().find(|(prefix, _)| function.starts_with(prefix));
    found.map_or("HIP_RUNTIME_API", |(_, part)| part)
}
