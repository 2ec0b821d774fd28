//! The raw data that rocprof leaves in the folder of `-d`, from which converters start.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;
use rocprof_rs::text::printable;
use rustc_hash::{FxHashMap, FxHashSet};

use super::kernel_table;
use super::names::Names;
use crate::compat::placeholders::time_stamp;
use crate::compat::results::destination::{Files, has_rows};
use crate::render::sdk::{self, Detail};
use crate::trace::rows::{GpuRun, Numbered, Query, Row};
use crate::trace::{Class, Domain, Extras, KernelNames, Trace, short_name};
use crate::util::output::Output;

struct Source<'a> {
    trace: &'a Trace,
    style: KernelNames,
    names: &'a Names,
}

/// Its name, the domain that it needs, that of which it needs a row, and what writes it.
type List = (&'static str, Domain, &'static [Domain], fn(&Source, &mut Output) -> io::Result<()>);

const LISTS: [List; 6] = [
    ("results.txt", Domain::Kernel, &[Domain::Kernel], kernels),
    ("hip_api_trace.txt", Domain::HIP, &[Domain::HIP], |it, out| calls(it, Domain::HIP, out)),
    ("hsa_api_trace.txt", Domain::HSA, &[Domain::HSA], |it, out| calls(it, Domain::HSA, out)),
    ("hcc_ops_trace.txt", Domain::HIP, &[Domain::Kernel, Domain::Copy], operations),
    ("async_copy_trace.txt", Domain::HSA, &[Domain::Copy], copies),
    ("roctx_trace.txt", Domain::Roctx, &[Domain::Roctx], markers),
];

/// Each process gets a file of each list, and one more file joins those.
pub fn write(files: &mut Files, raw_data: &Path, names: &Names) -> Result<()> {
    let (plan, domains, told) = (files.plan, files.domains(), files.written.len());
    let has_hip = domains.contains(&Domain::HIP);
    let is_wanted = |&&(name, needed, ..): &&List| match name {
        "results.txt" => plan.kernel_table,
        // They would be there twice.
        "async_copy_trace.txt" if has_hip => false,
        _ => domains.contains(&needed),
    };
    for (pass, whole) in files.capture.traces.iter().enumerate() {
        let pass = if plan.input.is_some() { pass.to_string() } else { String::new() };
        let folder = raw_data.join(format!("input{pass}_results_{}", time_stamp()));
        let mut parts = LISTS.map(|_| Vec::new());
        for process in whole.processes() {
            let trace = &whole.of_processes(&[process.pid]);
            let source = Source { trace, style: plan.kernel_names, names };
            for (list, parts) in LISTS.iter().zip(&mut parts).filter(|(list, _)| is_wanted(list)) {
                if has_rows(trace, list.2) {
                    let part = folder.join(format!("{}_{}", process.pid, list.0));
                    files.write_at(&part, |out| list.3(&source, out))?;
                    parts.push(part);
                }
            }
        }
        for (list, parts) in LISTS.iter().zip(parts).filter(|(list, _)| is_wanted(list)) {
            files.write_at(&folder.join(list.0), |out| {
                parts.iter().try_for_each(|part| io::copy(&mut File::open(part)?, out).map(drop))
            })?;
        }
    }
    files.written.splice(told.., [crate::util::path::shown(raw_data)]);
    Ok(())
}

fn kernels(source: &Source, out: &mut Output) -> io::Result<()> {
    let query = Query { kernel_names: source.style, ..Query::of(&[Domain::Kernel]) };
    let is_counted = !source.trace.names().dispatch_counters.is_empty();
    query.launches(source.trace, |Numbered { index, queue_index, kernel }| {
        if is_counted && kernel.counters.values.is_empty() {
            return Ok(());
        }
        let GpuRun { agent, queue, pid, tid, .. } = kernel.run;
        write!(out, "dispatch[{index}], gpu-id({agent}), queue-id({queue}), ")?;
        write!(out, "queue-index({queue_index}), pid({pid}), tid({tid})")?;
        for (name, value) in kernel_table::resources(&kernel) {
            write!(out, ", {name}({value})")?;
        }
        let address = kernel.code().unwrap_or_default().address;
        let name = printable(source.names.shown(kernel.name()).as_bytes()).replace('"', "'");
        let times = kernel_table::times(&kernel.run).map(|time| time.to_string()).join(",");
        writeln!(out, ", sig(0x0), obj({address:#x}), kernel-name(\"{name}\"), time({times})")?;
        kernel.counters.named().try_for_each(|(name, value)| writeln!(out, "  {name} ({value})"))
    })
}

/// By the correlation id of the launch. That of a graph has several, and names none.
fn launched_kernels(source: &Source) -> FxHashMap<u64, Rc<str>> {
    let (mut launched, mut names) = (FxHashMap::default(), FxHashSet::<Rc<str>>::default());
    let style = if source.style == KernelNames::Range { KernelNames::Full } else { source.style };
    Query::of(&[Domain::Kernel]).skim_with(source.trace, Extras::CONTEXTS, |row| {
        if let Row::Kernel(kernel) = row
            && kernel.run.context.graph.is_none()
        {
            let name = printable(kernel.name_as(style));
            let name = names.get(&*name).cloned().unwrap_or_else(|| name.into());
            names.insert(Rc::clone(&name));
            launched.insert(kernel.run.correlation_id, name);
        }
    });
    launched
}

fn calls(source: &Source, api: Domain, out: &mut Output) -> io::Result<()> {
    let kernels = if api == Domain::HIP { launched_kernels(source) } else { FxHashMap::default() };
    sdk::host_records(source.trace, Query::of(&[api]), |record| {
        let Detail::Call(call) = record.detail else { return Ok(()) };
        let arguments = sdk::arguments(call).map(|it| format!("{}={}", it.name, it.value));
        let arguments = printable(Vec::from_iter(arguments).join(", ").as_bytes());
        write!(out, "{}:{} {}:{} ", record.start, record.end, record.pid, record.tid)?;
        write!(out, "{}({arguments})", record.operation)?;
        if let Some(kernel) = kernels.get(&record.id) {
            write!(out, " kernel={kernel}")?;
        }
        if let Some(result) =
            call.results().filter(|_| api == Domain::HSA).and_then(|it| it.get("retval"))
        {
            write!(out, " = {}", result.integer().unwrap_or(0))?;
        }
        writeln!(out, " :{}", if record.parent == 0 { record.id } else { record.parent })
    })
}

/// Converters give up at an operation whose call they do not find, so such a one is left out.
fn operations(source: &Source, out: &mut Output) -> io::Result<()> {
    Query::of(&[Domain::Kernel, Domain::Copy]).by_start(source.trace, |row| {
        let Some(run) = row.run().filter(|run| run.launched.is_some()) else { return Ok(()) };
        // Colons separate the fields, and converters expect a single word.
        let name = short_name(row.name()).rsplit(|&byte| byte == b':').next().unwrap_or_default();
        let name = printable(name).replace(|c: char| !c.is_alphanumeric(), "_");
        let GpuRun { start, end, agent, queue, correlation_id, pid, .. } = run;
        writeln!(out, "{start}:{end} {agent}:{queue} {name}:{correlation_id}:{pid}")
    })
}

fn copies(source: &Source, out: &mut Output) -> io::Result<()> {
    Query::of(&[Domain::Copy]).by_start(source.trace, |row| {
        let Some(GpuRun { start, end, correlation_id, pid, .. }) = row.run() else { return Ok(()) };
        writeln!(out, "{start}:{end} async-copy:{correlation_id}:{pid}")
    })
}

fn markers(source: &Source, out: &mut Output) -> io::Result<()> {
    const MARK: u8 = 0;
    const PUSH: u8 = 1;
    const START: u8 = 3;
    // How each open range began. Its end has the next number.
    let (mut open, mut result) = (FxHashMap::default(), Ok(()));
    source.trace.events(&[Class::Roctx], |event| {
        let (id, packet) = (event.fields.unsigned("range_id"), event.packet);
        let operation = match event.class.name.as_str() {
            "roctx_mark" => Some(MARK),
            "roctx_begin" => {
                let how = if event.fields.unsigned("nested") == 0 { START } else { PUSH };
                Some(*open.entry(id).insert_entry(how).get())
            }
            "roctx_end" => open.remove(&id).map(|how| how + 1),
            _ => None,
        };
        if let (Some(operation), Ok(())) = (operation, &result) {
            let (time, message) = (event.time, printable(event.fields.text("message")));
            let id = if operation < START { 0 } else { id };
            result = writeln!(
                out,
                "{time} {}:{} {operation}:{id}:\"{message}\"",
                packet.pid, packet.tid
            );
        }
    });
    result
}
