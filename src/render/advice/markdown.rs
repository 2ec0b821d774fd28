//! The result of `analyze` for a comment on a pull request.

use std::io::{self, Write};

use super::{all_clear, place, processes, stake, time, time_table, unchecked};
use crate::analysis::advice::Advice;
use crate::util::format::markdown_code;

pub fn write(advice: &Advice, out: &mut impl Write) -> io::Result<()> {
    let table = time_table(advice);
    if !table.rows.is_empty() {
        writeln!(out, "### {}\n", table.title)?;
        writeln!(out, "| {} | {} |", table.name_column, table.columns.join(" | "))?;
        writeln!(out, "|---|{}", "---:|".repeat(table.columns.len()))?;
        for row in &table.rows {
            let figures = Vec::from_iter(row.figures.iter().map(ToString::to_string));
            writeln!(out, "| {} | {} |", markdown_code(&row.name), figures.join(" | "))?;
        }
        writeln!(out)?;
    }
    for (number, finding) in (1..).zip(&advice.findings) {
        writeln!(out, "### {number}. `{}`: {}\n", finding.rule, stake(advice, finding))?;
        writeln!(out, "{}\n", finding.seen)?;
        for each in &finding.places {
            writeln!(out, "- {}; look at {}", place(each, markdown_code), time(each))?;
        }
        writeln!(out, "\nIn {}.\n", markdown_code(&processes(finding)))?;
        writeln!(out, "**Change:** {}\n", finding.advice)?;
    }
    if advice.findings.is_empty() {
        writeln!(out, "{}\n", all_clear(advice))?;
    }
    let notes = [unchecked(advice), advice.condition.sentences()].concat();
    notes.iter().try_for_each(|note| writeln!(out, "> {}\n", markdown_code(note)))
}
