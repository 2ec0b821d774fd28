//! Collects the rows of one table in batches, which a thread of its own encodes.

use std::fs::File;
use std::mem;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, Scope, ScopedJoinHandle};

use parquet::errors::Result;
use rustc_hash::FxHashMap;

use super::encoder::{Batch, Encoder, Kind, NULL};
use crate::util::format::text;

const BATCH_ROWS: usize = 2048;
/// Of the texts that are remembered.
const MAX_BYTES: usize = 2 << 20;
/// What a remembered text takes besides its bytes.
const TEXT_SIZE: usize = 128;

/// A row is one value for each column, in their order, and then [`Self::end_row`].
pub struct Table<'s> {
    batches: SyncSender<Batch>,
    /// It ends early only with an error, and is then taken.
    thread: Option<ScopedJoinHandle<'s, Result<Encoder>>>,
    cells: Vec<i64>,
    batch_cells: usize,
    texts: FxHashMap<Box<[u8]>, u32>,
    new_texts: Vec<String>,
    texts_size: usize,
}

impl<'s> Table<'s> {
    pub fn new(scope: &'s Scope<'s, '_>, file: File, columns: &[(&str, Kind)]) -> Result<Self> {
        let mut encoder = Encoder::new(file, columns)?;
        let (batches, received) = sync_channel(4);
        let thread = thread::Builder::new().spawn_scoped(scope, move || {
            received.into_iter().try_for_each(|batch| encoder.add(batch)).map(|()| encoder)
        })?;
        Ok(Self {
            batches,
            thread: Some(thread),
            cells: Vec::new(),
            batch_cells: BATCH_ROWS * columns.len(),
            texts: FxHashMap::default(),
            new_texts: Vec::new(),
            texts_size: 0,
        })
    }

    /// Signed, since unsigned differences wrap in pandas. What is too large becomes the largest.
    #[inline]
    pub fn integer(&mut self, value: Option<impl TryInto<i64>>) {
        self.cells.push(value.map_or(NULL, |value| value.try_into().unwrap_or(i64::MAX)));
    }

    pub fn float(&mut self, value: Option<f64>) {
        // The sum turns -0, whose bits are those of a null, into 0.
        let bits = |value: f64| (value + 0.0).to_bits().cast_signed();
        self.integer(value.filter(|value| !value.is_nan()).map(bits));
    }

    #[inline]
    pub fn flag(&mut self, value: Option<bool>) {
        self.integer(value);
    }

    #[inline]
    pub fn text(&mut self, value: Option<impl AsRef<[u8]>>) {
        let number = value.map(|bytes| self.number_of(bytes.as_ref()));
        self.integer(number);
    }

    fn number_of(&mut self, bytes: &[u8]) -> u32 {
        if let Some(&known) = self.texts.get(bytes) {
            return known;
        }
        let (number, new) = (self.texts.len() as u32, text(bytes).into_owned());
        self.texts_size += bytes.len() + new.len() + TEXT_SIZE;
        self.texts.insert(bytes.into(), number);
        self.new_texts.push(new);
        number
    }

    #[inline]
    pub fn end_row(&mut self) -> Result<()> {
        if self.cells.len() < self.batch_cells && self.texts_size < MAX_BYTES {
            return Ok(());
        }
        self.send()
    }

    fn send(&mut self) -> Result<()> {
        let batch = Batch {
            cells: mem::replace(&mut self.cells, Vec::with_capacity(self.batch_cells)),
            new_texts: mem::take(&mut self.new_texts),
            forgets_texts: self.texts_size >= MAX_BYTES,
        };
        if batch.forgets_texts {
            (self.texts, self.texts_size) = Default::default();
        }
        self.batches.send(batch).or_else(|_| result_of(self.thread.take()).map(drop))
    }

    pub fn finish(mut self, metadata: &[(&str, String)]) -> Result<()> {
        if !self.cells.is_empty() {
            self.send()?;
        }
        drop(self.batches);
        result_of(self.thread)?.finish(metadata)
    }
}

fn result_of(thread: Option<ScopedJoinHandle<Result<Encoder>>>) -> Result<Encoder> {
    let thread = thread.expect("a table is not used after an error");
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
