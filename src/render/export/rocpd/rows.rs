//! Rows on their way into a table.

use std::ops::Range;

use rusqlite::{Connection, Result, Statement};

/// One statement for so many rows takes half the time of one for each.
const BATCH: usize = 64;

/// A value of a row.
#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Null,
    /// One above 2^63 is stored as the negative number with the same bits.
    Number(u64),
    Real(f64),
    Text(&'a str),
}

macro_rules! cells {
    ($($type:ty => |$value:ident| $cell:expr,)*) => {$(
        impl<'a> From<$type> for Cell<'a> {
            fn from($value: $type) -> Self {
                $cell
            }
        }
    )*};
}

cells! {
    u64 => |number| Self::Number(number),
    u32 => |number| Self::Number(number.into()),
    Option<u64> => |number| number.map_or(Self::Null, Self::Number),
    f64 => |number| Self::Real(number),
    &'a str => |text| Self::Text(text),
}

/// The cells of a row, without its id and the columns that are always the same.
macro_rules! row {
    ($($cell:expr),* $(,)?) => { &[$($crate::render::export::rocpd::rows::Cell::from($cell)),*] };
}
pub(super) use row;

/// A [`Cell`] whose text is in [`Inserter::texts`].
enum Kept {
    Null,
    Number(i64),
    Real(f64),
    Text(Range<usize>),
}

/// Collects the rows of one table.
pub struct Inserter<'c> {
    one: Statement<'c>,
    batch: Statement<'c>,
    cells: Vec<Kept>,
    texts: String,
    /// How many rows it has been given.
    pub count: u64,
}

impl<'c> Inserter<'c> {
    pub fn new(connection: &'c Connection, table: &str, columns: &[&str]) -> Result<Self> {
        let (names, marks) = (columns.join("\", \""), vec!["?"; columns.len()].join(", "));
        let prepare = |rows| {
            let values = vec![format!("({marks})"); rows].join(", ");
            connection
                .prepare(&format!("INSERT OR FAIL INTO {table} (\"{names}\") VALUES {values}"))
        };
        let (cells, texts, count) = Default::default();
        Ok(Self { one: prepare(1)?, batch: prepare(BATCH)?, cells, texts, count })
    }

    pub fn push(&mut self, id: Cell, rest: &[Cell]) -> Result<()> {
        assert_eq!(1 + rest.len(), self.one.parameter_count(), "a row has a cell for each column");
        self.cells.extend([&id].into_iter().chain(rest).map(|cell| match *cell {
            Cell::Null => Kept::Null,
            Cell::Number(number) => Kept::Number(number.cast_signed()),
            Cell::Real(number) => Kept::Real(number),
            Cell::Text(text) => {
                self.texts.push_str(text);
                Kept::Text(self.texts.len() - text.len()..self.texts.len())
            }
        }));
        self.count += 1;
        if self.cells.len() == self.batch.parameter_count() { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        let is_full = self.cells.len() == self.batch.parameter_count();
        let statement = if is_full { &mut self.batch } else { &mut self.one };
        for cells in self.cells.chunks(statement.parameter_count()) {
            for (place, cell) in (1..).zip(cells) {
                match cell {
                    Kept::Null => statement.raw_bind_parameter(place, None::<i64>)?,
                    Kept::Number(number) => statement.raw_bind_parameter(place, number)?,
                    Kept::Real(number) => statement.raw_bind_parameter(place, number)?,
                    Kept::Text(text) => {
                        statement.raw_bind_parameter(place, &self.texts[text.clone()])?
                    }
                }
            }
            statement.raw_execute()?;
        }
        self.cells.clear();
        self.texts.clear();
        Ok(())
    }
}
