//! A comparison as tables, Markdown and JUnit XML.

use std::io::{self, Write};

use crate::analysis::diff::compare::{Change, Comparison, Status};
use crate::analysis::diff::rules::Metric;
use crate::render::table::{Table, write_lines};
use crate::util::format::{bytes, clipped, counted, duration, markdown_code, markup, number};

const NAME_WIDTH: usize = 160;
/// How many unchanged rows a table lists.
const MAX_SAME: usize = 10;
/// With names of `NAME_WIDTH`, this keeps a comment under GitHub's 65,536 characters.
const MAX_MARKDOWN_ROWS: usize = 50;

impl Status {
    pub fn word(self) -> &'static str {
        ["REGRESSION", "worse", "better", "new", "vanished", "same"][self as usize]
    }
}

impl Change {
    /// Status, base, new, change, allowed, name.
    fn cells(&self) -> Vec<String> {
        let show = match self.metric {
            Metric::Bytes => bytes,
            metric if metric.is_time() => duration,
            _ => number,
        };
        let value = |value: Option<f64>| value.map_or("-".to_owned(), show);
        let change = match self.change_percent {
            Some(percent) if percent.abs() < 0.05 && self.status == Status::Same => {
                "0.0%".to_owned()
            }
            // One more byte in a gigabyte fails a threshold of 0, and must not look like no change.
            Some(percent) if percent.abs() < 0.05 => format!("{percent:+.0e}%"),
            Some(percent) => format!("{percent:+.1}%"),
            None => "-".to_owned(),
        };
        let allowed = match self.status {
            Status::New | Status::Vanished => "-".to_owned(),
            _ if self.noise_percent > self.threshold_percent => {
                format!("{:.1}% (noise)", self.noise_percent)
            }
            _ => format!("{}%", self.threshold_percent),
        };
        let name = clipped(&self.name, NAME_WIDTH).into_owned();
        vec![
            self.status.word().to_owned(),
            value(self.base),
            value(self.new),
            change,
            allowed,
            name,
        ]
    }
}

impl Comparison {
    pub fn verdict(&self) -> String {
        if self.regressions == 0 {
            "No regression".to_owned()
        } else {
            counted(self.regressions as u64, "regression")
        }
    }

    /// At most `limit` rows each. A title says how many rows are left out.
    pub fn tables(&self, limit: usize) -> Vec<Table> {
        let family = |change: &Change| change.metric.max(Metric::Bytes);
        let table = |changes: &[Change]| {
            let mut title = match changes[0].metric {
                Metric::Kernel => "Kernels, average time",
                Metric::Call => "Host calls, average time",
                _ => "Totals",
            }
            .to_owned();
            if !changes.iter().any(|change| change.gated) {
                title += " (not gated)";
            }
            let changed = changes.iter().filter(|change| change.status != Status::Same).count();
            let listed = changes.len().min(changed + MAX_SAME).min(limit);
            if listed < changes.len() {
                title += &format!(": {listed} of {}, {changed} changed", changes.len());
            }
            let header = vec!["Status", "Base", "New", "Change", "Allowed", "Name"];
            Table { title, header, rows: changes[..listed].iter().map(Change::cells).collect() }
        };
        self.changes.chunk_by(|a, b| family(a) == family(b)).map(table).collect()
    }
}

pub fn write_tables(comparison: &Comparison, out: &mut impl Write) -> io::Result<()> {
    comparison.tables(usize::MAX).iter().try_for_each(|table| table.write(out))?;
    write_lines(out, &comparison.warnings)?;
    writeln!(out, "{}.", comparison.verdict())
}

pub fn write_markdown(comparison: &Comparison, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "### rocprof-rs: {}\n", comparison.verdict().to_lowercase())?;
    for warning in comparison.warnings.iter().take(MAX_MARKDOWN_ROWS) {
        writeln!(out, "- {}", markdown_code(&clipped(warning, 2 * NAME_WIDTH)))?;
    }
    for table in comparison.tables(MAX_MARKDOWN_ROWS) {
        writeln!(
            out,
            "\n**{}**\n\n| Name | Base | New | Change | Allowed | Status |\n|---|--:|--:|--:|--:|---|",
            table.title
        )?;
        for row in &table.rows {
            let status =
                if row[0] == Status::Regression.word() { "**regression**" } else { &row[0] };
            writeln!(out, "| {} | {} | {status} |", markdown_code(&row[5]), row[1..5].join(" | "))?;
        }
    }
    Ok(())
}

/// One test case for each gated row.
pub fn write_junit(comparison: &Comparison, out: &mut impl Write) -> io::Result<()> {
    let gated: Vec<_> = comparison.changes.iter().filter(|change| change.gated).collect();
    let counts = format!(
        r#"name="rocprof-rs diff" tests="{}" failures="{}""#,
        gated.len(),
        comparison.regressions
    );
    writeln!(
        out,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  <testsuite {counts}>"
    )?;
    for change in gated {
        let cells = change.cells();
        let detail = format!(
            "{}: {} before, {} now, change {}, allowed {}",
            cells[0], cells[1], cells[2], cells[3], cells[4]
        );
        write!(
            out,
            r#"    <testcase classname="{}" name="{}">"#,
            change.metric.name(),
            markup(&change.name)
        )?;
        match change.status {
            Status::Regression => writeln!(out, r#"<failure message="{detail}"/></testcase>"#)?,
            _ => writeln!(out, "<system-out>{detail}</system-out></testcase>")?,
        }
    }
    let warnings: Vec<_> = comparison.warnings.iter().map(|warning| markup(warning)).collect();
    writeln!(
        out,
        "    <system-err>{}</system-err>\n  </testsuite>\n</testsuites>",
        warnings.join("\n")
    )
}
