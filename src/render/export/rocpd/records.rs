//! The rows of calls, markers, allocations, kernels, counters and copies.

use rusqlite::Result;
use rustc_hash::FxHashMap;
use serde_json::json;

use super::catalog::Host;
use super::rows::row;
use super::tables::Table;
use crate::render::export::Options;
use crate::render::sdk::{self, Detail, HostRecord, kinds};
use crate::trace::rows::{CallRow, CopyRow, GpuRun, KernelRow, Row};
use crate::trace::{Domain, KernelNames};
use crate::util::format::text;

const NO_JSON: &str = "{}";

pub fn write(host: &mut Host, options: &Options, domains: &[Domain]) -> Result<()> {
    let (trace, style) = (host.trace, options.kernel_names);
    let mut writer = Writer { host, style, counters: FxHashMap::default() };
    let is_hosts =
        |domain: &&Domain| matches!(domain, Domain::Api(_) | Domain::Roctx | Domain::Memory);
    let of_host = Vec::from_iter(domains.iter().filter(is_hosts).copied());
    sdk::host_records(trace, options.query(&of_host), |record| writer.host_record(record))?;
    let has_all_kernels = domains.contains(&Domain::Kernel);
    if has_all_kernels || domains.contains(&Domain::Counter) {
        options.query(&[Domain::Kernel]).launches_nearly(trace, |kernel| {
            writer.host.catalog.dispatches += 1;
            let is_wanted = has_all_kernels || !kernel.counters.values.is_empty();
            if is_wanted { writer.kernel(kernel) } else { Ok(()) }
        })?;
    }
    if domains.contains(&Domain::Copy) {
        options.query(&[Domain::Copy]).by_end(trace, |row| match row {
            Row::Copy(copy) => writer.copy(copy),
            _ => Ok(()),
        })?;
    }
    Ok(())
}

struct Writer<'w, 'a, 'c> {
    host: &'w mut Host<'a, 'c>,
    style: KernelNames,
    /// By agent, and by the place among a kernel's values.
    counters: FxHashMap<(u64, usize), u64>,
}

impl Writer<'_, '_, '_> {
    /// AMD's readers tie a call to its work by `stack_id`, which is our correlation id.
    fn event(&mut self, kind: &str, [id, parent]: [u64; 2], more: &str) -> Result<u64> {
        let category = self.host.catalog.string(kind)?;
        self.host.catalog.tables.add(Table::Event, row![category, id, parent, more])
    }

    fn host_record(&mut self, record: &HostRecord) -> Result<()> {
        let HostRecord { kind, start, end, detail, .. } = *record;
        let (nid, [process, thread]) = (self.host.nid, self.host.thread(record.pid, record.tid)?);
        let more = match detail {
            Detail::Range { message, .. } | Detail::Mark { message } => {
                Some(json!({ "message": text(message) }).to_string())
            }
            Detail::Call(_) | Detail::Allocation(_) => None,
        };
        let event =
            self.event(kind, [record.id, record.parent], more.as_deref().unwrap_or(NO_JSON))?;
        match detail {
            Detail::Call(_) | Detail::Range { .. } => {
                let name = self.host.catalog.string(record.operation)?;
                let cells = row![nid, process, thread, start, end, name, event];
                self.host.catalog.tables.add(Table::Region, cells)?;
            }
            Detail::Mark { .. } => {
                let track = self.host.track([process, thread], kind)?;
                self.host.catalog.tables.add(Table::Sample, row![track, start, event])?;
            }
            Detail::Allocation(it) => {
                let agent = self.host.agents.gpu_of(self.host.trace, it.gpu);
                let agent = Some(self.host.agent(agent, process)?).filter(|_| !it.is_free);
                let action = if it.is_free { "FREE" } else { "ALLOC" };
                let level = if it.is_virtual { "VIRTUAL" } else { "REAL" };
                let cells = row![
                    nid, process, thread, agent, action, level, start, end, it.address, it.bytes,
                    event
                ];
                self.host.catalog.tables.add(Table::Allocation, cells)?;
            }
        }
        if let Detail::Call(call) = detail { self.arguments(call, event) } else { Ok(()) }
    }

    fn arguments(&mut self, call: &CallRow, event: u64) -> Result<()> {
        (0_u64..).zip(sdk::arguments(call)).try_for_each(|(position, argument)| {
            let cells = row![event, position, argument.kind, argument.name, &*argument.value];
            self.host.catalog.tables.add(Table::Argument, cells).map(drop)
        })
    }

    /// The id of the text of the range that is to name the work, which is empty unless ranges are to.
    fn region(&mut self, run: &GpuRun) -> Result<u64> {
        let range = run.range.as_deref().filter(|_| self.style == KernelNames::Range);
        self.host.catalog.string(&text(range.unwrap_or_default()))
    }

    fn kernel(&mut self, kernel: &KernelRow) -> Result<()> {
        let (run, nid, dispatch) = (&kernel.run, self.host.nid, self.host.catalog.dispatches);
        let [process, thread] = self.host.thread(run.pid, run.tid)?;
        let agent = self.host.agent(self.host.agents.running(run), process)?;
        let symbol = self.host.symbol(kernel, self.style, process)?;
        let ([queue, stream], region) = (self.host.lanes(run, process)?, self.region(run)?);
        let event = self.event(kinds::KERNEL, [run.correlation_id; 2], NO_JSON)?;
        let ([x, y, z], [grid_x, grid_y, grid_z]) = (kernel.workgroup, kernel.grid);
        let cells = row![
            nid,
            process,
            thread,
            agent,
            symbol,
            dispatch,
            queue,
            stream,
            run.start,
            run.end,
            kernel.scratch,
            kernel.lds,
            x,
            y,
            z,
            grid_x,
            grid_y,
            grid_z,
            region,
            event,
        ];
        let tables = &mut self.host.catalog.tables;
        tables.put(Table::Kernel, dispatch, cells)?;
        for (place, (name, value)) in kernel.counters.named().enumerate() {
            let counter = match self.counters.get(&(agent, place)) {
                Some(&id) => id,
                None => tables.add(
                    Table::Counter,
                    row![nid, process, agent, "GPU", &*name, &*name, "rocm", "ABS"],
                )?,
            };
            self.counters.insert((agent, place), counter);
            tables.add(Table::Value, row![event, counter, value])?;
        }
        Ok(())
    }

    fn copy(&mut self, copy: &CopyRow) -> Result<()> {
        let (run, nid) = (&copy.run, self.host.nid);
        let [process, thread] = self.host.thread(run.pid, run.tid)?;
        let [from, to] = self.host.agents.ends(copy);
        let [from, to] = [self.host.agent(from, process)?, self.host.agent(to, process)?];
        let ([queue, stream], region) = (self.host.lanes(run, process)?, self.region(run)?);
        let name = self.host.catalog.string(sdk::copy_name(&copy.name))?;
        let event = self.event(kinds::COPY, [run.correlation_id; 2], NO_JSON)?;
        let cells = row![
            nid, process, thread, run.start, run.end, name, to, from, copy.bytes, queue, stream,
            region, event,
        ];
        self.host.catalog.tables.add(Table::Copy, cells).map(drop)
    }
}
