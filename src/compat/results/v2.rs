//! The files of rocprofv2's plugins: `results_<name>.csv` and the others beside it.

use std::io::{self, Write};

use anyhow::Result;
use rocprof_rs::settings::Domains;

use super::destination::Files;
use super::rows::{self, Kernel, quoted};
use super::v3;
use crate::analysis::kernel_names::Symbol;
use crate::compat::flags::Format;
use crate::render::export::{Options, chrome, perfetto};
use crate::trace::Domain;
use crate::trace::{Item, Operation, Trace};
use crate::util::format::text;

const KERNEL_HEADER: &str = "Dispatch_ID,GPU_ID,Queue_ID,PID,TID,Grid_Size,Workgroup_Size,\
    LDS_Per_Workgroup,Scratch_Per_Workitem,Arch_VGPR,Accum_VGPR,SGPR,Wave_Size,Kernel_Name,\
    Start_Timestamp,End_Timestamp,Correlation_ID";
const CALL_HEADER: &str = "Domain,Function,Start_Timestamp,End_Timestamp,Correlation_ID";

/// The file plugin's lists besides that of kernels.
struct List {
    file: &'static str,
    header: &'static str,
    /// The list is written if each of these has a recorded source.
    needs: [Domains; 2],
    domains: &'static [Domain],
    row: fn(Item) -> Option<String>,
}

const LISTS: [List; 5] = [
    List {
        file: "hip_api_trace_",
        header: CALL_HEADER,
        needs: [Domains::HIP; 2],
        domains: &[Domain::HIP],
        row: |item| call("HIP_API_DOMAIN", item),
    },
    List {
        file: "hsa_api_trace_",
        header: CALL_HEADER,
        needs: [Domains::HSA; 2],
        domains: &[Domain::HSA],
        row: |item| call("HSA_API_DOMAIN", item),
    },
    List {
        file: "hcc_ops_trace_",
        header: "Domain,Operation,Kernel_Name,Start_Timestamp,Stop_Timestamp,Correlation_ID",
        needs: [Domains::HIP, Domains::COPIES],
        domains: &[Domain::Kernel, Domain::Copy],
        row: activity,
    },
    List {
        file: "async_copy_trace_",
        header: "Domain,Operation,Start_Timestamp,Stop_Timestamp,Correlation_ID",
        needs: [Domains::HSA, Domains::COPIES],
        domains: &[Domain::Copy],
        row: copy,
    },
    List {
        file: "roctx_trace_",
        header: "Domain,ROCTX_ID,Message,Timestamp",
        needs: [Domains::ROCTX; 2],
        domains: &[Domain::Roctx],
        row: marker,
    },
];

pub fn write(files: &mut Files) -> Result<()> {
    let pid = std::process::id().to_string();
    let pid = if files.plan.name == *pid { "" } else { &pid };
    for format in &files.plan.style.formats {
        match format {
            Format::Csv => write_csv(files)?,
            Format::Json => files.export(&format!("{pid}_output.json"), chrome::write)?,
            Format::Perfetto => files.export(&format!("{pid}_output.pftrace"), perfetto::write)?,
            Format::Text => files.tables("stdout".as_ref())?,
            Format::Ctf => {}
        }
    }
    Ok(())
}

fn write_csv(files: &mut Files) -> Result<()> {
    let (trace, options, sources) = (files.trace(), files.options(), files.plan.domains);
    if sources.intersects(Domains::KERNELS) || !trace.names().dispatch_counters.is_empty() {
        files.write(("results_", ".csv"), |out| kernels(trace, options, out))?;
    }
    for list in LISTS.iter().filter(|list| list.needs.iter().all(|&it| sources.intersects(it))) {
        files.write((list.file, ".csv"), |out| {
            // The plugin leaves a blank line, and scripts skip it by count.
            writeln!(out, "{}\n", list.header)?;
            rows::list(trace, list.domains, out, list.row)
        })?;
    }
    // rocprofv2 has no statistics, so `--stats` gives those of its successor.
    v3::write_statistics(files)
}

fn kernels(trace: &Trace, options: Options, out: &mut impl Write) -> io::Result<()> {
    let counters = &trace.names().dispatch_counters;
    write!(out, "{KERNEL_HEADER}")?;
    counters.iter().try_for_each(|name| write!(out, ",{}", text(name)))?;
    writeln!(out)?;
    rows::kernels(trace, options, |kernel| {
        let Kernel { index, name, lds, scratch, .. } = kernel;
        let Operation { agent, queue, pid, tid, start, end, correlation_id, .. } = kernel.operation;
        let Symbol { vgpr, agpr, sgpr, wave_size, .. } = kernel.symbol;
        let values = &kernel.operation.counters;
        if values.is_empty() && !counters.is_empty() {
            return Ok(());
        }
        write!(out, "{index},{agent},{queue},{pid},{tid},")?;
        write!(out, "{},{},{lds},{scratch},", kernel.grid_size(), kernel.workgroup_size())?;
        write!(out, "{vgpr},{agpr},{sgpr},{wave_size},{name},{start},{end},{correlation_id}")?;
        values.iter().try_for_each(|value| write!(out, ",{value:.6}"))?;
        writeln!(out)
    })
}

fn call(domain: &str, item: Item) -> Option<String> {
    let Item::Call(call) = item else { return None };
    let id = rows::correlation_id(call);
    Some(format!("{domain},\"{}\",{},{},{id}", call.name(), call.start, call.end?))
}

fn activity(item: Item) -> Option<String> {
    let Item::Operation(operation) = item else { return None };
    let Operation { name, start, end, correlation_id, .. } = operation;
    let names = if operation.is_kernel() {
        format!("\"KernelExecution\",{}", quoted(name))
    } else {
        format!("{},", quoted(name))
    };
    Some(format!("HIP_OPS_DOMAIN,{names},{start},{end},{correlation_id}"))
}

fn copy(item: Item) -> Option<String> {
    let Item::Operation(Operation { name, start, end, correlation_id, .. }) = item else {
        return None;
    };
    Some(format!("HSA_OPS_DOMAIN,{},{start},{end},{correlation_id}", quoted(name)))
}

/// A range is two lines with the same id, of which the second has no message.
fn marker(item: Item) -> Option<String> {
    let line = |id, message: &[u8], time| format!("ROCTX_DOMAIN,{id},{},{time}", quoted(message));
    match item {
        Item::Mark(mark) => Some(line(0, mark.fields.text("message"), mark.time)),
        Item::Range(range) => {
            let end = range.end.map(|end| format!("\n{}", line(range.id, b"", end)));
            Some(line(range.id, &range.message, range.start) + &end.unwrap_or_default())
        }
        _ => None,
    }
}
