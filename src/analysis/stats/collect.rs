//! Adds the calls, GPU work, ranges and samples of one trace to the totals.

mod communication;

use std::convert::Infallible;
use std::ops::Range;

use rocprof_rs::store::names::FIRST_PRIVATE;

use super::gpus::HostGpus;
use super::groups::Grouper;
use super::nesting::{InnerTime, Nesting, Overlaps, Sum};
use super::summary::{Grouping, Selection};
use super::tally::{Counter, Group, Shortcuts};
use super::totals::Totals;
use crate::trace::rows::{Query, Row};
use crate::trace::{
    self, ApiName, Call, Domain, Extras, Item, KernelNames, Operation, Trace, Walk, Window,
};

/// Where in `Totals::durations` the things of one trace go, if they are wanted.
struct Tables {
    kernels: Option<usize>,
    copies: Option<usize>,
    ranges: Option<usize>,
    /// By the index of the API.
    calls: Vec<Option<usize>>,
}

pub struct Collector<'a, 'c> {
    totals: &'a mut Totals,
    gpus: &'a mut HostGpus<'c>,
    /// `None` without `--by`.
    grouper: Option<Grouper<'a>>,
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
}

impl<'a, 'c> Collector<'a, 'c> {
    pub fn new(
        totals: &'a mut Totals,
        gpus: &'a mut HostGpus<'c>,
        grouper: Option<Grouper<'a>>,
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
            grouper,
            trace,
            selection,
            tables,
            wants_counters: domains.contains(&Domain::Counter),
            nestings: trace.apis().iter().map(|_| Nesting::default()).collect(),
            has_nested_ranges: false,
            window,
            counter_indexes,
            shortcuts: Shortcuts::default(),
        }
    }

    pub fn read(mut self, domains: &[Domain]) {
        let others = Vec::from_iter(domains.iter().copied().filter(|it| !it.communicates()));
        let mut walk = Walk::of_domains(&others).with(match self.selection.by {
            None | Some(Grouping::Rank | Grouping::Gpu) => Extras::empty(),
            Some(Grouping::Range | Grouping::Operator) => Extras::IN_STEP,
            Some(Grouping::Stream | Grouping::Graph) => Extras::CONTEXTS,
            Some(Grouping::Line | Grouping::Function) => Extras::IN_STEP | Extras::CONTEXTS,
        });
        if self.selection.kernel_names == KernelNames::Range {
            walk.extras |= Extras::IN_STEP;
        }
        let trace = self.trace;
        trace.for_each(&walk, |item| self.add(item));
        self.find_overlapping_ranges();
        self.read_communication(domains, walk.extras);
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
        let group = self.grouper.as_mut().map_or(0, |it| it.of_call(call, self.gpus));
        let row = self.row(table, group, Some(call.function.into()), || call.name().as_bytes());
        let table = &mut self.totals.durations[table];
        table.rows.at(row).sketch.add(end.saturating_sub(call.start));
        if is_nested {
            let sums = [Sum::Row(row), Sum::Group(Grouping::table_of(self.selection.by, group))];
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
        let group = self.grouper.as_mut().map_or(0, |it| it.of_operation(operation, self.gpus));
        let (style, trace) = (self.selection.kernel_names, self.trace);
        let is_short = style == KernelNames::Range && self.selection.short_range_names;
        let name = || match &operation.range {
            Some(range) if is_short && operation.is_kernel() => range.name(),
            _ => operation.name_in(style, trace),
        };
        if let Some(table) = table {
            let label = operation
                .label
                .filter(|&label| style != KernelNames::Range && label < FIRST_PRIVATE);
            let row = self.row(table, group, label, name);
            self.totals.durations[table]
                .rows
                .at(row)
                .add_work(&operation.work, operation.end - operation.start);
            if self.selection.by == Some(Grouping::Range) {
                self.totals.range_times.add(operation);
            }
        }
        if counted {
            let row = self.totals.counters[0].index_of(group, name());
            self.add_counters(0, row, &operation.counters);
        }
    }

    fn add_range(&mut self, range: &trace::Range) {
        self.has_nested_ranges |= range.depth > 0 || !range.nested;
        if let Some(table) = self.in_window(self.tables.ranges, range.start) {
            let Some(end) = range.end else { return self.totals.unfinished += 1 };
            let (_, row) = self.row_of_range(table, range);
            self.totals.durations[table].rows.at(row).sketch.add(end.saturating_sub(range.start));
        }
    }

    fn row_of_range(&mut self, table: usize, range: &trace::Range) -> (Group, usize) {
        let group = self.group_of_process(range.pid, None);
        let name = if self.selection.short_range_names { range.name() } else { &range.message };
        (group, self.totals.durations[table].rows.index_of(group, name))
    }

    /// This needs the ranges in the order of their starts, and so reads them again.
    fn find_overlapping_ranges(&mut self) {
        let Some(table) = self.tables.ranges.filter(|_| self.has_nested_ranges) else { return };
        // A range that starts after the window still takes time from those around it.
        let window = Window { to_ns: None, ..self.selection.window };
        let query = Query { window, ..Query::of(&[Domain::Roctx]) };
        let (mut overlaps, mut inner_time) = (Overlaps::default(), InnerTime::default());
        let Ok(()) = query.by_start(self.trace, |found| {
            if let Row::Range(range @ trace::Range { pid, tid, start, end: Some(end), .. }) = found
            {
                let place = self.window.contains(&start).then(|| self.row_of_range(table, &range));
                let excess = &mut self.totals.durations[table].excess;
                inner_time.add((pid, tid), [start, end], place.map(|(_, row)| row), excess);
                if let Some((group, row)) = place {
                    let sums = [Sum::Row(row), Sum::Group(group)];
                    overlaps.add((pid, tid), [start, end], sums, excess);
                }
            }
            Ok::<_, Infallible>(())
        });
    }

    fn add_sample(&mut self, sample: &trace::Sample) {
        if self.takes_counters(sample.time) {
            let group = self.group_of_process(sample.pid, Some(sample.gpu));
            let row =
                self.totals.counters[1].index_of(group, self.gpus.name(sample.gpu).as_bytes());
            self.add_counters(1, row, &sample.values);
            let row = self.totals.counters[1].at(row);
            for (&index, &rate) in self.counter_indexes[1].iter().zip(&sample.rates) {
                row[index].add_rate(rate, sample.interval);
            }
        }
    }

    fn group_of_process(&mut self, pid: u32, gpu: Option<usize>) -> Group {
        self.grouper.as_mut().map_or(0, |grouper| grouper.of_process(pid, gpu, self.gpus))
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
}
