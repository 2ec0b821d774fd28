//! Kernel names: a label for each kernel, shared by all processes, and the tables that explain the
//! labels. Kernels of one name from different code objects have different labels.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Store;
use super::ledger::{Ledger, Word};
use crate::format::events::OperationName;
use crate::format::labels::{self, FIXED};
use crate::format::packet::Packer;
use crate::format::payload::LongString;
use crate::format::schema::Class;
use crate::format::{METADATA, STRINGS_STREAM};
use crate::sys::fs::replace;
use crate::text::demangle;

/// Labels from here up are known to one process only, which could not write to the ledger.
pub const FIRST_PRIVATE: u32 = 1 << 31;

/// What a kernel is in the ledger: its symbol, a NUL, and the fingerprint of its code.
pub fn entry(symbol: &[u8], fingerprint: u64) -> Vec<u8> {
    [symbol, &[0], &fingerprint.to_le_bytes()].concat()
}

/// The entries of older releases are bare symbols.
fn symbol_of(entry: &[u8]) -> &[u8] {
    entry.split(|&byte| byte == 0).next().unwrap_or_default()
}

/// A process's copy of the ledger's names.
#[derive(Default)]
pub struct Names {
    labels: FxHashMap<Arc<[u8]>, u32>,
    shared: Vec<Arc<[u8]>>,
    private: Vec<Arc<[u8]>>,
    bytes_read: u64,
}

impl Names {
    pub fn label(&mut self, store: &Store, entry: &[u8]) -> u32 {
        if !self.labels.contains_key(entry) && self.share(store, entry).is_err() {
            self.labels.insert(entry.into(), FIRST_PRIVATE + self.private.len() as u32);
            self.private.push(entry.into());
        }
        self.labels[entry]
    }

    pub fn symbol(&self, label: u32) -> Option<Arc<[u8]>> {
        match label.checked_sub(FIRST_PRIVATE) {
            Some(index) => self.private.get(index as usize),
            None => self.shared.get((label as usize).checked_sub(FIXED.len())?),
        }
        .map(|entry| symbol_of(entry).into())
    }

    fn share(&mut self, store: &Store, entry: &[u8]) -> io::Result<()> {
        let ledger = store.ledger()?;
        let locked = ledger.lock()?;
        let (others, end) = ledger.names_after(self.bytes_read)?;
        self.bytes_read = end;
        others.iter().for_each(|other| self.learn(other));
        if !self.labels.contains_key(entry) {
            self.bytes_read = locked.append_name(entry)?;
            self.learn(entry);
        }
        Ok(())
    }

    fn learn(&mut self, entry: &[u8]) {
        let entry: Arc<[u8]> = entry.into();
        self.labels.insert(Arc::clone(&entry), (FIXED.len() + self.shared.len()) as u32);
        self.shared.push(entry);
    }
}

/// The readable name of every label, and the ledger's bytes that they come from.
pub fn readable(ledger: &Ledger) -> io::Result<(Vec<Vec<u8>>, u64)> {
    let (entries, bytes) = ledger.names_after(0)?;
    let kernels = entries.iter().map(|entry| demangle(symbol_of(entry)));
    Ok((FIXED.into_iter().map(Vec::from).chain(kernels).collect(), bytes))
}

pub fn are_published(ledger: &Ledger) -> io::Result<bool> {
    Ok(ledger.get(Word::PublishedBytes)? == ledger.get(Word::NameBytes)? + 1)
}

/// Brings the metadata and the `operation_name` events up to date with the ledger.
pub fn publish(trace: &Path, ledger: &Ledger) -> io::Result<()> {
    if are_published(ledger)? {
        return Ok(());
    }
    let (names, bytes) = readable(ledger)?;
    let (metadata, strings) = (trace.join(METADATA), trace.join(STRINGS_STREAM));
    let mode = fs::metadata(&metadata)?.mode();

    let mut table = Packer::new(Class::Strings, [0; 3], ledger.get(Word::StartTime)?);
    for (label, name) in (0..labels::MAX_DECLARED).zip(&names) {
        table.push(&OperationName { label, name: LongString(name) });
    }
    let mut stream = fs::read(&strings)?;
    stream.truncate(ledger.get(Word::OperationsOffset)? as usize);
    stream.extend(table.finish());
    replace(&strings, &stream, mode)?;

    let before = fs::read_to_string(&metadata)?;
    let text = labels::redeclare(&before, &names).ok_or_else(|| {
        io::Error::new(ErrorKind::InvalidData, "the metadata declares no kernel labels")
    })?;
    if text != before {
        replace(&metadata, text.as_bytes(), mode)?;
    }
    ledger.set(Word::PublishedBytes, bytes + 1)
}
