//! A folder of Parquet tables, in which each host has one file of each table.

mod columns;
mod encoder;
mod files;
mod table;

use std::collections::BTreeMap;
use std::path::Path;
use std::thread::{self, Scope};

use anyhow::{Context, Result};
use parquet::errors::ParquetError;
use rocprof_rs::text::printable;
use rustc_hash::FxHashMap;
use serde_json::json;

use self::columns::{
    Allocations, Calls, Copies, Counters, Exchanges, Kernels, Part, Place, Ranges, Reading, Stacks,
};
use self::table::Table;
use super::Options;
use crate::analysis::capture::Capture;
use crate::analysis::clocks::HostClock;
use crate::render::origin::{Origin, Origins};
use crate::trace::communication::Step;
use crate::trace::rows::Row;
use crate::trace::{Domain, StackId, Trace};
use crate::util::output::tell;
use crate::util::path::shown;

/// A new column, table or key of the metadata does not raise it.
const VERSION: u32 = 1;
/// Past this many stacks, one that comes again is written again, with a new id.
const MAX_STACKS: usize = 1 << 17;

pub fn write(capture: &Capture, options: Options, folder: &Path) -> Result<()> {
    let mut hosts = BTreeMap::<_, Vec<_>>::new();
    for (index, trace) in capture.traces.iter().enumerate() {
        let clock = capture.clocks().of_trace(index);
        hosts.entry(files::partition(trace.hostname())).or_default().push((trace, clock));
    }
    let mut replaced = Vec::new();
    for (partition, traces) in &hosts {
        let written =
            thread::scope(|scope| write_host(scope, capture, traces, &options, folder, partition));
        // The crate's own words for an error of the file add nothing.
        let written = written.map_err(|error| match error {
            ParquetError::External(cause) => anyhow::Error::from_boxed(cause),
            _ => error.into(),
        });
        if written.with_context(|| format!("cannot write the tables in {}", shown(folder)))? {
            replaced.push(printable(traces[0].0.hostname()));
        }
    }
    if !replaced.is_empty() {
        tell(&format!("replaced the earlier tables of {}", replaced.join(", ")));
    }
    Ok(())
}

/// Returns whether the host had tables before. They stay until all the new ones are whole.
fn write_host<'s>(
    scope: &'s Scope<'s, '_>,
    capture: &Capture,
    traces: &[(&Trace, &HostClock)],
    options: &Options,
    folder: &Path,
    partition: &str,
) -> Result<bool, ParquetError> {
    let mut drafts = Vec::new();
    let mut open = |name: &str, columns: Vec<_>| {
        let (file, draft) = files::draft(&folder.join(name).join(partition))?;
        drafts.push(draft);
        Table::new(scope, file, &columns)
    };
    let mut tables = Tables {
        kernels: open("kernels", Kernels::columns())?,
        copies: open("copies", Copies::columns())?,
        calls: open("calls", Calls::columns())?,
        exchanges: open("exchanges", Exchanges::columns())?,
        ranges: open("ranges", Ranges::columns())?,
        allocations: open("allocations", Allocations::columns())?,
        counters: open("counters", Counters::columns())?,
        stacks: open("stacks", Stacks::columns())?,
        options,
        stack_ids: FxHashMap::default(),
        stack_count: 0,
        kernel_count: 0,
    };
    for (index, (trace, clock)) in traces.iter().enumerate() {
        tables.add_trace(&Part::new(index, &trace.for_one_pass(), clock))?;
    }
    let condition = capture.condition_of(traces.iter().map(|(trace, _)| *trace));
    tables.finish(&[
        ("format", "rocprof-rs tables".to_owned()),
        ("version", VERSION.to_string()),
        ("simulated", condition.simulated.to_string()),
        ("partial", condition.partial.to_string()),
        ("problems", json!(condition.problems).to_string()),
        ("notes", json!(condition.notes).to_string()),
        ("clock", json!(traces[0].1).to_string()),
        ("window", json!(options.window).to_string()),
    ])?;
    drafts.into_iter().try_fold(false, |replaced, draft| Ok(files::publish(draft)? || replaced))
}

/// Those of one host.
struct Tables<'a, 's> {
    kernels: Table<'s>,
    copies: Table<'s>,
    calls: Table<'s>,
    exchanges: Table<'s>,
    ranges: Table<'s>,
    allocations: Table<'s>,
    counters: Table<'s>,
    stacks: Table<'s>,
    options: &'a Options,
    /// Of the current trace.
    stack_ids: FxHashMap<StackId, u64>,
    stack_count: u64,
    kernel_count: u64,
}

impl Tables<'_, '_> {
    fn add_trace(&mut self, part: &Part) -> Result<(), ParquetError> {
        let (trace, options) = (part.trace, self.options);
        self.stack_ids.clear();
        let mut origins = Origins::new(trace, &options.user_code);
        let mut domains = trace.domains();
        domains.retain(|domain| domain.is_summed());
        options.query(&domains).by_end(trace, |row| self.add(part, row, &mut origins))?;
        let window = options.window.within(trace);
        let mut written = Ok(());
        trace.steps(|step| {
            if let Step::Part(own) = step
                && window.contains(&own.time.start)
                && written.is_ok()
            {
                written = self.place(part, origins.of_stack(own.stack)).and_then(|place| {
                    Exchanges::put(&mut self.exchanges, part, own, &place);
                    self.exchanges.end_row()
                });
            }
        });
        written?;
        trace.allocations(|block| {
            if !window.contains(&block.start) {
                return Ok(());
            }
            let place = self.place(part, origins.of_stack(block.stack))?;
            Allocations::put(&mut self.allocations, part, &block, &place);
            self.allocations.end_row()
        })
    }

    fn add(&mut self, part: &Part, row: &Row, origins: &mut Origins) -> Result<(), ParquetError> {
        match row {
            Row::Call(call) => {
                let place = self.place(part, origins.of(row))?;
                Calls::put(&mut self.calls, part, call, &place);
                self.calls.end_row()
            }
            Row::Kernel(kernel) => {
                self.kernel_count += 1;
                let (id, place) = (self.kernel_count, self.place(part, origins.of(row))?);
                Kernels::put(&mut self.kernels, part, id, kernel, kernel.code(), &place);
                self.kernels.end_row()?;
                self.add_counters(part, row, kernel.run.gpu, &[])
            }
            Row::Copy(copy) => {
                let place = self.place(part, origins.of(row))?;
                Copies::put(&mut self.copies, part, copy, &place);
                self.copies.end_row()
            }
            Row::Range(range) => {
                Ranges::put(&mut self.ranges, part, range);
                self.ranges.end_row()
            }
            Row::Sample(sample) => self.add_counters(part, row, sample.gpu, &sample.rates.values),
            Row::Mark(_) | Row::Event(_) => Ok(()),
        }
    }

    /// Of a sample, or of the latest kernel.
    fn add_counters(
        &mut self,
        part: &Part,
        row: &Row,
        gpu: usize,
        rates: &[f64],
    ) -> Result<(), ParquetError> {
        let values = row.counters().into_iter().flat_map(|counters| counters.named());
        values.enumerate().try_for_each(|(index, (counter, value))| {
            let reading = Reading {
                counter: &counter,
                value,
                per_second: rates.get(index).copied(),
                kernel: (row.domain() == Domain::Kernel).then(|| (self.kernel_count, row.name())),
                gpu,
                pid: row.pid(),
                times: row.times(),
            };
            Counters::put(&mut self.counters, part, &reading);
            self.counters.end_row()
        })
    }

    /// Writes the origin's stack if that is new.
    fn place(&mut self, part: &Part, origin: Origin) -> Result<Place, ParquetError> {
        let Some(source) = &origin.source else { return Ok(Place { origin, stack_id: None }) };
        if let Some(&id) = self.stack_ids.get(&source.id) {
            return Ok(Place { origin, stack_id: Some(id) });
        }
        if self.stack_ids.len() == MAX_STACKS {
            self.stack_ids.clear();
        }
        self.stack_count += 1;
        let (id, stack) = (self.stack_count, &source.stack);
        self.stack_ids.insert(source.id, id);
        for (depth, frame) in stack.frames.iter().enumerate() {
            let is_users = self.options.user_code.contains(frame);
            Stacks::put(&mut self.stacks, part, id, depth, frame, is_users, stack.is_truncated);
            self.stacks.end_row()?;
        }
        Ok(Place { origin, stack_id: Some(id) })
    }

    fn finish(self, metadata: &[(&str, String)]) -> Result<(), ParquetError> {
        let Self {
            kernels, copies, calls, exchanges, ranges, allocations, counters, stacks, ..
        } = self;
        let all = [kernels, copies, calls, exchanges, ranges, allocations, counters, stacks];
        all.into_iter().try_for_each(|table| table.finish(metadata))
    }
}
