//! Tables of figures with the name last, where its length disturbs nothing.

use std::io::{self, Write};

use rocprof_rs::text::printable;

pub struct Table {
    pub title: String,
    pub header: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let header = self.header.iter().map(|&cell| cell.to_owned()).collect();
        let lines = || [&header].into_iter().chain(&self.rows);
        let width =
            |column: usize| lines().map(|line| line[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<_> = (0..self.header.len() - 1).map(width).collect();
        writeln!(out, "{}", printable(self.title.as_bytes()))?;
        for line in lines() {
            for (cell, width) in line.iter().zip(&widths) {
                write!(out, "  {:>width$}", printable(cell.as_bytes()))?;
            }
            writeln!(out, "  {}", printable(line[widths.len()].as_bytes()))?;
        }
        writeln!(out)
    }
}

/// Lines of text that may hold a program's names.
pub fn write_lines(out: &mut impl Write, lines: &[String]) -> io::Result<()> {
    lines.iter().try_for_each(|line| writeln!(out, "{}", printable(line.as_bytes())))
}
