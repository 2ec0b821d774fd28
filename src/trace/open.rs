//! Opens a `CTF_trace` folder.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rocprof_rs::store::salvage::snapshot::Tail;

use super::library::Library;
use super::schema::{self, Schema};
use super::tsdl::SyntaxError;
use super::{Damage, StreamFile, Trace};

const MAX_METADATA: u64 = 256 << 20;

impl Trace {
    pub fn open(folder: &Path) -> Result<Self, Damage> {
        Self::open_with(folder, Vec::new(), |source| Schema::parse(source))
    }

    /// For a caller that reads no call. Their layouts are most of the metadata, and parsing them
    /// would be the longest step that we add to a short run.
    pub fn open_without_calls(folder: &Path) -> Result<Self, Damage> {
        Self::open_with(folder, Vec::new(), |source| {
            schema::blank_out_calls(source);
            Schema::parse(source)
        })
    }

    /// As one of many, and as it will be when `tails` have been written.
    pub fn open_among(
        folder: &Path,
        library: &mut Library,
        tails: Vec<Rc<Tail>>,
    ) -> Result<Self, Damage> {
        Self::open_with(folder, tails, |source| library.parse(source))
    }

    fn open_with(
        folder: &Path,
        tails: Vec<Rc<Tail>>,
        parse: impl FnOnce(&mut [u8]) -> Result<Schema, SyntaxError>,
    ) -> Result<Self, Damage> {
        // Sizes first: the metadata read after them describes all that a running program has written.
        let mut listed = list_streams(folder).map_err(|error| Damage::whole(folder, error))?;
        let metadata = folder.join("metadata");
        let mut source =
            read_metadata(&metadata).map_err(|error| Damage::whole(&metadata, error))?;
        let schema = parse(&mut source)
            .map_err(|error| Damage::new(&metadata, error.offset as u64, error.reason))?;
        for tail in tails {
            let end = tail.offset.saturating_add(tail.packets.len() as u64);
            let file = listed.entry(folder.join(&tail.name)).or_default();
            // Otherwise its writer has overtaken it.
            if file.0 <= end {
                *file = (end, Some(tail));
            }
        }
        let (mut files, mut unwritten, mut damaged) = (Vec::new(), Vec::new(), Vec::new());
        for (path, (size, tail)) in listed {
            if size == 0 {
                let pid = || path.file_name()?.to_str()?.split_once('_')?.0.parse::<u32>().ok();
                unwritten.extend(pid());
                continue;
            }
            match StreamFile::open(&schema, path, size, tail) {
                Ok(file) => files.push(file),
                Err(damage) => damaged.push(damage),
            }
        }
        let trace = Self::of(folder, schema, files, unwritten);
        damaged.into_iter().for_each(|damage| trace.report(damage));
        Ok(trace)
    }
}

/// Each with its size, and room for its tail.
type Listing = BTreeMap<PathBuf, (u64, Option<Rc<Tail>>)>;

fn list_streams(folder: &Path) -> io::Result<Listing> {
    let mut streams = Listing::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name();
        if name == "metadata" || name.as_bytes().starts_with(b".") {
            continue;
        }
        match fs::metadata(entry.path()) {
            Ok(status) if !status.is_file() => {}
            // Opening the file will say what is wrong with it.
            status => _ = streams.insert(entry.path(), (status.map_or(1, |it| it.len()), None)),
        }
    }
    Ok(streams)
}

pub(super) fn read_metadata(path: &Path) -> io::Result<Vec<u8>> {
    let status = fs::metadata(path)?;
    if !status.is_file() || status.len() > MAX_METADATA {
        return Err(io::Error::other(super::producer::NOT_OURS));
    }
    let mut source = Vec::with_capacity(status.len() as usize);
    File::open(path)?.take(MAX_METADATA).read_to_end(&mut source)?;
    Ok(source)
}
