//! Tables of figures with the name last, where its length disturbs nothing.

use std::fmt;
use std::io::{self, Write};

use rocprof_rs::text::printable;

use crate::analysis::diff::compare::Status;

pub struct Table {
    pub title: String,
    /// The headings of the figures.
    pub columns: Vec<&'static str>,
    pub name_column: &'static str,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub figures: Vec<Cell>,
    pub name: String,
}

/// A page draws the first two, where a terminal only prints them.
pub enum Cell {
    Percentage(f64),
    Status(Status),
    Text(String),
}

impl fmt::Display for Cell {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Percentage(share) => write!(out, "{share:.1}%"),
            Self::Status(Status::Regression) => out.write_str("REGRESSION"),
            Self::Status(status) => out.write_str(status.name()),
            Self::Text(text) => out.write_str(text),
        }
    }
}

impl Table {
    pub const MOST_ROWS: usize = 16;

    /// Cuts a table that would not fit a screen down to the rows with the least, the median and the
    /// most of `keys`. `deed` completes "the 3 that ... least".
    pub fn extremes(mut self, keys: impl Iterator<Item = u64>, deed: &str) -> Self {
        const AT_EACH_END: usize = 3;
        let count = self.rows.len();
        if count > Self::MOST_ROWS {
            let mut rows = Vec::from_iter(keys.zip(self.rows));
            rows.sort_by_key(|(key, _)| *key);
            let is_kept = |place: usize| {
                place < AT_EACH_END || place == count / 2 || place >= count - AT_EACH_END
            };
            self.rows = (0..)
                .zip(rows)
                .filter(|(place, _)| is_kept(*place))
                .map(|(_, (_, row))| row)
                .collect();
            self.title += &format!(
                ": of {count}, the {AT_EACH_END} that {deed} least, the median and the {AT_EACH_END} most"
            );
        }
        self
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let shown = |cell: &Cell| printable(cell.to_string().as_bytes());
        let headings = self.columns.iter().map(|&column| column.to_owned()).collect();
        let rows =
            self.rows.iter().map(|row| (row.figures.iter().map(shown).collect(), &*row.name));
        let lines: Vec<(Vec<String>, &str)> =
            [(headings, self.name_column)].into_iter().chain(rows).collect();
        let width = |column: usize| {
            lines.iter().map(|(figures, _)| figures[column].chars().count()).max().unwrap_or(0)
        };
        let widths: Vec<_> = (0..self.columns.len()).map(width).collect();
        writeln!(out, "{}", printable(self.title.as_bytes()))?;
        for (figures, name) in &lines {
            for (figure, width) in figures.iter().zip(&widths) {
                write!(out, "  {figure:>width$}")?;
            }
            writeln!(out, "  {}", printable(name.as_bytes()))?;
        }
        writeln!(out)
    }
}

/// Lines of text that may hold a program's names.
pub fn write_lines(out: &mut impl Write, lines: &[String]) -> io::Result<()> {
    lines.iter().try_for_each(|line| writeln!(out, "{}", printable(line.as_bytes())))
}
