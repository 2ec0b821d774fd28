//! The charts of each kernel's counters, which need no script.

use std::collections::BTreeMap;

use crate::analysis::stats::summary::Summary;
use crate::util::format::{clipped, number};

const MAX_COUNTERS: usize = 24;
const MAX_BARS: usize = 8;
const LABEL_WIDTH: usize = 100;

pub struct BarChart {
    pub title: String,
    pub bars: Vec<Bar>,
}

pub struct Bar {
    pub name: String,
    /// Of the longest bar.
    pub percentage: f64,
    pub value: String,
}

pub fn kernel_counters(summary: &Summary) -> Vec<BarChart> {
    let mut by_counter = BTreeMap::<&str, Vec<(&str, f64)>>::new();
    for row in summary.counters.iter().filter(|row| !row.sampled) {
        by_counter.entry(&row.counter).or_default().push((&row.name, row.average));
    }
    let charts = by_counter.into_iter().take(MAX_COUNTERS).map(|(counter, mut kernels)| {
        kernels.sort_by(|a, b| b.1.total_cmp(&a.1));
        kernels.truncate(MAX_BARS);
        bars(&format!("{counter}, average of a launch"), &kernels)
    });
    charts.collect()
}

/// A bar for each name and value.
fn bars(title: &str, values: &[(&str, f64)]) -> BarChart {
    let top = values.iter().fold(f64::MIN_POSITIVE, |top, (_, value)| top.max(value.abs()));
    let bar = |&(name, value): &(&str, f64)| Bar {
        name: clipped(name, LABEL_WIDTH).into_owned(),
        percentage: 100.0 * (value.abs() / top),
        value: number(value),
    };
    BarChart {
        title: clipped(title, LABEL_WIDTH).into_owned(),
        bars: values.iter().map(bar).collect(),
    }
}
