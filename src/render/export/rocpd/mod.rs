//! The SQLite database of rocprofv3, which AMD calls rocpd.

mod catalog;
mod records;
mod rows;
mod tables;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OpenFlags};
use uuid::Uuid;

use self::catalog::Catalog;
use self::rows::row;
use self::tables::{Table, Tables};
use super::Options;
use crate::analysis::capture::{Capture, Condition};
use crate::trace::Domain;
use crate::util::output::tell;
use crate::util::path::shown;
use crate::util::topology::Node;

const SCHEMA: [&str; 3] = ["3", "0", "1"];

/// What goes into a database.
pub struct Contents<'a> {
    /// With [`Domain::Counter`] and without [`Domain::Kernel`], only the counted kernels do.
    pub domains: &'a [Domain],
    /// That of the recording host, if it is known.
    pub topology: &'a [Node],
}

pub fn write(capture: &Capture, options: Options, path: &Path) -> Result<()> {
    write_part(capture, &options, &Contents { domains: &capture.domains(), topology: &[] }, path)?;
    if let Some(later) = capture.traces.iter().find(|trace| capture.is_repeat(trace)) {
        tell(&format!(
            "a database holds one run of the program, so this one has the first pass; export the \
             others by their folders, such as {}",
            shown(later.folder())
        ));
    }
    Ok(())
}

/// The file appears only once it is whole.
pub fn write_part(
    capture: &Capture,
    options: &Options,
    contents: &Contents,
    path: &Path,
) -> Result<()> {
    let write = || {
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        ensure!(!path.exists() || path.is_file(), "a database must be a plain file");
        let mut builder = tempfile::Builder::new();
        builder.prefix(".rocpd-").permissions(Permissions::from_mode(0o666));
        let draft = builder.tempfile_in(path.parent().unwrap_or(&path))?;
        // Nobody else has the draft, and the file systems of clusters often have no locks.
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags_and_vfs(draft.path(), flags, "unix-none")?;
        connection.execute_batch(
            "PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN",
        )?;
        fill(&connection, capture, options, contents)?;
        connection.execute_batch("COMMIT")?;
        connection.close().map_err(|(_, error)| error)?;
        draft.as_file().sync_all()?;
        Ok(draft.persist(path).map(drop).map_err(|error| error.error)?)
    };
    write().with_context(|| format!("cannot write {}", shown(path)))
}

fn fill(
    connection: &Connection,
    capture: &Capture,
    options: &Options,
    contents: &Contents,
) -> Result<()> {
    let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    let mut random = [0; 10];
    getrandom::fill(&mut random).map_err(std::io::Error::other)?;
    let guid =
        uuid::Builder::from_unix_timestamp_millis(now.as_millis() as u64, &random).into_uuid();
    let mut catalog = Catalog::new(Tables::create(connection, guid)?);
    for trace in capture.traces.iter().filter(|trace| !capture.is_repeat(trace)) {
        let trace = &trace.for_one_pass();
        records::write(&mut catalog.enter(trace, contents.topology)?, options, contents.domains)?;
    }
    let time: String = connection.query_one("SELECT datetime()", [], |row| row.get(0))?;
    describe(&mut catalog.tables, guid, &time, &capture.condition())?;
    Ok(catalog.tables.finish()?)
}

fn describe(
    tables: &mut Tables,
    guid: Uuid,
    time: &str,
    condition: &Condition,
) -> rusqlite::Result<()> {
    let tags = [
        ("schema_version", &*SCHEMA.join(".")),
        ("schema_version_major", SCHEMA[0]),
        ("schema_version_minor", SCHEMA[1]),
        ("schema_version_patch", SCHEMA[2]),
        ("schema_creation_time", time),
        ("uuid", &Tables::suffix(guid)),
        ("guid", &guid.to_string()),
        ("producer", concat!("rocprof-rs ", env!("CARGO_PKG_VERSION"))),
        ("condition", &serde_json::json!(condition).to_string()),
    ];
    tags.into_iter()
        .try_for_each(|(tag, value)| tables.add(Table::Metadata, row![tag, value]).map(drop))
}
