//! Reads a baseline or a file of rules.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::util::path::shown;

const MAX_FILE: u64 = 256 << 20;

/// A text file, also as Windows saves it: with a byte order mark, or in UTF-16.
pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE).read_to_end(&mut bytes));
    ensure!(
        (read.with_context(|| format!("cannot read {}", shown(path)))? as u64) < MAX_FILE,
        "{} is too large",
        shown(path)
    );
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed, "{} is not text in UTF-8; save it in that encoding", shown(path));
    Ok(text.into_owned())
}
