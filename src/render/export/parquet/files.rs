//! Where a host's file of a table lies, and how it gets there whole.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::{Builder, TempPath};

use crate::util::format::text;

/// No file of the user's is likely to have this name, and no other is ever replaced.
const NAME: &str = "rocprof-rs.parquet";

/// `host=NAME`, which readers turn into a column.
pub fn partition(host: &[u8]) -> String {
    let host = text(host);
    // Readers take these for nulls, unless they are spelled otherwise.
    let is_null = host.eq_ignore_ascii_case("null") || host == "__HIVE_DEFAULT_PARTITION__";
    host.bytes().fold("host=".to_owned(), |name, byte| {
        if !is_null && (byte.is_ascii_alphanumeric() || b"-._".contains(&byte)) {
            format!("{name}{}", char::from(byte))
        } else {
            format!("{name}%{byte:02X}")
        }
    })
}

/// A file under a name that readers pass over. It is removed unless it is published.
pub fn draft(folder: &Path) -> io::Result<(File, TempPath)> {
    fs::create_dir_all(folder)?;
    // Like any other file, it is for all whom the umask allows.
    let mode = Permissions::from_mode(0o666);
    let file = Builder::new()
        .prefix(".rocprof-rs-")
        .suffix(".tmp")
        .permissions(mode)
        .tempfile_in(folder)?;
    Ok(file.into_parts())
}

/// Returns whether it took the place of an earlier one.
pub fn publish(draft: TempPath) -> io::Result<bool> {
    let path = draft.with_file_name(NAME);
    let existed = path.exists();
    draft.persist(path)?;
    Ok(existed)
}
