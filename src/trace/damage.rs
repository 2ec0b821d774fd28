//! What is wrong with a trace, and where.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rocprof_rs::text::printable;

/// A place in a file that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[error("{}, offset {offset}: {reason}", shown(.file))]
pub struct Damage {
    pub file: PathBuf,
    pub offset: u64,
    pub reason: String,
}

impl Damage {
    pub fn new(file: &Path, offset: u64, reason: impl ToString) -> Self {
        Self { file: file.to_owned(), offset, reason: reason.to_string() }
    }
}

/// A path as text that is safe on a terminal.
pub fn shown(path: &Path) -> String {
    printable(path.as_os_str().as_bytes())
}
