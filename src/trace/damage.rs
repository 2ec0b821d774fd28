//! What is wrong with a trace, and where.

use std::path::{Path, PathBuf};

use crate::util::path::shown;

/// A place in a file that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[error("{}{}: {reason}", shown(.file), .offset.map(|offset| format!(", offset {offset}")).unwrap_or_default())]
pub struct Damage {
    pub file: PathBuf,
    pub offset: Option<u64>,
    pub reason: String,
}

impl Damage {
    pub fn new(file: &Path, offset: u64, reason: impl ToString) -> Self {
        Self { file: file.to_owned(), offset: Some(offset), reason: reason.to_string() }
    }

    /// Of a file or folder as a whole.
    pub fn whole(file: &Path, reason: impl ToString) -> Self {
        Self { file: file.to_owned(), offset: None, reason: reason.to_string() }
    }
}
