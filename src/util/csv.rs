//! CSV in which a cell's type decides on its quotes, as in the files of ROCm's own tools.
//!
//! A `csv::Writer` has one rule for all cells, and goes by their content: it would leave a kernel
//! named `42` bare, or quote an empty number. So it is told never to quote, and [`Text`] does.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};

use super::format::text;

pub struct Csv<'a> {
    writer: csv::Writer<&'a mut dyn Write>,
    cell: Vec<u8>,
}

/// Writes the rows that `fill` adds.
pub fn write(out: &mut dyn Write, fill: impl FnOnce(&mut Csv) -> io::Result<()>) -> io::Result<()> {
    let writer = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::Never)
        .flexible(true)
        .from_writer(out);
    let mut csv = Csv { writer, cell: Vec::new() };
    fill(&mut csv)?;
    csv.writer.flush()
}

impl Csv<'_> {
    /// Adds cells to the current row.
    pub fn cells(&mut self, cells: &[&dyn Cell]) -> io::Result<()> {
        self.each(cells.iter().copied())
    }

    /// The same for any number of cells of one type.
    pub fn each(&mut self, cells: impl IntoIterator<Item = impl Cell>) -> io::Result<()> {
        cells.into_iter().try_for_each(|cell| {
            self.cell.clear();
            cell.encode(&mut self.cell)?;
            self.writer.write_field(&self.cell).map_err(cause)
        })
    }

    pub fn end_row(&mut self) -> io::Result<()> {
        self.writer.write_record(None::<&[u8]>).map_err(cause)
    }

    /// Adds cells and ends the row.
    pub fn row(&mut self, cells: &[&dyn Cell]) -> io::Result<()> {
        self.cells(cells)?;
        self.end_row()
    }

    /// A row of the names in `columns`, which has blanks between them, in quotes.
    pub fn header(&mut self, columns: &str) -> io::Result<()> {
        self.each(columns.split_whitespace().map(Text))?;
        self.end_row()
    }
}

/// The crate's own conversion would hide that the cause is a closed pipe.
fn cause(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

pub trait Cell {
    fn encode(&self, out: &mut Vec<u8>) -> io::Result<()>;
}

/// In quotes. An apostrophe goes before what a spreadsheet would take for a formula.
pub struct Text<T>(pub T);

impl<T: AsRef<[u8]>> Cell for Text<T> {
    fn encode(&self, out: &mut Vec<u8>) -> io::Result<()> {
        let text = text(self.0.as_ref());
        let is_formula =
            text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
        out.extend(if is_formula { "\"'" } else { "\"" }.bytes());
        let (text, start) = (without_controls(&text), out.len());
        out.resize(start + 2 * text.len(), 0);
        let (_, _, written) = csv_core::quote(text.as_bytes(), &mut out[start..], b'"', b'"', true);
        out.truncate(start + written);
        out.write_all(b"\"")
    }
}

/// Keeps line ends and tabs, which are safe in quotes, and escapes what a terminal would obey.
fn without_controls(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| c.is_control() && !matches!(c, '\n' | '\r' | '\t');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let shown = |c: char| if is_unsafe(c) { c.escape_default().to_string() } else { c.into() };
    text.chars().map(shown).collect()
}

/// Without quotes, for what cannot hold a comma.
pub struct Bare<T>(pub T);

impl<T: Display> Cell for Bare<T> {
    fn encode(&self, out: &mut Vec<u8>) -> io::Result<()> {
        write!(out, "{}", self.0)
    }
}

/// A number with this many decimals.
pub struct Fixed(pub f64, pub usize);

impl Cell for Fixed {
    fn encode(&self, out: &mut Vec<u8>) -> io::Result<()> {
        write!(out, "{:.*}", self.1, self.0)
    }
}

macro_rules! bare_cells {
    ($($number:ty),*) => {$(
        impl Cell for $number {
            fn encode(&self, out: &mut Vec<u8>) -> io::Result<()> {
                Bare(self).encode(out)
            }
        }
    )*};
}

bare_cells!(u32, u64, u128, usize, f64);

impl Cell for bool {
    fn encode(&self, out: &mut Vec<u8>) -> io::Result<()> {
        u32::from(*self).encode(out)
    }
}

/// `None` is an empty cell.
impl<T: Cell> Cell for Option<T> {
    fn encode(&self, out: &mut Vec<u8>) -> io::Result<()> {
        self.as_ref().map_or(Ok(()), |cell| cell.encode(out))
    }
}

impl<T: Cell + ?Sized> Cell for &T {
    fn encode(&self, out: &mut Vec<u8>) -> io::Result<()> {
        (**self).encode(out)
    }
}

#[test]
fn text_is_quoted_whatever_it_looks_like_and_numbers_never() {
    let mut out = Vec::new();
    write(&mut out, |csv| {
        csv.row(&[&Text("42"), &42_u32, &Text(""), &None::<u64>, &Fixed(0.5, 3), &true])?;
        csv.row(&[&Text("\"\""), &Text(" -1"), &Text(b"a,\n\x1b\xff")])
    })
    .unwrap();
    let expected = "\"42\",42,\"\",,0.500,1\n\"\"\"\"\"\",\"' -1\",\"a,\n\\u{1b}\\xff\"\n";
    assert_eq!(str::from_utf8(&out), Ok(expected));
}
