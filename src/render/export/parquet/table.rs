//! Encodes one Parquet file, row by row and in bounded memory.
//!
//! A row group has its columns one after the other, so it must be held until it is whole. It is held
//! encoded, which lets it be long: the footer keeps something of every group until the end.

use std::fs::File;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use parquet::basic::{Compression, Encoding, LogicalType, Repetition, Type as Physical};
use parquet::column::page::{CompressedPage, PageWriteSpec, PageWriter};
use parquet::column::writer::{ColumnWriter, get_column_writer};
use parquet::data_type::ByteArray;
use parquet::errors::Result;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::Type;
use rustc_hash::FxHashMap;

use crate::util::format::text;

const BATCH_ROWS: usize = 1024;
const PAGE_ROWS: usize = 8 * BATCH_ROWS;
const GROUP_ROWS: usize = 64 * PAGE_ROWS;
/// The limit of a row group, of a column's dictionary, and of the texts that are remembered.
const MAX_BYTES: usize = 4 << 20;
/// What a remembered text takes besides its bytes.
const TEXT_SIZE: usize = 128;

#[derive(Clone, Copy)]
pub enum Kind {
    Integer,
    Float,
    Flag,
    Text,
}

/// A row is one value for each column, in their order, and then [`Self::end_row`].
pub struct Table {
    file: SerializedFileWriter<File>,
    batch: Vec<Values>,
    next_column: usize,
    /// Empty until a row group has its first batch.
    group: Vec<(ColumnWriter<'static>, Pages)>,
    group_rows: usize,
    texts: FxHashMap<Box<[u8]>, ByteArray>,
    texts_size: usize,
}

/// Those of one column that are not encoded yet. Only the list of its kind is used.
#[derive(Clone, Default)]
struct Values {
    /// 1 for each value, and 0 for each null.
    levels: Vec<i16>,
    integers: Vec<i64>,
    floats: Vec<f64>,
    flags: Vec<bool>,
    texts: Vec<ByteArray>,
}

impl Table {
    pub fn new(file: File, columns: &[(&str, Kind)]) -> Result<Self> {
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_enabled(false)
            .set_dictionary_page_size_limit(MAX_BYTES)
            .set_data_page_row_count_limit(PAGE_ROWS)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        let mut fields = Vec::new();
        for &(name, kind) in columns {
            let of = |physical| Type::primitive_type_builder(name, physical);
            let field = match kind {
                Kind::Integer => {
                    properties =
                        properties.set_column_encoding(name.into(), Encoding::DELTA_BINARY_PACKED);
                    of(Physical::INT64)
                }
                Kind::Float => of(Physical::DOUBLE),
                Kind::Flag => of(Physical::BOOLEAN),
                Kind::Text => {
                    properties = properties
                        .set_column_dictionary_enabled(name.into(), true)
                        .set_column_statistics_enabled(name.into(), EnabledStatistics::None);
                    of(Physical::BYTE_ARRAY).with_logical_type(Some(LogicalType::String))
                }
            };
            fields.push(field.with_repetition(Repetition::OPTIONAL).build()?.into());
        }
        let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
        Ok(Self {
            file: SerializedFileWriter::new(file, schema.into(), properties.build().into())?,
            batch: vec![Values::default(); columns.len()],
            next_column: 0,
            group: Vec::new(),
            group_rows: 0,
            texts: FxHashMap::default(),
            texts_size: 0,
        })
    }

    #[inline]
    fn next(&mut self, is_known: bool) -> &mut Values {
        let values = &mut self.batch[self.next_column];
        self.next_column += 1;
        values.levels.push(is_known.into());
        values
    }

    /// Signed, since unsigned differences wrap in pandas. What is too large becomes the largest.
    #[inline]
    pub fn integer(&mut self, value: Option<impl TryInto<i64>>) {
        let value = value.map(|value| value.try_into().unwrap_or(i64::MAX));
        self.next(value.is_some()).integers.extend(value);
    }

    pub fn float(&mut self, value: Option<f64>) {
        let value = value.filter(|value| !value.is_nan());
        self.next(value.is_some()).floats.extend(value);
    }

    pub fn flag(&mut self, value: Option<bool>) {
        self.next(value.is_some()).flags.extend(value);
    }

    #[inline]
    pub fn text(&mut self, value: Option<impl AsRef<[u8]>>) {
        let value = value.map(|bytes| self.shared(bytes.as_ref()));
        self.next(value.is_some()).texts.extend(value);
    }

    fn shared(&mut self, bytes: &[u8]) -> ByteArray {
        if let Some(known) = self.texts.get(bytes) {
            return known.clone();
        }
        let new = ByteArray::from(text(bytes).into_owned().into_bytes());
        self.texts_size += bytes.len() + new.len() + TEXT_SIZE;
        self.texts.insert(bytes.into(), new.clone());
        new
    }

    #[inline]
    pub fn end_row(&mut self) -> Result<()> {
        self.next_column = 0;
        if self.batch[0].levels.len() < BATCH_ROWS && self.texts_size < MAX_BYTES {
            return Ok(());
        }
        self.encode_batch()
    }

    fn encode_batch(&mut self) -> Result<()> {
        if self.group.is_empty() {
            for column in self.file.schema_descr().columns() {
                let (pages, properties) = (Pages::new(), Arc::clone(self.file.properties()));
                let sink = Box::new(pages.clone());
                self.group.push((get_column_writer(Arc::clone(column), properties, sink), pages));
            }
        }
        self.group_rows += self.batch[0].levels.len();
        for (values, (writer, _)) in self.batch.iter_mut().zip(&mut self.group) {
            values.move_to(writer)?;
        }
        if self.texts_size >= MAX_BYTES {
            (self.texts, self.texts_size) = Default::default();
        }
        let size: usize = self.group.iter().map(|(_, pages)| pages.size()).sum();
        if self.group_rows < GROUP_ROWS && size < MAX_BYTES { Ok(()) } else { self.end_group() }
    }

    fn end_group(&mut self) -> Result<()> {
        let mut group = self.file.next_row_group()?;
        for (writer, pages) in self.group.drain(..) {
            let closed = writer.close()?;
            group.append_column(&pages.take()?, closed)?;
        }
        self.group_rows = 0;
        group.close().map(drop)
    }

    /// Returns when all of the file is on the disk, since a network's errors show no sooner.
    pub fn finish(mut self, metadata: &[(&str, String)]) -> Result<()> {
        if !self.batch[0].levels.is_empty() {
            self.encode_batch()?;
        }
        if !self.group.is_empty() {
            self.end_group()?;
        }
        for (key, value) in metadata {
            self.file.append_key_value_metadata(KeyValue::new((*key).to_owned(), value.clone()));
        }
        self.file.finish()?;
        Ok(self.file.inner().sync_all()?)
    }
}

impl Values {
    fn move_to(&mut self, writer: &mut ColumnWriter) -> Result<()> {
        let levels = Some(&self.levels[..]);
        match writer {
            ColumnWriter::Int64ColumnWriter(it) => it.write_batch(&self.integers, levels, None),
            ColumnWriter::DoubleColumnWriter(it) => it.write_batch(&self.floats, levels, None),
            ColumnWriter::BoolColumnWriter(it) => it.write_batch(&self.flags, levels, None),
            ColumnWriter::ByteArrayColumnWriter(it) => it.write_batch(&self.texts, levels, None),
            _ => unreachable!("no kind has another type"),
        }?;
        self.levels.clear();
        self.integers.clear();
        self.floats.clear();
        self.flags.clear();
        self.texts.clear();
        Ok(())
    }
}

/// The encoded pages of one column. Its writer owns a clone, and does not give that back.
#[derive(Clone)]
struct Pages(Arc<Mutex<TrackedWrite<Vec<u8>>>>);

impl Pages {
    fn new() -> Self {
        Self(Arc::new(Mutex::new(TrackedWrite::new(Vec::new()))))
    }

    fn size(&self) -> usize {
        self.0.lock().unwrap().bytes_written()
    }

    fn take(self) -> Result<Bytes> {
        let pages = Arc::into_inner(self.0).expect("the column's writer is closed");
        Ok(pages.into_inner().unwrap().into_inner()?.into())
    }
}

impl PageWriter for Pages {
    fn write_page(&mut self, page: CompressedPage) -> Result<PageWriteSpec> {
        SerializedPageWriter::new(&mut self.0.lock().unwrap()).write_page(page)
    }

    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}
