//! A CSV file with a row for every kernel that ran.

use std::io;
use std::path::Path;

use anyhow::Result;

use super::Options;
use crate::analysis::capture::Capture;
use crate::render::origin::{Fact, Origins};
use crate::trace::rows::Row;
use crate::trace::{Domain, pass_of};
use crate::util::csv::{self, Cell, Csv, Text};
use crate::util::output;

const COLUMNS: &str = "Kernel_Name Start_Timestamp End_Timestamp Duration_Ns Launch_Timestamp Host \
    Pass Process_Id Thread_Id GPU Agent_Id Queue_Id Correlation_Id Grid_Size_X Grid_Size_Y \
    Grid_Size_Z Workgroup_Size_X Workgroup_Size_Y Workgroup_Size_Z LDS_Block_Size Scratch_Size \
    VGPR_Count Accum_VGPR_Count SGPR_Count Range Simulated";
/// These are newer than the counters, and so follow them.
const LAST_COLUMNS: &str = "Host_GPU Stream Graph Replay Node Operator Backward_Of Line Collective \
    Communicator Sequence Aligned_Start_Timestamp";

pub fn write(capture: &Capture, options: Options, path: &Path) -> Result<()> {
    output::write_whole(path, |out| csv::write(out, |csv| fill(capture, options, csv)))
}

/// The counters of all passes follow the fixed columns; a row fills those of its own pass.
fn fill(capture: &Capture, options: Options, csv: &mut Csv) -> io::Result<()> {
    let mut counters = Vec::new();
    for name in capture.traces.iter().flat_map(|trace| &trace.names().dispatch_counters) {
        if !counters.contains(&name) {
            counters.push(name);
        }
    }
    csv.each(COLUMNS.split_whitespace().map(Text))?;
    csv.each(counters.iter().map(Text))?;
    csv.header(LAST_COLUMNS)?;
    for (index, trace) in capture.traces.iter().enumerate() {
        let (trace, clock) = (&trace.for_one_pass(), capture.clocks().of_trace(index));
        let own = &trace.names().dispatch_counters;
        let places: Vec<_> =
            counters.iter().map(|&name| own.iter().position(|own| own == name)).collect();
        let (host, pass) = (Text(trace.hostname()), pass_of(trace.folder()));
        let mut origins = Origins::new(trace, &options.user_code);
        options.query(&[Domain::Kernel]).by_start(trace, |row| {
            let Row::Kernel(kernel) = &row else { return Ok(()) };
            let (run, code) = (&kernel.run, kernel.code());
            csv.cells(&[&Text(kernel.name()), &run.start, &run.end, &run.duration()])?;
            csv.cells(&[&run.launched, &host, &pass, &run.pid, &run.tid])?;
            csv.cells(&[&run.gpu, &run.agent, &run.queue, &run.correlation_id])?;
            csv.each(kernel.grid)?;
            csv.each(kernel.workgroup)?;
            csv.cells(&[&kernel.lds, &kernel.scratch])?;
            csv.each(code.map_or([None; 3], |code| [code.vgpr, code.agpr, code.sgpr].map(Some)))?;
            csv.cells(&[&Text(run.range.as_deref().unwrap_or_default()), &trace.simulated()])?;
            csv.each(places.iter().map(|&place| kernel.counters.values.get(place?)))?;
            csv.cells(&[&run.host_gpu()])?;
            csv.each(origins.of(&row).facts().map(|(_, fact)| fact))?;
            csv.cells(&[&(clock.aligned(run.start).max(0) as u64)])?;
            csv.end_row()
        })?;
    }
    Ok(())
}

impl Cell for Fact<'_> {
    fn encode(&self, out: &mut Vec<u8>) -> io::Result<()> {
        match self {
            Self::Number(number) => number.encode(out),
            Self::Text(text) => Text(text.as_bytes()).encode(out),
        }
    }
}
