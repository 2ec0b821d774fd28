//! rocprofv3's statistics, of each domain's names and of the domains themselves.

use std::cmp::Reverse;
use std::convert::Infallible;
use std::io;

use anyhow::Result;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::sources;
use crate::analysis::stats::summary::DurationRow;
use crate::compat::results::destination::Files;
use crate::render::sdk::{self, Detail};
use crate::trace::rows::Query;
use crate::trace::{Domain, KernelNames};
use crate::util::csv::{Csv, Fixed, Text};
use crate::util::format::{percentage, text};

#[derive(Clone, Copy)]
struct Figures {
    calls: u64,
    total: u64,
    average: f64,
    min: u64,
    max: u64,
    /// The sum of the squared distances from the average.
    scatter: f64,
}

impl Figures {
    fn of_row(row: &DurationRow) -> Self {
        let DurationRow { calls, total_ns: total, average_ns: average, .. } = *row;
        let scatter = row.stddev_ns.powi(2) * calls.saturating_sub(1) as f64;
        Self { calls, total, average, min: row.min_ns, max: row.max_ns, scatter }
    }

    fn of_one(time: u64) -> Self {
        Self { calls: 1, total: time, average: time as f64, min: time, max: time, scatter: 0.0 }
    }

    fn join(self, other: Self) -> Self {
        let (calls, total) = (self.calls + other.calls, self.total.saturating_add(other.total));
        let weight = self.calls as f64 * other.calls as f64 / calls.max(1) as f64;
        let scatter =
            self.scatter + other.scatter + weight * (self.average - other.average).powi(2);
        let (min, max) = (self.min.min(other.min), self.max.max(other.max));
        Self { calls, total, average: total as f64 / calls.max(1) as f64, min, max, scatter }
    }

    fn variance(self) -> f64 {
        self.scatter / self.calls.saturating_sub(1).max(1) as f64
    }

    fn json(self) -> Value {
        json!({
            "count": self.calls, "sum": self.total, "min": self.min, "max": self.max,
            "sqr": self.scatter + self.average * self.total as f64, "mean": self.average,
            "stddev": self.variance().sqrt(), "variance": self.variance(),
        })
    }
}

/// The largest total is first.
#[derive(Default)]
struct Table(Vec<(String, Figures)>);

impl Table {
    fn of(files: &Files, domain: Domain) -> Self {
        let (mut table, plan) = (Self::default(), files.plan);
        let mut places = FxHashMap::<String, usize>::default();
        let mut add = |name: &str, figures| match places.get(name) {
            Some(&place) => table.0[place].1 = table.0[place].1.join(figures),
            None => {
                places.insert(name.into(), table.0.len());
                table.0.push((name.into(), figures));
            }
        };
        let is_symbol = domain == Domain::Kernel && plan.kernel_names == KernelNames::Mangled;
        for row in files.summary().rows_of(domain) {
            let (name, figures) = (&row.name, Figures::of_row(row));
            match plan.style.is_faithful {
                true if domain == Domain::Copy => add(sdk::copy_name(name.as_bytes()), figures),
                true if is_symbol => add(&format!("{name}.kd"), figures),
                _ => add(name, figures),
            }
        }
        // `stats` counts neither allocations nor marks.
        if domain == Domain::Memory || domain == Domain::Roctx && plan.style.is_faithful {
            let Ok(()) = sdk::host_records(files.trace(), Query::of(&[domain]), |record| {
                let figures = Figures::of_one(record.end.saturating_sub(record.start));
                match record.detail {
                    Detail::Allocation(_) => add(record.operation, figures),
                    Detail::Mark { message } => add(&text(message), figures),
                    Detail::Call(_) | Detail::Range { .. } => {}
                }
                Ok::<_, Infallible>(())
            });
        }
        table.sorted()
    }

    fn sorted(mut self) -> Self {
        self.0.sort_by_key(|(_, figures)| Reverse(figures.total));
        self
    }

    fn whole(&self) -> Option<Figures> {
        self.0.iter().map(|(_, figures)| *figures).reduce(Figures::join)
    }

    fn write(&self, csv: &mut Csv) -> io::Result<()> {
        csv.header("Name Calls TotalDurationNs AverageNs Percentage MinNs MaxNs StdDev")?;
        // rocprofv3's percentages add up to 100, even where ranges nest.
        let all = self.whole().map_or(0, |whole| whole.total);
        self.0.iter().try_for_each(|(name, it)| {
            let (share, deviation) = (percentage(it.total, all), it.variance().sqrt());
            csv.cells(&[&Text(name), &it.calls, &it.total, &Fixed(it.average, 6)])?;
            csv.row(&[&Fixed(share, 3), &it.min, &it.max, &Fixed(deviation, 6)])
        })
    }
}

/// Empty unless statistics are asked for.
fn tables(files: &Files) -> Vec<(Domain, Table)> {
    let domains = files.domains().into_iter().filter(|_| files.plan.style.statistics);
    domains.map(|domain| (domain, Table::of(files, domain))).collect()
}

/// A file for each domain, and with `of_domains` one that has a row for each.
pub fn write(files: &mut Files, of_domains: bool) -> Result<()> {
    let mut wholes = Table::default();
    for (domain, table) in tables(files) {
        wholes.0.extend(table.whole().map(|whole| (sources::title(domain), whole)));
        if !table.0.is_empty() || !files.plan.style.is_faithful && domain != Domain::Memory {
            files.csv(("", format!("_{}_stats.csv", sources::name(domain))), |csv| {
                table.write(csv)
            })?;
        }
    }
    if of_domains && !wholes.0.is_empty() {
        files.csv(("", "_domain_stats.csv"), |csv| wholes.sorted().write(csv))?;
    }
    Ok(())
}

pub fn json(files: &Files) -> Value {
    let of_domain = |(domain, table): (Domain, Table)| {
        let mut stats = table.whole()?.json();
        let entry =
            |(name, figures): &(String, Figures)| json!({ "key": name, "value": figures.json() });
        stats["operations"] = table.0.iter().map(entry).collect();
        Some(json!({ "domain": sources::title(domain), "stats": stats }))
    };
    tables(files).into_iter().filter_map(of_domain).collect()
}

#[test]
fn joined_figures_are_those_of_all_their_times() {
    let of =
        |times: &[u64]| times.iter().copied().map(Figures::of_one).reduce(Figures::join).unwrap();
    let all = of(&[2, 4, 4]).join(of(&[4, 5, 5, 7, 9]));
    assert_eq!((all.calls, all.total, all.min, all.max, all.average), (8, 40, 2, 9, 5.0));
    assert!((all.variance() - 32.0 / 7.0).abs() < 1e-12);
}
