//! Removes a trace: only the files that we wrote, known by their names.

use std::borrow::Cow;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, io};

use rocprof_rs::format::operation::Stream;
use rocprof_rs::format::schema::Class;
use rocprof_rs::format::{LINES_STREAM, METADATA, METRICS_STREAM, STRINGS_STREAM, TRACE_FOLDER};
use rocprof_rs::sources::gpu::CODE_OBJECTS_FOLDER;
use rocprof_rs::store::ledger::{Ledger, Word};
use rocprof_rs::store::{pids, salvage, staging};
use rocprof_rs::sys;

use super::derived;
use super::run_file::RUN_FILE;
use crate::trace::producer;

/// In the output folder. Readers pass over hidden folders.
pub const SET_ASIDE: &str = ".set-aside";

static STREAMS: LazyLock<Vec<Cow<str>>> = LazyLock::new(|| {
    let of_operations = Stream::ALL.map(|stream| stream.name().into());
    Class::all().into_iter().filter_map(Class::stream_name).chain(of_operations).collect()
});

fn names(folder: &Path) -> impl Iterator<Item = String> + use<> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name().to_string_lossy().into_owned())
}

fn is_stream(name: &str) -> bool {
    let numbers = |c: char| c.is_ascii_digit() || c == '_';
    let numbered = name.starts_with(|c: char| c.is_ascii_digit())
        && name.ends_with(|c: char| c.is_ascii_digit());
    let kind = name.trim_matches(numbers);
    numbered && STREAMS.iter().any(|stream| stream == kind)
}

pub fn holds_trace(trace: &Path) -> bool {
    names(trace).any(|name| name == METADATA || is_stream(&name))
}

pub fn is_ours(trace: &Path) -> bool {
    let names_us = |text: Vec<u8>| producer::is_ours(&text);
    fs::read(trace.join(METADATA)).map_or_else(|_| trace.join(RUN_FILE).exists(), names_us)
}

/// Removes the copies of code objects beside a trace.
pub fn remove_code_objects(trace: &Path) -> io::Result<()> {
    let copies = trace.with_file_name(CODE_OBJECTS_FOLDER);
    let is_copy = |name: &String| {
        let parts = name.strip_suffix(".hsaco").and_then(|stem| stem.split_once('-'));
        parts.is_some_and(|(hash, size)| {
            hash.len() == 16 && u64::from_str_radix(hash, 16).is_ok() && size.parse::<u64>().is_ok()
        })
    };
    names(&copies).filter(is_copy).try_for_each(|name| fs::remove_file(copies.join(name)))?;
    sys::fs::remove_drafts(&copies);
    let _ = fs::remove_dir(copies);
    Ok(())
}

/// Leaves the ledger, which carries the lock that the caller holds.
pub fn remove_ours(trace: &Path) -> io::Result<()> {
    remove_code_objects(trace)?;
    let _ = fs::remove_dir(trace.with_file_name(staging::FOLDER));

    sys::fs::remove_drafts(trace);
    remove_file(&pids::path(trace))?;
    let is_ours = |name: &String| {
        [LINES_STREAM, METRICS_STREAM, STRINGS_STREAM, salvage::BALLAST, derived::LIST]
            .contains(&name.as_str())
            || is_stream(name)
            || super::pulse::is_pulse_file(name)
    };
    // Those that say whose trace this is go last, so that an interrupted removal can be repeated.
    for name in names(trace)
        .filter(is_ours)
        .collect::<Vec<_>>()
        .iter()
        .map(String::as_str)
        .chain([METADATA, RUN_FILE])
    {
        remove_file(&trace.join(name))?;
    }
    Ok(())
}

/// Moves a trace of `host`, and what lies beside it, out of the way within the output folder
/// `directory`. Returns its new folder, or `None` if another launcher was quicker.
pub fn set_aside(
    trace: &Path,
    ledger: &Ledger,
    host: &str,
    directory: &Path,
) -> io::Result<Option<PathBuf>> {
    // Several hosts may be at this, with no lock between them. They choose the same name, so the
    // slower one finds it taken, and cannot move a new trace that is in the old one's place by now.
    let name = format!("{}-{:016x}", host.replace('/', "_"), ledger.get(Word::Nonce)?);
    let folder = directory.join(SET_ASIDE).join(name);
    fs::create_dir_all(&folder)?;
    let take = |name: &str| match fs::rename(trace.with_file_name(name), folder.join(name)) {
        Err(error) => match error.kind() {
            ErrorKind::NotFound | ErrorKind::DirectoryNotEmpty | ErrorKind::AlreadyExists => {
                Ok(false)
            }
            _ => Err(error),
        },
        Ok(()) => Ok(true),
    };
    if ledger.is_at(trace) {
        take(staging::FOLDER)?;
        take(CODE_OBJECTS_FOLDER)?;
    }
    Ok(take(TRACE_FOLDER)?.then_some(folder))
}

/// A file that is not there counts as removed.
pub fn remove_file(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        _ => Ok(()),
    }
}

/// Removes a ledger that was made only for its lock.
pub fn remove_unused(trace: &Path, ledger: &Ledger) {
    if !ledger.is_started().unwrap_or(true) {
        let _ = fs::remove_file(Ledger::path(trace));
    }
}

/// Removes the ledger, then `CTF_trace` and `parents` folders above it, as far as they are empty.
pub fn remove_empty(trace: &Path, parents: usize) {
    let _ = fs::remove_file(Ledger::path(trace));
    let _ = trace.ancestors().take(parents + 1).try_for_each(fs::remove_dir);
}
