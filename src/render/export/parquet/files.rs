//! Where a host's file of a table lies, and how it gets there whole.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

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
pub struct Draft(PathBuf);

impl Draft {
    pub fn create(folder: &Path) -> io::Result<(Self, File)> {
        fs::create_dir_all(folder)?;
        let number = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?;
        let path = folder.join(format!(".rocprof-rs-{number:016x}.tmp"));
        let file = File::create_new(&path)?;
        Ok((Self(path), file))
    }

    /// Returns whether it took the place of an earlier one.
    pub fn publish(self) -> io::Result<bool> {
        let path = self.0.with_file_name(NAME);
        let existed = path.exists();
        fs::rename(&self.0, path).map(|()| existed)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}
