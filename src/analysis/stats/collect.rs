//! Sums up a capture.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::ops::Range;

use rocprof_rs::store::names::FIRST_PRIVATE;
use rustc_hash::FxHashMap;

use super::gpus::HostGpus;
use super::nesting::{Nesting, Overlaps, Sum};
use super::summary::{FORMAT, Grouping, Selection, Summary, VERSION};
use super::tally::{Counter, Group, Shortcuts};
use super::totals::Totals;
use crate::analysis::capture::Capture;
use crate::trace::Domain;
use crate::trace::KernelNames;
use crate::trace::rows::{Query, Row};
use crate::trace::{self, ApiName, Call, Extras, Item, Operation, Trace, Walk};
use crate::util::format::text;

/// Where in `Totals::durations` the things of one trace go, if they are wanted.
struct Tables {
    kernels: Option<usize>,
    copies: Option<usize>,
    ranges: Option<usize>,
    /// By the index of the API.
    calls: Vec<Option<usize>>,
}

/// Adds one trace to the totals.
struct Collector<'a, 'c> {
    totals: &'a mut Totals,
    gpus: &'a mut HostGpus<'c>,
    capture: &'a Capture,
    trace: &'a Trace,
    selection: &'a Selection,
    tables: Tables,
    wants_counters: bool,
    window: Range<u64>,
    /// By the index of the API.
    nestings: Vec<Nesting>,
    has_nested_ranges: bool,
    /// The index in `Totals::counter_names` of each of this trace's counters.
    counter_indexes: [Vec<usize>; 2],
    shortcuts: Shortcuts,
    /// From a pid or a GPU.
    known_groups: FxHashMap<usize, Group>,
}

/// Sums up some of the selection's domains.
fn sum(capture: &Capture, selection: &Selection, domains: &[Domain]) -> Totals {
    let mut totals = Totals::new(&selection.domains);
    let mut hosts = Vec::<(&[u8], HostGpus)>::new();
    for trace in &capture.traces {
        let host =
            hosts.iter().position(|(name, _)| *name == trace.hostname()).unwrap_or_else(|| {
                hosts.push((trace.hostname(), HostGpus::of(capture, trace)));
                hosts.len() - 1
            });
        let counts = |domain: &Domain| *domain == Domain::Counter || !capture.is_repeat(trace);
        let domains: Vec<_> = domains.iter().copied().filter(counts).collect();
        let mut collector =
            Collector::new(&mut totals, &mut hosts[host].1, capture, trace, selection, &domains);
        let mut walk = Walk::of_domains(&domains);
        walk.extras.set(Extras::IN_STEP, selection.needs_ranges());
        trace.for_each(&walk, |item| collector.add(item));
        collector.find_overlapping_ranges();
    }
    for (_, gpus) in hosts {
        totals.gpu_numbers.extend(gpus.numbers());
        totals.gpus.extend(gpus.into_rows());
    }
    totals
}

/// Gives the calls of the APIs that launch to a second thread, where they share no groups or ranges
/// with the rest. This thread still decodes them, for the launches, and so finds any damage.
fn sum_in_parallel(capture: &Capture, selection: &Selection) -> Option<Totals> {
    let launches = |domain: &Domain| match *domain {
        Domain::Api(name) => {
            capture.traces.iter().filter_map(|trace| trace.api(name)).all(|api| api.launches)
        }
        _ => false,
    };
    let (calls, rest): (Vec<_>, Vec<_>) = selection.domains.iter().copied().partition(launches);
    if calls.is_empty()
        || !rest.contains(&Domain::Kernel)
        || selection.by.is_some()
        || selection.needs_ranges()
    {
        return None;
    }
    let folders: Vec<_> = capture.traces.iter().map(Trace::folder).collect();
    let sum_calls = || {
        let traces =
            folders.iter().map(|folder| Trace::open(folder).ok()).collect::<Option<_>>()?;
        Some(sum(&Capture::of(traces), selection, &calls))
    };
    std::thread::scope(|scope| {
        let other = std::thread::Builder::new().spawn_scoped(scope, sum_calls).ok()?;
        let mut totals = sum(capture, selection, &rest);
        let of_calls = other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        for (ours, theirs) in totals.durations.iter_mut().zip(of_calls.durations) {
            if calls.contains(&theirs.domain) {
                *ours = theirs;
            }
        }
        totals.unfinished += of_calls.unfinished;
        Some(totals)
    })
}

pub fn summarize(capture: &Capture, selection: &Selection) -> Summary {
    let mut totals = sum_in_parallel(capture, selection)
        .unwrap_or_else(|| sum(capture, selection, &selection.domains));
    let mut condition = capture.condition();
    condition.notes = totals.notes(capture);
    let distinct =
        |names: &mut dyn Iterator<Item = String>| Vec::from_iter(names.collect::<BTreeSet<_>>());
    let runtimes =
        capture.traces.iter().flat_map(Trace::processes).flat_map(|process| &process.runtimes);
    let (gpus, gpu_numbers) = (std::mem::take(&mut totals.gpus), totals.gpu_numbers.clone());
    let (rows, counters) = totals.into_rows(selection.by);
    Summary {
        format: FORMAT.to_owned(),
        version: VERSION,
        condition,
        selection: selection.clone(),
        gpu_models: distinct(
            &mut capture.traces.iter().flat_map(Trace::gpus).map(|gpu| gpu.model()),
        ),
        runtimes: distinct(
            &mut runtimes
                .map(|it| format!("{} {}", text(&it.name), text(&it.version)).trim().to_owned()),
        ),
        rows,
        gpus,
        counters,
        api_titles: capture.api_titles(),
        gpu_numbers,
    }
}

impl Selection {
    fn needs_ranges(&self) -> bool {
        self.by == Some(Grouping::Range) || self.kernel_names == KernelNames::Range
    }
}

impl<'a, 'c> Collector<'a, 'c> {
    fn new(
        totals: &'a mut Totals,
        gpus: &'a mut HostGpus<'c>,
        capture: &'a Capture,
        trace: &'a Trace,
        selection: &'a Selection,
        domains: &[Domain],
    ) -> Self {
        let names = trace.names();
        let counter_indexes = [&names.dispatch_counters, &names.sample_counters]
            .map(|table| table.iter().map(|name| totals.counter_index(name)).collect());
        let window = selection.window.within(trace);
        gpus.begin_trace(trace, window.clone());
        let table = |domain| {
            let table = totals.durations.iter().position(|table| table.domain == domain);
            table.filter(|_| domains.contains(&domain))
        };
        let tables = Tables {
            kernels: table(Domain::Kernel),
            copies: table(Domain::Copy),
            ranges: table(Domain::Roctx),
            calls: trace.apis().iter().map(|api| table(Domain::Api(api.name))).collect(),
        };
        Self {
            totals,
            gpus,
            capture,
            trace,
            selection,
            tables,
            wants_counters: domains.contains(&Domain::Counter),
            nestings: trace.apis().iter().map(|_| Nesting::default()).collect(),
            has_nested_ranges: false,
            window,
            counter_indexes,
            shortcuts: Shortcuts::default(),
            known_groups: FxHashMap::default(),
        }
    }

    #[inline(always)]
    fn add(&mut self, item: Item) {
        match item {
            Item::Call(call) => self.add_call(call),
            Item::Operation(operation) => self.add_operation(operation),
            Item::Range(range) => self.add_range(range),
            Item::Sample(sample) => self.add_sample(sample),
            Item::Mark(_) | Item::Other(..) => {}
        }
    }

    #[inline]
    fn in_window(&self, table: Option<usize>, start: u64) -> Option<usize> {
        table.filter(|_| self.window.contains(&start))
    }

    fn takes_counters(&self, time: u64) -> bool {
        self.wants_counters && self.window.contains(&time)
    }

    #[inline]
    fn add_call(&mut self, call: &Call) {
        let (api, thread) = (call.api.index, (call.pid, call.tid));
        let is_nested = self.nestings[api].concerns(call.depth);
        let table = self.in_window(self.tables.calls[api], call.start);
        let Some((table, end)) = table.zip(call.end) else {
            // The runtime's own threads are always waiting in the driver at the end.
            self.totals.unfinished += u64::from(table.is_some() && call.api.name != ApiName::KFD);
            return self.nestings[api].skip(thread, call.depth);
        };
        let group = self.group(call.pid, None, call.range.map(|range| &**range));
        let row = self.row(table, group, Some(call.function.into()), || call.name().as_bytes());
        let table = &mut self.totals.durations[table];
        table.rows.at(row).sketch.add(end.saturating_sub(call.start));
        if is_nested {
            let sums = [Sum::Row(row), Sum::Group(group)];
            self.nestings[api].add(
                (thread, call.depth),
                [call.start, end],
                sums,
                &mut table.excess,
            );
        }
    }

    fn add_operation(&mut self, operation: &Operation) {
        if self.tables.kernels.or(self.tables.copies).is_some() {
            self.gpus.add(operation);
        }
        let table = if operation.is_kernel() { self.tables.kernels } else { self.tables.copies };
        let table = self.in_window(table, operation.start);
        let counted = !operation.counters.is_empty() && self.takes_counters(operation.start);
        if table.is_none() && !counted {
            return;
        }
        let group = self.group(operation.pid, Some(operation.gpu), operation.range.as_deref());
        let (style, trace) = (self.selection.kernel_names, self.trace);
        let name = || operation.name_in(style, trace);
        if let Some(table) = table {
            let label = operation
                .label
                .filter(|&label| style != KernelNames::Range && label < FIRST_PRIVATE);
            let row = self.row(table, group, label, name);
            self.totals.durations[table]
                .rows
                .at(row)
                .add_work(&operation.work, operation.end - operation.start);
        }
        if counted {
            let row = self.totals.counters[0].index_of(group, name());
            self.add_counters(0, row, &operation.counters);
        }
    }

    fn add_range(&mut self, range: &trace::Range) {
        if let Some(table) = self.in_window(self.tables.ranges, range.start) {
            let Some(end) = range.end else { return self.totals.unfinished += 1 };
            let (_, row) = self.row_of_range(table, range);
            self.totals.durations[table].rows.at(row).sketch.add(end.saturating_sub(range.start));
            self.has_nested_ranges |= range.depth > 0 || !range.nested;
        }
    }

    fn row_of_range(&mut self, table: usize, range: &trace::Range) -> (Group, usize) {
        let by_rank = self.selection.by == Some(Grouping::Rank);
        let group = if by_rank { self.group(range.pid, None, None) } else { 0 };
        (group, self.totals.durations[table].rows.index_of(group, &range.message))
    }

    /// This needs the ranges in the order of their starts, and so reads them again.
    fn find_overlapping_ranges(&mut self) {
        let Some(table) = self.tables.ranges.filter(|_| self.has_nested_ranges) else { return };
        let query = Query { window: self.selection.window, ..Query::of(&[Domain::Roctx]) };
        let mut overlaps = Overlaps::default();
        let Ok(()) = query.by_start(self.trace, |found| {
            if let Row::Range(range @ trace::Range { pid, tid, start, end: Some(end), .. }) = found
            {
                let (group, row) = self.row_of_range(table, &range);
                let (sums, excess) =
                    ([Sum::Row(row), Sum::Group(group)], &mut self.totals.durations[table].excess);
                overlaps.add((pid, tid), [start, end], sums, excess);
            }
            Ok::<_, Infallible>(())
        });
    }

    fn add_sample(&mut self, sample: &trace::Sample) {
        if self.takes_counters(sample.time) {
            let group = self.group(sample.pid, Some(sample.gpu), None);
            let row =
                self.totals.counters[1].index_of(group, self.gpus.name(sample.gpu).as_bytes());
            self.add_counters(1, row, &sample.values);
            let row = self.totals.counters[1].at(row);
            for (&index, &rate) in self.counter_indexes[1].iter().zip(&sample.rates) {
                row[index].add_rate(rate, sample.interval);
            }
        }
    }

    fn add_counters(&mut self, kind: usize, row: usize, values: &[f64]) {
        let row = self.totals.counters[kind].at(row);
        for (&index, &value) in self.counter_indexes[kind].iter().zip(values) {
            row.resize(row.len().max(index + 1), Counter::default());
            row[index].values.add(value);
        }
    }

    /// `token` stands for the name, which is only worked out the first time.
    #[inline]
    fn row<'n>(
        &mut self,
        table: usize,
        group: Group,
        token: Option<u32>,
        name: impl FnOnce() -> &'n [u8],
    ) -> usize {
        let rows = &mut self.totals.durations[table].rows;
        self.shortcuts.get(table, group, token).unwrap_or_else(|| {
            let index = rows.index_of(group, name());
            self.shortcuts.set(table, group, token, index);
            index
        })
    }

    #[inline]
    fn group(&mut self, pid: u32, gpu: Option<usize>, range: Option<&[u8]>) -> Group {
        self.selection.by.map_or(0, |by| self.find_group(by, pid, gpu, range))
    }

    fn find_group(
        &mut self,
        by: Grouping,
        pid: u32,
        gpu: Option<usize>,
        range: Option<&[u8]>,
    ) -> Group {
        let groups = &mut self.totals.groups;
        let (capture, trace, gpus) = (self.capture, self.trace, &*self.gpus);
        match (by, gpu) {
            (Grouping::Range, _) => 1 + groups.index_of(0, range.unwrap_or(b"(no range)")),
            (Grouping::Gpu, None) => 0,
            (Grouping::Gpu, Some(gpu)) => *self
                .known_groups
                .entry(gpu)
                .or_insert_with(|| 1 + groups.index_of(0, gpus.name(gpu).as_bytes())),
            (Grouping::Rank, _) => *self.known_groups.entry(pid as usize).or_insert_with(|| {
                let name = match trace.rank_of(pid) {
                    Some(rank) => format!("rank {rank}"),
                    None => format!("{}process {pid}", capture.host_prefix(trace)),
                };
                1 + groups.index_of(0, name.as_bytes())
            }),
        }
    }
}
