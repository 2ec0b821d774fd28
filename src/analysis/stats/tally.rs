//! Running totals by group and name, with a bound on how many there are.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::sketch::{Moments, Sketch};
use super::summary::{DurationRow, Rate};
use super::traffic::Traffic;
use crate::trace::Domain;
use crate::trace::Work;
use crate::util::format::text;

/// Stands for all names past a table's limit.
pub const OTHERS: &str = "(others)";
const MAX_SHAPES: usize = 16;

/// An index into the groups. 0 is no group.
pub type Group = usize;

/// Values by group and name. Names like `step 12345` never end, so there is a limit.
pub struct Keyed<T> {
    limit: usize,
    index: FxHashMap<Group, FxHashMap<Box<[u8]>, usize>>,
    values: Vec<T>,
    pub overflowed: bool,
}

impl<T: Default> Keyed<T> {
    pub fn new(limit: usize) -> Self {
        Self { limit, index: FxHashMap::default(), values: Vec::new(), overflowed: false }
    }

    pub fn index_of(&mut self, group: Group, name: &[u8]) -> usize {
        let names = self.index.entry(group).or_default();
        if let Some(&index) = names.get(name) {
            return index;
        }
        let full = self.values.len() >= self.limit;
        self.overflowed |= full;
        if full && let Some(&index) = names.get(OTHERS.as_bytes()) {
            return index;
        }
        names.insert(if full { OTHERS.as_bytes() } else { name }.into(), self.values.len());
        self.values.push(T::default());
        self.values.len() - 1
    }

    #[inline]
    pub fn at(&mut self, index: usize) -> &mut T {
        &mut self.values[index]
    }

    /// In the order in which they were first seen.
    pub fn into_entries(self) -> impl Iterator<Item = (Group, String, T)> {
        let named = |(group, names): (Group, FxHashMap<Box<[u8]>, usize>)| {
            names.into_iter().map(move |(name, index)| (index, group, text(&name).into_owned()))
        };
        let mut keys: Vec<_> = self.index.into_iter().flat_map(named).collect();
        keys.sort_unstable();
        keys.into_iter().zip(self.values).map(|((_, group, name), value)| (group, name, value))
    }
}

/// Remembers the rows of recent function ids and kernel labels, which saves hashing their names.
/// A key has one place, and takes it from whatever was there.
pub struct Shortcuts(Box<[(u64, usize); Self::SIZE]>);

impl Default for Shortcuts {
    fn default() -> Self {
        Self(Box::new([(u64::MAX, 0); Self::SIZE]))
    }
}

impl Shortcuts {
    const SIZE: usize = 8192;

    #[inline]
    fn place(table: usize, group: Group, token: u32) -> (u64, usize) {
        let key = (group as u64) << 48 | (table as u64) << 32 | u64::from(token);
        (key, (token as usize + 1367 * table + 61 * group) % Self::SIZE)
    }

    #[inline]
    pub fn get(&self, table: usize, group: Group, token: Option<u32>) -> Option<usize> {
        let (key, place) = Self::place(table, group, token?);
        let (known, row) = self.0[place];
        (known == key).then_some(row)
    }

    pub fn set(&mut self, table: usize, group: Group, token: Option<u32>, row: usize) {
        if let Some((key, place)) = token.map(|token| Self::place(table, group, token)) {
            self.0[place] = (key, row);
        }
    }
}

#[derive(Default)]
pub struct Durations {
    pub sketch: Sketch,
    /// A kernel's time varies with its size by design, and that is no noise. Sizes past the limit
    /// share the last entry.
    shapes: Vec<(u64, Moments)>,
    bytes: u64,
    time_with_bytes: u64,
    pub traffic: Traffic,
}

impl Durations {
    #[inline]
    pub fn add_work(&mut self, work: &Work, duration: u64) {
        self.sketch.add(duration);
        match work {
            Work::Copy { bytes: 0, .. } => {}
            Work::Copy { bytes, .. } => {
                self.bytes = self.bytes.saturating_add(*bytes);
                self.time_with_bytes = self.time_with_bytes.saturating_add(duration);
            }
            Work::Kernel { grid: [x, y, z], workgroup: [width, ..], .. } => {
                let shape = FxBuildHasher.hash_one((x, y, z, width));
                let index = self
                    .shapes
                    .iter()
                    .position(|(known, _)| *known == shape)
                    .unwrap_or_else(|| {
                        self.shapes.extend(
                            (self.shapes.len() < MAX_SHAPES).then_some((shape, Moments::default())),
                        );
                        self.shapes.len() - 1
                    });
                self.shapes[index].1.add(duration);
            }
        }
    }

    /// The percentage and the exclusive time are left for the caller, who knows the other rows.
    pub fn into_row(mut self, domain: Domain, group: Option<String>, name: String) -> DurationRow {
        let moments = self.sketch.moments;
        let scatter: f64 = self.shapes.iter().map(|(_, moments)| moments.scatter()).sum();
        let freedom = (moments.count - self.shapes.len() as u64).max(1);
        DurationRow {
            domain,
            group,
            host_gpu: None,
            name,
            calls: moments.count,
            total_ns: moments.total(),
            average_ns: rounded(moments.mean()),
            percentage: 0.0,
            min_ns: self.sketch.min,
            max_ns: self.sketch.max,
            stddev_ns: rounded(moments.standard_deviation()),
            median_ns: self.sketch.quantile(50),
            p99_ns: self.sketch.quantile(99),
            exact_quantiles: self.sketch.is_exact(),
            exclusive_ns: None,
            noise_ns: (domain == Domain::Kernel)
                .then(|| rounded((scatter / freedom as f64).sqrt())),
            bytes: (domain == Domain::Copy)
                .then_some(self.bytes)
                .or(domain.communicates().then_some(self.traffic.bytes)),
            traffic: self.traffic.figures(),
            bytes_per_second: (self.time_with_bytes > 0)
                .then(|| (self.bytes as f64 * 1e9 / self.time_with_bytes as f64).round()),
        }
    }
}

/// Three decimals keep a baseline file readable.
pub fn rounded(value: f64) -> f64 {
    (value * 1000.0).round() / 1000.0
}

#[derive(Clone, Copy, Default)]
pub struct Counter {
    pub values: CounterValues,
    rates: CounterValues,
    increase: f64,
    seconds: f64,
}

impl Counter {
    /// The rate held for so many nanoseconds.
    pub fn add_rate(&mut self, per_second: f64, interval: u64) {
        if per_second.is_finite() {
            let seconds = interval as f64 / 1e9;
            self.rates.add(per_second);
            self.increase += per_second * seconds;
            self.seconds += seconds;
        }
    }

    pub fn rate(&self) -> Option<Rate> {
        (self.rates.count > 0).then(|| Rate {
            per_second: rounded(self.increase / self.seconds),
            min_per_second: rounded(self.rates.min),
            max_per_second: rounded(self.rates.max),
        })
    }
}

#[derive(Clone, Copy, Default)]
pub struct CounterValues {
    pub count: u64,
    pub total: f64,
    pub min: f64,
    pub max: f64,
}

impl CounterValues {
    /// A value that is not a number, such as a ratio of nothing, is left out.
    pub fn add(&mut self, value: f64) {
        if value.is_finite() {
            (self.min, self.max) = if self.count == 0 {
                (value, value)
            } else {
                (self.min.min(value), self.max.max(value))
            };
            self.count += 1;
            self.total += value;
        }
    }
}
