//! The tables of a rocpd database.

use std::fmt::Write;

use rusqlite::{Connection, Result, Statement};
use uuid::Uuid;

use super::rows::{Cell, Inserter, row};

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

pub struct Tables<'c> {
    inserters: Vec<Inserter<'c>>,
    find_string: Statement<'c>,
}

impl<'c> Tables<'c> {
    /// The name of each table ends in this, so that AMD's tools can merge databases.
    pub fn suffix(guid: Uuid) -> String {
        format!("_{guid}").replace('-', "_")
    }

    pub fn create(connection: &'c Connection, guid: Uuid) -> Result<Self> {
        let (suffix, mut inserters) = (Self::suffix(guid), Vec::new());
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
            inserters.push(Inserter::new(connection, &format!("rocpd_{name}{suffix}"), &given)?);
        }
        connection.execute_batch(include_str!("views.sql"))?;
        let find_string = connection.prepare("SELECT id FROM rocpd_string WHERE string = ?")?;
        Ok(Self { inserters, find_string })
    }

    /// Returns the row's id. A table takes its rows either so, or through [`Self::put`].
    pub fn add(&mut self, table: Table, cells: &[Cell]) -> Result<u64> {
        let inserter = &mut self.inserters[table as usize];
        // SQLite counts the same way, and appends faster if it is not told the id.
        inserter.push(Cell::Null, cells)?;
        Ok(inserter.count)
    }

    pub fn put(&mut self, table: Table, id: u64, cells: &[Cell]) -> Result<()> {
        self.inserters[table as usize].push(Cell::Number(id), cells)
    }

    /// Its id in `rocpd_string`, to which it is added if it is new.
    pub fn string(&mut self, text: &str) -> Result<u64> {
        self.inserters[Table::String as usize].flush()?;
        match self.find_string.query_one([text], |row| row.get(0)) {
            Err(rusqlite::Error::QueryReturnedNoRows) => self.add(Table::String, row![text]),
            found => found.map(i64::cast_unsigned),
        }
    }

    pub fn finish(mut self) -> Result<()> {
        self.inserters.iter_mut().try_for_each(Inserter::flush)
    }
}

fn declaration(column: &str, kind: &str, guid: Uuid) -> String {
    let fixed = match kind {
        _ if column == "guid" => return format!("TEXT DEFAULT '{guid}'"),
        "text" => "TEXT",
        "unique" => "TEXT UNIQUE",
        "blank" => "TEXT DEFAULT ''",
        "json" => "TEXT DEFAULT '{}'",
        "real" => "REAL",
        "zero" => "INTEGER DEFAULT 0",
        _ => "INTEGER",
    };
    fixed.into()
}
