//! A summary as tables and as CSV.

mod communication;
mod csv;
mod groups;

use std::io::{self, Write};

pub use self::csv::{write_counter_csv, write_csv};
use crate::analysis::stats::sketch::EXACT_LIMIT;
use crate::analysis::stats::summary::{
    CounterRow, DurationRow, GpuRow, Grouping, RangeRow, Summary,
};
use crate::render::memory;
use crate::render::table::{Cell, Row, Table, write_lines};
use crate::trace::{Domain, host_gpu_remark};
use crate::util::format::{bytes, clipped, duration, number};

/// Long enough to tell template instances apart. CSV and JSON have whole names.
const NAME_WIDTH: usize = 200;

fn time(nanoseconds: u64) -> Cell {
    Cell::Text(duration(nanoseconds as f64))
}

fn quantile(nanoseconds: u64, exact: bool) -> Cell {
    Cell::Text(format!("{}{}", if exact { "" } else { "~" }, time(nanoseconds)))
}

fn unknown() -> Cell {
    Cell::Text("-".to_owned())
}

/// The grouping, if the rows of this group share their table with those of others.
fn sharing(summary: &Summary, group: Option<&str>) -> Option<Grouping> {
    summary.selection.by.filter(|by| by.shares_tables() && group.is_some())
}

fn title(summary: &Summary, kind: &str, group: Option<&str>) -> String {
    if let Some(by) = sharing(summary, group) {
        return format!("{kind} by {}", by.name());
    }
    match group {
        Some(gpu) if summary.selection.by == Some(Grouping::Gpu) => {
            format!("{kind}: {}", gpu_title(summary, gpu))
        }
        Some(group) => format!("{kind}: {}", clipped(group, NAME_WIDTH)),
        None => kind.to_owned(),
    }
}

fn gpu_title(summary: &Summary, name: &str) -> String {
    let remark =
        summary.gpu_numbers.get(name).map(|numbers| host_gpu_remark(numbers.seen, numbers.host));
    format!("{name}{}", remark.unwrap_or_default())
}

fn domain_title(summary: &Summary, domain: Domain) -> String {
    match domain {
        Domain::Kernel => "Kernels".to_owned(),
        Domain::Copy => "Copies".to_owned(),
        Domain::Api(api) => format!("{} calls", summary.api_titles[&api]),
        Domain::Roctx => "ROCTx ranges".to_owned(),
        Domain::Counter => "Counters".to_owned(),
        Domain::Memory => "Memory".to_owned(),
        Domain::Driver => "Driver events".to_owned(),
        Domain::Process => "Process events".to_owned(),
    }
}

/// For the rows of one table; there must be at least one.
pub fn duration_table(summary: &Summary, rows: &[DurationRow]) -> Table {
    let group = rows[0].group.as_deref();
    let title = title(summary, &domain_title(summary, rows[0].domain), group);
    let table = if rows[0].domain.communicates() {
        communication::functions(title, rows)
    } else {
        durations(title, rows)
    };
    if sharing(summary, group).is_some() { groups::with_headings(table, rows) } else { table }
}

fn durations(title: String, rows: &[DurationRow]) -> Table {
    let copies = rows[0].domain == Domain::Copy;
    let mut columns =
        vec!["Calls", "Total", "Share", "Average", "Min", "Median", "P99", "Max", "StdDev"];
    if copies {
        columns.extend(["Bytes", "Bandwidth"]);
    }
    let is_nested = rows.iter().any(|row| row.exclusive_ns.is_some_and(|own| own < row.total_ns));
    columns.extend(is_nested.then_some("Exclusive"));
    let row = |row: &DurationRow| {
        let mut figures = vec![
            Cell::Text(row.calls.to_string()),
            time(row.total_ns),
            Cell::Percentage(row.percentage),
            Cell::Text(duration(row.average_ns)),
            time(row.min_ns),
            quantile(row.median_ns, row.exact_quantiles),
            quantile(row.p99_ns, row.exact_quantiles),
            time(row.max_ns),
            Cell::Text(duration(row.stddev_ns)),
        ];
        if copies {
            let size = row.bytes.filter(|&size| size > 0).map(|size| bytes(size as f64));
            let rate = row.bytes_per_second.map(|rate| bytes(rate) + "/s");
            figures.extend([size, rate].map(|text| text.map_or_else(unknown, Cell::Text)));
        }
        figures.extend(row.exclusive_ns.filter(|_| is_nested).map(time));
        Row { figures, name: clipped(&row.name, NAME_WIDTH).into_owned() }
    };
    Table { title, columns, name_column: "Name", rows: rows.iter().map(row).collect() }
}

fn range_table(ranges: &[RangeRow]) -> Table {
    let row = |range: &RangeRow| Row {
        figures: vec![
            Cell::Text(range.kernels.to_string()),
            Cell::Text(range.copies.to_string()),
            time(range.gpu_inclusive_ns),
            time(range.gpu_exclusive_ns),
        ],
        name: clipped(&range.name, NAME_WIDTH).into_owned(),
    };
    Table {
        title: "GPU time of ranges (inclusive: with the ranges inside)".to_owned(),
        columns: vec!["Kernels", "Copies", "Inclusive", "Exclusive"],
        name_column: "Range",
        rows: ranges.iter().map(row).collect(),
    }
}

pub fn gpu_table(gpus: &[GpuRow]) -> Table {
    let row = |gpu: &GpuRow| {
        let [median, p99] = gpu.launch_latency.as_ref().map_or([unknown(), unknown()], |wait| {
            [wait.median_ns, wait.p99_ns].map(|time| quantile(time, wait.exact_quantiles))
        });
        let figures = vec![
            Cell::Text(gpu.kernels.to_string()),
            Cell::Text(gpu.copies.to_string()),
            time(gpu.busy_ns),
            Cell::Percentage(gpu.busy_percentage),
            median,
            p99,
        ];
        let comma = if gpu.model.is_empty() { "" } else { ", " };
        Row {
            figures,
            name: format!(
                "{}{}{comma}{}",
                gpu.name,
                host_gpu_remark(gpu.index, gpu.host_gpu),
                gpu.model
            ),
        }
    };
    Table {
        title: "GPUs (wait: from launch to start)".to_owned(),
        columns: vec!["Kernels", "Copies", "Busy", "Share", "Median wait", "P99 wait"],
        name_column: "GPU",
        rows: gpus.iter().map(row).collect(),
    }
}

fn counter_table(summary: &Summary, rows: &[CounterRow]) -> Table {
    let sampled = rows[0].sampled;
    let row = |row: &CounterRow| {
        let mut numbers =
            [row.count as f64, row.total, row.average, row.min, row.max].map(Some).to_vec();
        numbers.extend(row.rates().into_iter().filter(|_| sampled));
        let figures =
            numbers.into_iter().map(|it| it.map_or_else(unknown, |it| Cell::Text(number(it))));
        Row {
            figures: figures.chain([Cell::Text(row.counter.clone())]).collect(),
            name: if sampled {
                gpu_title(summary, &row.name)
            } else if sharing(summary, row.group.as_deref()).is_some() {
                groups::beside(row.group.as_deref(), &clipped(&row.name, NAME_WIDTH))
            } else {
                clipped(&row.name, NAME_WIDTH).into_owned()
            },
        }
    };
    let (kind, count, name_column, rates): (_, _, _, &[_]) = if sampled {
        ("Sampled counters", "Samples", "GPU", &["Rate/s", "Min/s", "Max/s"])
    } else {
        ("Counters", "Kernels", "Name", &[])
    };
    Table {
        title: title(summary, kind, rows[0].group.as_deref()),
        columns: [&[count, "Total", "Average", "Min", "Max"], rates, &["Counter"]].concat(),
        name_column,
        rows: rows.iter().map(row).collect(),
    }
}

pub fn write_tables(summary: &Summary, out: &mut impl Write) -> io::Result<()> {
    let crowded = communication::crowded(summary);
    let tables = |is_gpu_work| {
        let wanted =
            summary.tables().filter(move |it| (it[0].domain <= Domain::Copy) == is_gpu_work);
        wanted
            .filter(|rows| !crowded.contains(&rows[0].domain))
            .map(|rows| duration_table(summary, rows))
    };
    let is_shared = summary.selection.by.is_some_and(Grouping::shares_tables);
    let counters = summary
        .counters
        .chunk_by(|a, b| a.sampled == b.sampled && (is_shared || a.group == b.group))
        .map(|rows| counter_table(summary, rows));
    let gpus = (!summary.gpus.is_empty()).then(|| gpu_table(&summary.gpus));
    let busy = summary.gpus.iter().map(|gpu| gpu.busy_ns);
    let gpus = if summary.selection.by == Some(Grouping::Gpu) {
        gpus
    } else {
        gpus.map(|it| it.extremes(busy, "worked"))
    };
    let ranges = (!summary.ranges.is_empty()).then(|| range_table(&summary.ranges));
    let mut all = tables(true)
        .chain(ranges)
        .chain(gpus)
        .chain(tables(false))
        .chain(communication::ranks(summary))
        .chain(counters)
        .chain(summary.memory.iter().flat_map(memory::tables));
    all.try_for_each(|table| table.write(out))?;

    let mut remarks = summary.condition.brief_sentences();
    if summary.rows.is_empty() && summary.counters.is_empty() && summary.memory.is_none() {
        remarks.push("nothing of the chosen kinds was recorded in the chosen time".to_owned());
    }
    let latencies = summary.gpus.iter().filter_map(|gpu| gpu.launch_latency.as_ref());
    if !summary
        .rows
        .iter()
        .map(|row| row.exact_quantiles)
        .chain(latencies.map(|it| it.exact_quantiles))
        .all(|exact| exact)
    {
        remarks.push(format!(
            "~ marks a quantile of over {EXACT_LIMIT} values, which is right to within 0.4%"
        ));
    }
    write_lines(out, &remarks)
}
