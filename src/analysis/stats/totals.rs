//! The sums of all traces, and the rows that they become.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::groups::Groups;
use super::nesting::{Excess, Sum};
use super::ranges::RangeTimes;
use super::summary::{CounterRow, DurationRow, GpuNumbers, GpuRow, Grouping};
use super::tally::{Counter, CounterValues, Durations, Group, Keyed, OTHERS, rounded};
use crate::analysis::capture::Capture;
use crate::trace::Domain;
use crate::util::format::{percentage, text};

const MAX_ROWS: usize = 16384;
const MAX_RANGE_ROWS: usize = 4096;

pub struct Totals {
    /// For each timed domain of the selection, in order.
    pub durations: Vec<DurationTable>,
    /// Per kernel, then sampled; each by the index in `counter_names`.
    pub counters: [Keyed<Vec<Counter>>; 2],
    counter_names: Vec<Vec<u8>>,
    pub unfinished: u64,
    pub range_times: RangeTimes,
    pub gpus: Vec<GpuRow>,
    pub gpu_numbers: BTreeMap<String, GpuNumbers>,
}

pub struct DurationTable {
    pub domain: Domain,
    pub rows: Keyed<Durations>,
    pub excess: Excess,
}

impl Totals {
    pub fn new(domains: &[Domain]) -> Self {
        let timed = BTreeSet::from_iter(domains.iter().copied().filter(|domain| domain.is_timed()));
        let limit = |domain| if domain == Domain::Roctx { MAX_RANGE_ROWS } else { MAX_ROWS };
        Self {
            durations: timed
                .into_iter()
                .map(|domain| DurationTable {
                    domain,
                    rows: Keyed::new(limit(domain)),
                    excess: Excess::default(),
                })
                .collect(),
            counters: [MAX_ROWS; 2].map(Keyed::new),
            counter_names: Vec::new(),
            unfinished: 0,
            range_times: RangeTimes::default(),
            gpus: Vec::new(),
            gpu_numbers: BTreeMap::new(),
        }
    }

    pub fn counter_index(&mut self, name: &[u8]) -> usize {
        self.counter_names.iter().position(|known| known == name).unwrap_or_else(|| {
            self.counter_names.push(name.to_vec());
            self.counter_names.len() - 1
        })
    }

    pub fn notes(&self, capture: &Capture, groups: &Groups) -> Vec<String> {
        let mut notes = Vec::new();
        if capture.traces.iter().any(|trace| capture.is_repeat(trace)) {
            notes.push(
                "times and counts are those of the first pass; counters come from every pass"
                    .to_owned(),
            );
        }
        if capture.splits_a_host() {
            notes
                .push("the folder holds several traces of one host, which are added up".to_owned());
        }
        if self.unfinished > 0 {
            notes.push(format!(
                "calls and ranges that never ended are left out of the totals: {}",
                self.unfinished
            ));
        }
        notes.extend(self.range_times.note());
        if groups.names.overflowed
            || self.range_times.sums.overflowed
            || self.durations.iter().any(|table| table.rows.overflowed)
            || self.counters[0].overflowed
        {
            notes.push(format!(
                "there are too many different names; the later ones are summed up as {OTHERS}"
            ));
        }
        notes
    }

    pub fn into_rows(
        self,
        by: Option<Grouping>,
        groups: &[Option<String>],
    ) -> (Vec<DurationRow>, Vec<CounterRow>) {
        let is_shared = by.is_some_and(Grouping::shares_tables);
        // Ranges stay in the program's order. Otherwise shorter names go first: rank 2 before rank 10.
        let place = |group: Group| match &groups[group] {
            Some(name) if by != Some(Grouping::Range) => (name.len(), name.as_str()),
            _ => (group, ""),
        };

        let host_gpu = |name: &str| self.gpu_numbers.get(name)?.host;
        let group_gpu =
            |group: Group| host_gpu(groups[group].as_ref().filter(|_| by == Some(Grouping::Gpu))?);

        let mut rows = Vec::new();
        for DurationTable { domain, rows: table, excess } in self.durations {
            let mut entries: Vec<_> = table.into_entries().enumerate().collect();
            // A request can end, and a kernel run, in a window that its call is not in.
            entries.retain(|(_, (.., sums))| sums.sketch.moments.count > 0);
            let mut totals = vec![0_u64; groups.len()];
            for (_, (group, _, sums)) in &entries {
                totals[*group] = totals[*group].saturating_add(sums.sketch.moments.total());
            }
            entries.sort_by_key(|(_, (group, _, durations))| {
                let cost = if is_shared { totals[*group] } else { 0 };
                (Reverse(cost), place(*group), Reverse(durations.sketch.moments.total()))
            });
            if is_shared {
                totals[0] = totals.iter().copied().fold(0, u64::saturating_add);
            }
            rows.extend(entries.into_iter().map(|(index, (group, name, sums))| {
                let row = sums.into_row(domain, groups[group].clone(), name);
                let own = row.total_ns.saturating_sub(excess.of(Sum::Row(index)));
                let table = Grouping::table_of(by, group);
                let whole = totals[table].saturating_sub(excess.of(Sum::Group(table)));
                DurationRow {
                    percentage: rounded(percentage(own, whole)),
                    host_gpu: group_gpu(group),
                    exclusive_ns: (domain == Domain::Roctx)
                        .then(|| row.total_ns.saturating_sub(excess.of(Sum::Own(index)))),
                    ..row
                }
            }));
        }

        let mut counters = Vec::new();
        for (sampled, table) in [false, true].into_iter().zip(self.counters) {
            let mut entries: Vec<_> = table.into_entries().collect();
            entries.sort_by_key(|(group, ..)| place(*group));
            for (group, name, values) in entries {
                let present =
                    self.counter_names.iter().zip(values).filter(|(_, it)| it.values.count > 0);
                counters.extend(present.map(|(counter, sums)| {
                    let CounterValues { count, total, min, max } = sums.values;
                    CounterRow {
                        group: groups[group].clone(),
                        name: name.clone(),
                        host_gpu: if sampled { host_gpu(&name) } else { group_gpu(group) },
                        counter: text(counter).into_owned(),
                        sampled,
                        count,
                        total,
                        average: total / count as f64,
                        min,
                        max,
                        rate: sums.rate(),
                    }
                }));
            }
        }
        (rows, counters)
    }
}
