//! The files of rocprofv2's plugins: `results_<name>.csv` and the others beside it.

use std::io::{self, Write};

use anyhow::Result;
use rocprof_rs::settings::Domains;

use super::destination::Files;
use super::v3;
use crate::compat::flags::Format;
use crate::render::export::{chrome, perfetto};
use crate::trace::rows::{CopyRow, Numbered, Query, Row};
use crate::trace::{Domain, Trace};
use crate::util::csv::{self, Bare, Csv, Fixed, Text};
use crate::util::format::text;

const KERNEL_COLUMNS: &str = "Dispatch_ID GPU_ID Queue_ID PID TID Grid_Size Workgroup_Size \
    LDS_Per_Workgroup Scratch_Per_Workitem Arch_VGPR Accum_VGPR SGPR Wave_Size Kernel_Name \
    Start_Timestamp End_Timestamp Correlation_ID";
const CALL_HEADER: &str = "Domain,Function,Start_Timestamp,End_Timestamp,Correlation_ID";

/// The file plugin's lists besides that of kernels.
struct List {
    file: &'static str,
    header: &'static str,
    /// The list is written if each of these has a recorded source.
    needs: [Domains; 2],
    domains: &'static [Domain],
    row: fn(&Row, &mut Csv) -> io::Result<()>,
}

const LISTS: [List; 5] = [
    List {
        file: "hip_api_trace_",
        header: CALL_HEADER,
        needs: [Domains::HIP; 2],
        domains: &[Domain::HIP],
        row: |row, csv| call("HIP_API_DOMAIN", row, csv),
    },
    List {
        file: "hsa_api_trace_",
        header: CALL_HEADER,
        needs: [Domains::HSA; 2],
        domains: &[Domain::HSA],
        row: |row, csv| call("HSA_API_DOMAIN", row, csv),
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
    let (trace, sources) = (files.trace(), files.plan.domains);
    if sources.intersects(Domains::KERNELS) || !trace.names().dispatch_counters.is_empty() {
        let query = files.query(&[Domain::Kernel]);
        files.csv(("results_", ".csv"), |csv| kernels(trace, &query, csv))?;
    }
    for list in LISTS.iter().filter(|list| list.needs.iter().all(|&it| sources.intersects(it))) {
        files.write((list.file, ".csv"), |out| {
            // The plugin leaves a blank line, and scripts skip it by count.
            writeln!(out, "{}\n", list.header)?;
            let query = Query::of(list.domains);
            csv::write(out, |csv| query.by_start(trace, |row| (list.row)(&row, csv)))
        })?;
    }
    // rocprofv2 has no statistics, so `--stats` gives those of its successor.
    v3::write_statistics(files)
}

fn kernels(trace: &Trace, query: &Query, csv: &mut Csv) -> io::Result<()> {
    let counters = &trace.names().dispatch_counters;
    csv.each(KERNEL_COLUMNS.split_whitespace().map(Bare))?;
    csv.each(counters.iter().map(|name| Bare(text(name))))?;
    csv.end_row()?;
    query.launches(trace, |Numbered { index, kernel, .. }| {
        let values = &kernel.counters.values;
        if values.is_empty() && !counters.is_empty() {
            return Ok(());
        }
        let (run, code) = (&kernel.run, kernel.code().unwrap_or_default());
        csv.cells(&[&index, &run.agent, &run.queue, &run.pid, &run.tid])?;
        csv.cells(&[&kernel.grid_size(), &kernel.workgroup_size(), &kernel.lds, &kernel.scratch])?;
        csv.each([code.vgpr, code.agpr, code.sgpr, code.wave_size])?;
        csv.cells(&[&Text(kernel.name()), &run.start, &run.end, &run.correlation_id])?;
        csv.each(values.iter().map(|&value| Fixed(value, 6)))?;
        csv.end_row()
    })
}

fn call(domain: &str, row: &Row, csv: &mut Csv) -> io::Result<()> {
    let Row::Call(call) = row else { return Ok(()) };
    let Some(end) = call.end else { return Ok(()) };
    csv.row(&[&Bare(domain), &Text(call.function), &call.start, &end, &call.correlation_id()])
}

fn activity(row: &Row, csv: &mut Csv) -> io::Result<()> {
    let (operation, kernel_name, run) = match row {
        Row::Kernel(kernel) => (&b"KernelExecution"[..], Some(Text(kernel.name())), &kernel.run),
        Row::Copy(copy) => (&*copy.name, None, &copy.run),
        _ => return Ok(()),
    };
    csv.cells(&[&Bare("HIP_OPS_DOMAIN"), &Text(operation), &kernel_name])?;
    csv.row(&[&run.start, &run.end, &run.correlation_id])
}

fn copy(row: &Row, csv: &mut Csv) -> io::Result<()> {
    let Row::Copy(CopyRow { name, run, .. }) = row else { return Ok(()) };
    csv.row(&[&Bare("HSA_OPS_DOMAIN"), &Text(name), &run.start, &run.end, &run.correlation_id])
}

/// A range is two lines with the same id, of which the second has no message.
fn marker(row: &Row, csv: &mut Csv) -> io::Result<()> {
    let mut line = |id: u64, message: &[u8], time: u64| {
        csv.row(&[&Bare("ROCTX_DOMAIN"), &id, &Text(message), &time])
    };
    match row {
        Row::Mark(mark) => line(0, &mark.message, mark.time),
        Row::Range(range) => {
            line(range.id, &range.message, range.start)?;
            range.end.map_or(Ok(()), |end| line(range.id, b"", end))
        }
        _ => Ok(()),
    }
}
