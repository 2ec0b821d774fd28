//! Finds the traces in the folder that a user names.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::open::read_metadata;
use super::producer;
use crate::util::path::shown;

/// Enough for `out/<host>/pass_N/CTF_trace`.
const MAX_DEPTH: usize = 3;
/// Enough for LTTng's `traces/<session>/ust/uid/<uid>/64-bit`.
const MAX_FOREIGN_DEPTH: usize = 5;

/// Every `CTF_trace` at or under `folder`, with `pass_2` before `pass_10`.
pub fn find(folder: &Path) -> Result<Vec<PathBuf>> {
    if folder.is_file() {
        bail!("{} is a file; name the folder that was given to -d", shown(folder));
    }
    let mut found = Vec::new();
    search(folder, MAX_DEPTH, &mut found)?;
    let is_empty = found.is_empty();
    if is_empty {
        let _ = search(folder, MAX_FOREIGN_DEPTH, &mut found);
    }
    let complaint =
        |trace: &PathBuf| producer::complaint(&read_metadata(&trace.join("metadata")).ok()?);
    // Beside a trace of ours, another's is only a part that cannot be read.
    if let Some([first, ..]) = found.iter().map(complaint).collect::<Option<Vec<_>>>().as_deref() {
        bail!("{}: {first}", shown(&found[0]));
    } else if is_empty {
        bail!("{} holds no trace: there is no CTF_trace folder in it", shown(folder));
    }
    found.sort_by_cached_key(|path| (pass_of(path), path.clone()));
    Ok(found)
}

fn search(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) -> Result<()> {
    // A `CTF_trace` without its metadata counts, so that it is reported and not overlooked.
    if folder.join("metadata").is_file() && !folder.join("CTF_trace").is_dir()
        || folder.ends_with("CTF_trace") && folder.is_dir()
    {
        found.push(folder.to_owned());
    } else if depth > 0 {
        let cannot_list = || format!("cannot list {}", shown(folder));
        for entry in fs::read_dir(folder).with_context(cannot_list)? {
            let entry = entry.with_context(cannot_list)?;
            if !entry.file_name().as_bytes().starts_with(b".") && entry.path().is_dir() {
                search(&entry.path(), depth - 1, found)?;
            }
        }
    }
    Ok(())
}

/// The N of the `pass_N` folder that holds a trace.
pub fn pass_of(trace: &Path) -> Option<u32> {
    let mut folders = trace.ancestors().take(MAX_DEPTH);
    folders.find_map(|folder| folder.file_name()?.to_str()?.strip_prefix("pass_")?.parse().ok())
}
