//! The tables of a rocpd database, and how rows get into them.

use std::fmt::Write;

use rusqlite::types::Assign;
use rusqlite::{Connection, Result, Statement};
use uuid::Uuid;

/// AMD's readers unite files by the position of a column, so the order matters. Every table begins
/// with `id`. A column with a `|` before it is the same in all rows: its default, or else NULL.
macro_rules! tables {
    ($($table:ident $name:literal $columns:literal;)*) => {
        #[derive(Clone, Copy)]
        pub enum Table { $($table,)* }
        const TABLES: &[(&str, &str)] = &[$(($name, $columns),)*];
    };
}

tables! {
    Metadata "metadata" "tag:text value:text";
    String "string" "|guid string:unique";
    Node "info_node" "|guid hash machine_id:text system_name:text hostname:text |release:text \
        |version:text hardware_name:text |domain_name:text";
    Process "info_process" "|guid nid ppid pid init fini start end command:text |environment:json \
        extdata:json";
    Thread "info_thread" "|guid nid ppid pid tid name:text |start |end |extdata:json";
    Agent "info_agent" "|guid nid pid type:text absolute_index logical_index type_index uuid \
        name:text model_name:text vendor_name:text product_name:text user_name:text extdata:json";
    Queue "info_queue" "|guid nid pid name:text |extdata:json";
    Stream "info_stream" "|guid nid pid name:text |extdata:json";
    Counter "info_pmc" "|guid nid pid agent_id target_arch:text |event_code |instance_id name:text \
        symbol:text |description:blank |long_description:blank component:text |units:blank \
        value_type:text |block:blank |expression:blank |is_constant:zero |is_derived:zero \
        |extdata:json";
    CodeObject "info_code_object" "|guid nid pid agent_id uri:text load_base load_size \
        |load_delta:zero storage_type:text |extdata:json";
    Symbol "info_kernel_symbol" "|guid nid pid code_object_id kernel_name:text display_name:text \
        kernel_object kernarg_segment_size |kernarg_segment_alignment:zero group_segment_size \
        private_segment_size sgpr_count arch_vgpr_count accum_vgpr_count extdata:json";
    Track "track" "|guid nid pid tid name_id |extdata:json";
    Event "event" "|guid category_id stack_id parent_stack_id |correlation_id:zero |call_stack:json \
        |line_info:json extdata:json";
    Argument "arg" "|guid event_id position type:text name:text value:text |extdata:json";
    Value "pmc_event" "|guid event_id pmc_id value:real |extdata:json";
    Region "region" "|guid nid pid tid start end name_id event_id |extdata:json";
    Sample "sample" "|guid track_id timestamp event_id |extdata:json";
    Kernel "kernel_dispatch" "|guid nid pid tid agent_id kernel_id dispatch_id queue_id stream_id \
        start end private_segment_size group_segment_size workgroup_size_x workgroup_size_y \
        workgroup_size_z grid_size_x grid_size_y grid_size_z region_name_id event_id |extdata:json";
    Copy "memory_copy" "|guid nid pid tid start end name_id dst_agent_id |dst_address:zero \
        src_agent_id |src_address:zero size queue_id stream_id region_name_id event_id |extdata:json";
    Allocation "memory_allocate" "|guid nid pid tid agent_id type:text level:text start end address \
        size |queue_id:zero |stream_id:zero event_id |extdata:json";
}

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
    ($($cell:expr),* $(,)?) => { &[$($crate::render::export::rocpd::tables::Cell::from($cell)),*] };
}
pub(super) use row;

pub struct Tables<'c> {
    connection: &'c Connection,
    inserts: Vec<Statement<'c>>,
    find_string: Statement<'c>,
}

impl<'c> Tables<'c> {
    /// The name of each table ends in this, so that AMD's tools can merge databases.
    pub fn suffix(guid: Uuid) -> String {
        format!("_{guid}").replace('-', "_")
    }

    pub fn create(connection: &'c Connection, guid: Uuid) -> Result<Self> {
        let (suffix, mut inserts) = (Self::suffix(guid), Vec::new());
        for (name, columns) in TABLES {
            let (mut definitions, mut given) = ("id INTEGER PRIMARY KEY".to_owned(), vec!["id"]);
            for column in columns.split_whitespace() {
                let (column, kind) = column.split_once(':').unwrap_or((column, ""));
                let bare = column.trim_start_matches('|');
                let _ = write!(definitions, ", \"{bare}\" {}", declaration(bare, kind, guid));
                given.extend((bare == column).then_some(bare));
            }
            connection.execute_batch(&format!(
                "CREATE TABLE `rocpd_{name}{suffix}` ({definitions});
                 CREATE VIEW `rocpd_{name}` AS SELECT * FROM `rocpd_{name}{suffix}`"
            ))?;
            let (names, marks) = (given.join("\", \""), vec!["?"; given.len()].join(", "));
            let insert = format!("INSERT INTO rocpd_{name}{suffix} (\"{names}\") VALUES ({marks})");
            inserts.push(connection.prepare(&insert)?);
        }
        connection.execute_batch(include_str!("views.sql"))?;
        let find_string = connection.prepare("SELECT id FROM rocpd_string WHERE string = ?")?;
        Ok(Self { connection, inserts, find_string })
    }

    /// Returns the id that the row got.
    pub fn add(&mut self, table: Table, cells: &[Cell]) -> Result<u64> {
        self.insert(table, Cell::Null, cells)?;
        Ok(self.connection.last_insert_rowid().cast_unsigned())
    }

    pub fn put(&mut self, table: Table, id: u64, cells: &[Cell]) -> Result<()> {
        self.insert(table, Cell::Number(id), cells)
    }

    fn insert(&mut self, table: Table, id: Cell, cells: &[Cell]) -> Result<()> {
        let all = std::iter::once(&id).chain(cells);
        self.inserts[table as usize].execute(rusqlite::params_from_iter(all)).map(drop)
    }

    /// Its id in `rocpd_string`, to which it is added if it is new.
    pub fn string(&mut self, text: &str) -> Result<u64> {
        match self.find_string.query_one([text], |row| row.get(0)) {
            Err(rusqlite::Error::QueryReturnedNoRows) => self.add(Table::String, row![text]),
            found => found.map(i64::cast_unsigned),
        }
    }
}

impl rusqlite::ToSql for Cell<'_> {
    fn to_sql(&self, place: Assign) -> Result<()> {
        match *self {
            Self::Null => place.assign_null(),
            Self::Number(number) => number.cast_signed().to_sql(place),
            Self::Real(number) => number.to_sql(place),
            Self::Text(text) => text.to_sql(place),
        }
    }
}

fn declaration(column: &str, kind: &str, guid: Uuid) -> String {
    let fixed = match kind {
        _ if column == "guid" => return format!("TEXT DEFAULT '{guid}'"),
        "text" => "TEXT",
        "unique" => "TEXT UNIQUE",
        "blank" => "TEXT DEFAULT ''",
        "json" => "JSONB DEFAULT '{}'",
        "real" => "REAL",
        "zero" => "INTEGER DEFAULT 0",
        _ => "INTEGER",
    };
    fixed.into()
}
