//! Every kernel that ran, as rows.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;

use super::Options;
use crate::analysis::capture::Capture;
use crate::analysis::kernel_names::{Namer, Symbol};
use crate::analysis::order::by_start;
use crate::trace::Domain;
use crate::trace::{Item, Operation, Trace, Walk, Work, pass_of};
use crate::util::format::{csv, text};
use crate::util::output;

const COLUMNS: &str = "Kernel_Name Start_Timestamp End_Timestamp Duration_Ns Launch_Timestamp Host Pass Process_Id \
    Thread_Id GPU Agent_Id Queue_Id Correlation_Id Grid_Size_X Grid_Size_Y Grid_Size_Z Workgroup_Size_X Workgroup_Size_Y \
    Workgroup_Size_Z LDS_Block_Size Scratch_Size VGPR_Count Accum_VGPR_Count SGPR_Count Range Simulated";

/// Visits the kernels in the order of their starts, each with its name in the chosen style and
/// with its symbol. Its counters are named by `trace.names().dispatch_counters`.
pub fn for_each_kernel<E>(
    trace: &Trace,
    options: Options,
    mut visit: impl FnMut(&Operation, &[u8], Option<&Symbol>) -> Result<(), E>,
) -> Result<(), E> {
    let namer = Namer::new(trace, options.kernel_names);
    let window = options.window.within(trace);
    by_start(
        trace,
        Walk::of_domains(&[Domain::Kernel]),
        |item| item.domain() == Domain::Kernel && window.contains(&item.times().0),
        |item| if let Item::Operation(kernel) = item { Some(kernel.detached(trace)) } else { None },
        |kernel| visit(&kernel, namer.name(&kernel), namer.symbol(&kernel)),
    )
}

fn optional(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub fn write(capture: &Capture, options: Options, path: &Path) -> Result<()> {
    output::write_whole(path, |out| write_csv(capture, options, out))
}

/// The counters of all passes follow the fixed columns; a row fills those of its own pass.
fn write_csv(capture: &Capture, options: Options, out: &mut impl Write) -> io::Result<()> {
    let mut counters = Vec::new();
    for name in capture.traces.iter().flat_map(|trace| &trace.names().dispatch_counters) {
        if !counters.contains(&name) {
            counters.push(name);
        }
    }
    let header: Vec<_> =
        COLUMNS.split(' ').map(csv).chain(counters.iter().map(|name| csv(&text(name)))).collect();
    writeln!(out, "{}", header.join(","))?;
    for trace in &capture.traces {
        let own = &trace.names().dispatch_counters;
        let places: Vec<_> =
            counters.iter().map(|&name| own.iter().position(|own| own == name)).collect();
        let origin =
            format!("{},{}", csv(&text(trace.hostname())), optional(pass_of(trace.folder())));
        for_each_kernel(trace, options, |kernel, name, symbol| {
            let Operation { start, end, pid, tid, gpu, agent, queue, correlation_id, .. } = kernel;
            let Work::Kernel { grid: [x, y, z], workgroup: [width, height, depth], lds, scratch } =
                kernel.work
            else {
                return Ok(());
            };
            write!(
                out,
                "{},{start},{end},{},{},{origin},",
                csv(&text(name)),
                end - start,
                optional(kernel.launched)
            )?;
            write!(
                out,
                "{pid},{tid},{gpu},{agent},{queue},{correlation_id},{x},{y},{z},{width},{height},{depth},{lds},{scratch},"
            )?;
            match symbol {
                Some(Symbol { vgpr, agpr, sgpr, .. }) => write!(out, "{vgpr},{agpr},{sgpr},")?,
                None => write!(out, ",,,")?,
            }
            write!(
                out,
                "{},{}",
                csv(&text(kernel.range.as_deref().unwrap_or_default())),
                u8::from(trace.simulated())
            )?;
            for place in &places {
                write!(out, ",{}", optional(place.and_then(|place| kernel.counters.get(place))))?;
            }
            writeln!(out)
        })?;
    }
    Ok(())
}
