//! Encodes one Parquet file, batch by batch and in bounded memory.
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

const PAGE_ROWS: usize = 8192;
const GROUP_ROWS: usize = 64 * PAGE_ROWS;
/// The limit of a row group, and of a column's dictionary.
const MAX_BYTES: usize = 4 << 20;

#[derive(Clone, Copy)]
pub enum Kind {
    Integer,
    Float,
    Flag,
    Text,
}

pub const NULL: i64 = i64::MIN;

pub struct Batch {
    /// Row by row. Each is an integer, the bits of a float, 0 or 1, the number of a text, or [`NULL`].
    pub cells: Vec<i64>,
    /// They get the next numbers, from 0 on.
    pub new_texts: Vec<String>,
    /// After this batch, the numbers start again.
    pub forgets_texts: bool,
}

pub struct Encoder {
    file: SerializedFileWriter<File>,
    /// Empty until a row group has its first batch.
    group: Vec<(ColumnWriter<'static>, Pages)>,
    group_rows: usize,
    texts: Vec<ByteArray>,
}

impl Encoder {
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
            group: Vec::new(),
            group_rows: 0,
            texts: Vec::new(),
        })
    }

    pub fn add(&mut self, batch: Batch) -> Result<()> {
        if self.group.is_empty() {
            for column in self.file.schema_descr().columns() {
                let (pages, properties) = (Pages::new(), Arc::clone(self.file.properties()));
                let sink = Box::new(pages.clone());
                self.group.push((get_column_writer(Arc::clone(column), properties, sink), pages));
            }
        }
        self.texts.extend(batch.new_texts.into_iter().map(|text| text.into_bytes().into()));
        let rows = batch.cells.chunks_exact(self.group.len());
        self.group_rows += rows.len();
        for (column, (writer, _)) in self.group.iter_mut().enumerate() {
            write_column(writer, rows.clone().map(|row| row[column]).collect(), &self.texts)?;
        }
        if batch.forgets_texts {
            self.texts.clear();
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

fn write_column(
    writer: &mut ColumnWriter,
    mut cells: Vec<i64>,
    texts: &[ByteArray],
) -> Result<usize> {
    let levels = Vec::from_iter(cells.iter().map(|&cell| i16::from(cell != NULL)));
    cells.retain(|&cell| cell != NULL);
    let (levels, known) = (Some(&levels[..]), cells.iter());
    match writer {
        ColumnWriter::Int64ColumnWriter(it) => it.write_batch(&cells, levels, None),
        ColumnWriter::DoubleColumnWriter(it) => {
            let floats = known.map(|bits| f64::from_bits(bits.cast_unsigned()));
            it.write_batch(&Vec::from_iter(floats), levels, None)
        }
        ColumnWriter::BoolColumnWriter(it) => {
            it.write_batch(&Vec::from_iter(known.map(|&flag| flag == 1)), levels, None)
        }
        ColumnWriter::ByteArrayColumnWriter(it) => {
            let texts = known.map(|&number| texts[number as usize].clone());
            it.write_batch(&Vec::from_iter(texts), levels, None)
        }
        _ => unreachable!("no kind has another type"),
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
