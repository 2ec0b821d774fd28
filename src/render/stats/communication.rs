//! The tables of MPI and RCCL.

use super::{time, unknown};
use crate::analysis::stats::summary::{DurationRow, RankRow, Summary};
use crate::render::table::{Cell, Row, Table};
use crate::trace::Domain;
use crate::util::format::{bytes, duration, percentage, rate};

/// The APIs that have too many ranks for a table each, so that `--by rank` shows only how they differ.
pub fn crowded(summary: &Summary) -> Vec<Domain> {
    let by_api = summary.ranks.chunk_by(|a, b| a.domain == b.domain);
    by_api.filter(|ranks| ranks.len() > Table::MOST_ROWS).map(|ranks| ranks[0].domain).collect()
}

/// For the rows of one table; there must be at least one.
pub fn functions(title: String, rows: &[DurationRow]) -> Table {
    let has_kernels = rows.iter().any(|row| row.traffic.kernels.is_some());
    let mut columns = vec!["Calls", "Total", "Share", "Average", "Max", "Bytes"];
    columns.extend(["Kernels", "On GPU"].into_iter().filter(|_| has_kernels));
    columns.extend(["Algorithm", "Bus", "Wait"]);
    let row = |row: &DurationRow| {
        let or_unknown = |text: Option<String>| text.map_or_else(unknown, Cell::Text);
        let traffic = &row.traffic;
        let mut figures = vec![
            Cell::Text(row.calls.to_string()),
            time(row.total_ns),
            Cell::Percentage(row.percentage),
            Cell::Text(duration(row.average_ns)),
            time(row.max_ns),
            or_unknown(row.bytes.filter(|&size| size > 0).map(|size| bytes(size as f64))),
        ];
        if has_kernels {
            figures.push(or_unknown(traffic.kernels.map(|count| count.to_string())));
            figures.push(traffic.kernel_ns.map_or_else(unknown, time));
        }
        let rates = [traffic.algorithm_bytes_per_second, traffic.bus_bytes_per_second];
        figures.extend(rates.map(|per_second| or_unknown(per_second.map(rate))));
        figures.push(traffic.wait_ns.map_or_else(unknown, time));
        Row { figures, name: row.name.clone() }
    };
    Table { title, columns, name_column: "Name", rows: rows.iter().map(row).collect() }
}

/// One for each API.
pub fn ranks(summary: &Summary) -> impl Iterator<Item = Table> {
    summary.ranks.chunk_by(|a, b| a.domain == b.domain).map(|ranks| {
        let row = |rank: &RankRow| Row {
            figures: vec![
                Cell::Text(rank.collectives.to_string()),
                Cell::Text(bytes(rank.bytes as f64)),
                time(rank.time_ns),
                time(rank.wait_ns),
                Cell::Percentage(percentage(rank.wait_ns, rank.time_ns)),
                Cell::Text(rank.times_slowest.to_string()),
            ],
            name: rank.name.clone(),
        };
        let api = super::domain_title(summary, ranks[0].domain);
        let table = Table {
            title: format!(
                "{api} by rank (the rank that waits least is the one that the others wait for)"
            ),
            columns: vec!["Collectives", "Bytes", "Time", "Wait", "Share", "Slowest in"],
            name_column: "Rank",
            rows: ranks.iter().map(row).collect(),
        };
        table.extremes(ranks.iter().map(|rank| rank.wait_ns), "waited")
    })
}
