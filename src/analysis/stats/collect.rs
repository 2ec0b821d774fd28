//! Sums up a capture.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::gpus::Loads;
use super::summary::{
    CounterRow, DurationRow, FORMAT, GpuRow, Grouping, Selection, Summary, VERSION,
};
use super::tally::{CounterValues, Durations, Group, Keyed, OTHERS, Shortcuts, rounded};
use crate::analysis::capture::Capture;
use crate::trace::Domain;
use crate::trace::KernelNames;
use crate::trace::{self, ApiName, Call, Extras, Item, Operation, Trace, Walk};
use crate::util::format::{percentage, text};

const MAX_ROWS: usize = 16384;
const MAX_RANGE_ROWS: usize = 4096;
const MAX_GROUPS: usize = 4096;

/// The sums of all traces.
struct Totals {
    groups: Keyed<()>,
    /// For each timed domain of the selection, in order.
    durations: Vec<(Domain, Keyed<Durations>)>,
    /// Per kernel, then sampled; each by the index in `counter_names`.
    counters: [Keyed<Vec<CounterValues>>; 2],
    counter_names: Vec<Vec<u8>>,
    unfinished: u64,
}

/// Where in `Totals::durations` the things of one trace go, if they are wanted.
struct Tables {
    kernels: Option<usize>,
    copies: Option<usize>,
    ranges: Option<usize>,
    /// By the index of the API.
    calls: Vec<Option<usize>>,
}

/// Adds one trace to the totals.
struct Collector<'a> {
    totals: &'a mut Totals,
    capture: &'a Capture,
    trace: &'a Trace,
    selection: &'a Selection,
    tables: Tables,
    wants_counters: bool,
    window: Range<u64>,
    loads: Loads,
    /// The index in `Totals::counter_names` of each of this trace's counters.
    counter_indexes: [Vec<usize>; 2],
    shortcuts: Shortcuts,
    /// From a pid or a GPU.
    known_groups: FxHashMap<usize, Group>,
}

/// Sums up some of the selection's domains.
fn sum(capture: &Capture, selection: &Selection, domains: &[Domain]) -> (Totals, Vec<GpuRow>) {
    let mut totals = Totals::new(&selection.domains);
    let mut gpus = Vec::new();
    for trace in &capture.traces {
        let counts = |domain: &Domain| *domain == Domain::Counter || !capture.is_repeat(trace);
        let domains: Vec<_> = domains.iter().copied().filter(counts).collect();
        let mut collector = Collector::new(&mut totals, capture, trace, selection, &domains);
        let mut walk = Walk::of_domains(&domains);
        walk.extras.set(Extras::IN_STEP, selection.needs_ranges());
        trace.for_each(&walk, |item| collector.add(item));
        if domains.contains(&Domain::Kernel) || domains.contains(&Domain::Copy) {
            gpus.extend(collector.loads.into_rows(capture, trace));
        }
    }
    (totals, gpus)
}

/// Gives the calls of the APIs that launch to a second thread, where they share no groups or ranges
/// with the rest. This thread still decodes them, for the launches, and so finds any damage.
fn sum_in_parallel(capture: &Capture, selection: &Selection) -> Option<(Totals, Vec<GpuRow>)> {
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
        Some(sum(&Capture::of(traces), selection, &calls).0)
    };
    std::thread::scope(|scope| {
        let other = std::thread::Builder::new().spawn_scoped(scope, sum_calls).ok()?;
        let (mut totals, gpus) = sum(capture, selection, &rest);
        let of_calls = other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        for (ours, theirs) in totals.durations.iter_mut().zip(of_calls.durations) {
            if calls.contains(&theirs.0) {
                *ours = theirs;
            }
        }
        totals.unfinished += of_calls.unfinished;
        Some((totals, gpus))
    })
}

pub fn summarize(capture: &Capture, selection: &Selection) -> Summary {
    let (totals, gpus) = sum_in_parallel(capture, selection)
        .unwrap_or_else(|| sum(capture, selection, &selection.domains));
    let mut condition = capture.condition();
    condition.notes = totals.notes(capture);
    let distinct =
        |names: &mut dyn Iterator<Item = String>| Vec::from_iter(names.collect::<BTreeSet<_>>());
    let runtimes =
        capture.traces.iter().flat_map(Trace::processes).flat_map(|process| &process.runtimes);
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
    }
}

impl Selection {
    fn needs_ranges(&self) -> bool {
        self.by == Some(Grouping::Range) || self.kernel_names == KernelNames::Range
    }
}

impl<'a> Collector<'a> {
    fn new(
        totals: &'a mut Totals,
        capture: &'a Capture,
        trace: &'a Trace,
        selection: &'a Selection,
        domains: &[Domain],
    ) -> Self {
        let names = trace.names();
        let counter_indexes = [&names.dispatch_counters, &names.sample_counters]
            .map(|table| table.iter().map(|name| totals.counter_index(name)).collect());
        let window = selection.window.within(trace);
        let table = |domain| {
            let table = totals.durations.iter().position(|(timed, _)| *timed == domain);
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
            capture,
            trace,
            selection,
            tables,
            wants_counters: domains.contains(&Domain::Counter),
            loads: Loads::new(window.clone()),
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
        let Some(table) = self.in_window(self.tables.calls[call.api.index], call.start) else {
            return;
        };
        let Some(end) = call.end else {
            // The runtime's own threads are always waiting in the driver at the end.
            return self.totals.unfinished += u64::from(call.api.name != ApiName::KFD);
        };
        let group = self.group(call.pid, None, call.range.map(|range| &**range));
        let row = self.row(table, group, Some(call.function.into()), || call.name().as_bytes());
        row.sketch.add(end.saturating_sub(call.start));
    }

    fn add_operation(&mut self, operation: &Operation) {
        self.loads.add(operation);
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
            let label = operation.label.filter(|_| style != KernelNames::Range);
            let row = self.row(table, group, label, name);
            row.add_work(&operation.work, operation.end - operation.start);
        }
        if counted {
            let row = self.totals.counters[0].index_of(group, name());
            self.add_counters(0, row, &operation.counters);
        }
    }

    fn add_range(&mut self, range: &trace::Range) {
        if let Some(table) = self.in_window(self.tables.ranges, range.start) {
            let Some(end) = range.end else { return self.totals.unfinished += 1 };
            let group = if self.selection.by == Some(Grouping::Rank) {
                self.group(range.pid, None, None)
            } else {
                0
            };
            let table = &mut self.totals.durations[table].1;
            let row = table.index_of(group, &range.message);
            table.at(row).sketch.add(end.saturating_sub(range.start));
        }
    }

    fn add_sample(&mut self, sample: &trace::Sample) {
        if self.takes_counters(sample.time) {
            let group = self.group(sample.pid, Some(sample.gpu), None);
            let row = self.totals.counters[1]
                .index_of(group, self.capture.gpu_name(self.trace, sample.gpu).as_bytes());
            self.add_counters(1, row, &sample.values);
        }
    }

    fn add_counters(&mut self, kind: usize, row: usize, values: &[f64]) {
        let row = self.totals.counters[kind].at(row);
        for (&index, &value) in self.counter_indexes[kind].iter().zip(values) {
            row.resize(row.len().max(index + 1), CounterValues::default());
            row[index].add(value);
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
    ) -> &mut Durations {
        let rows = &mut self.totals.durations[table].1;
        let index = self.shortcuts.get(table, group, token).unwrap_or_else(|| {
            let index = rows.index_of(group, name());
            self.shortcuts.set(table, group, token, index);
            index
        });
        rows.at(index)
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
        let (capture, trace) = (self.capture, self.trace);
        match (by, gpu) {
            (Grouping::Range, _) => 1 + groups.index_of(0, range.unwrap_or(b"(no range)")),
            (Grouping::Gpu, None) => 0,
            (Grouping::Gpu, Some(gpu)) => *self
                .known_groups
                .entry(gpu)
                .or_insert_with(|| 1 + groups.index_of(0, capture.gpu_name(trace, gpu).as_bytes())),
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

impl Totals {
    fn new(domains: &[Domain]) -> Self {
        let timed = BTreeSet::from_iter(domains.iter().copied().filter(|domain| domain.is_timed()));
        let limit = |domain| if domain == Domain::Roctx { MAX_RANGE_ROWS } else { MAX_ROWS };
        Self {
            groups: Keyed::new(MAX_GROUPS),
            durations: timed
                .into_iter()
                .map(|domain| (domain, Keyed::new(limit(domain))))
                .collect(),
            counters: [MAX_ROWS; 2].map(Keyed::new),
            counter_names: Vec::new(),
            unfinished: 0,
        }
    }

    fn counter_index(&mut self, name: &[u8]) -> usize {
        self.counter_names.iter().position(|known| known == name).unwrap_or_else(|| {
            self.counter_names.push(name.to_vec());
            self.counter_names.len() - 1
        })
    }

    fn notes(&self, capture: &Capture) -> Vec<String> {
        let mut notes = Vec::new();
        if capture.traces.iter().any(|trace| capture.is_repeat(trace)) {
            notes.push(
                "times and counts are those of the first pass; counters come from every pass"
                    .to_owned(),
            );
        }
        let first_passes: Vec<_> =
            capture.traces.iter().filter(|trace| !capture.is_repeat(trace)).collect();
        if first_passes.iter().map(|trace| trace.hostname()).collect::<BTreeSet<_>>().len()
            < first_passes.len()
        {
            notes
                .push("the folder holds several traces of one host, which are added up".to_owned());
        }
        if self.unfinished > 0 {
            notes.push(format!(
                "calls and ranges that never ended are left out: {}",
                self.unfinished
            ));
        }
        if self.groups.overflowed
            || self.durations.iter().any(|(_, table)| table.overflowed)
            || self.counters[0].overflowed
        {
            notes.push(format!(
                "there are too many different names; the later ones are summed up as {OTHERS}"
            ));
        }
        notes
    }

    fn into_rows(self, by: Option<Grouping>) -> (Vec<DurationRow>, Vec<CounterRow>) {
        let names = self.groups.into_entries().map(|(_, name, ())| Some(name));
        let groups: Vec<_> = [None].into_iter().chain(names).collect();
        // Ranges stay in the program's order. Otherwise shorter names go first: rank 2 before rank 10.
        let place = |group: Group| match &groups[group] {
            Some(name) if by != Some(Grouping::Range) => (name.len(), name.as_str()),
            _ => (group, ""),
        };

        let mut rows = Vec::new();
        for (domain, table) in self.durations {
            let mut entries: Vec<_> = table.into_entries().collect();
            entries.sort_by_key(|(group, _, durations)| {
                (place(*group), Reverse(durations.sketch.moments.total()))
            });
            rows.extend(
                entries
                    .into_iter()
                    .map(|(group, name, sums)| sums.into_row(domain, groups[group].clone(), name)),
            );
        }
        for table in rows.chunk_by_mut(DurationRow::shares_table_with) {
            let total = table.iter().fold(0_u64, |total, row| total.saturating_add(row.total_ns));
            table
                .iter_mut()
                .for_each(|row| row.percentage = rounded(percentage(row.total_ns, total)));
        }

        let mut counters = Vec::new();
        for (sampled, table) in [false, true].into_iter().zip(self.counters) {
            let mut entries: Vec<_> = table.into_entries().collect();
            entries.sort_by_key(|(group, ..)| place(*group));
            for (group, name, values) in entries {
                let present =
                    self.counter_names.iter().zip(values).filter(|(_, values)| values.count > 0);
                counters.extend(present.map(
                    |(counter, CounterValues { count, total, min, max })| {
                        let (group, name, counter) =
                            (groups[group].clone(), name.clone(), text(counter).into_owned());
                        CounterRow {
                            group,
                            name,
                            counter,
                            sampled,
                            count,
                            total,
                            average: total / count as f64,
                            min,
                            max,
                        }
                    },
                ));
            }
        }
        (rows, counters)
    }
}

impl DurationRow {
    pub fn shares_table_with(&self, other: &Self) -> bool {
        self.domain == other.domain && self.group == other.group
    }
}
