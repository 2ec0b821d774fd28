//! Where the other launchers of a job have their traces, if a folder is named after its rank or host.
//!
//! The name may come from a placeholder or from a shell, so it is the name itself that tells.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use rocprof_rs::sys;

use super::removal::SET_ASIDE;

/// Readers look no further down for a trace.
const HIGHEST: usize = 4;

/// A *level* counts the names from a folder down to `CTF_trace`, which is level 1.
pub struct Siblings {
    trace: PathBuf,
    /// Those whose names may differ between launchers.
    pub levels: BTreeSet<usize>,
}

impl Siblings {
    /// `known` is a level that may differ whatever its name.
    pub fn of(trace: &Path, rank: u32, known: Option<usize>) -> Self {
        let host = String::from_utf8_lossy(&sys::host_name()).into_owned();
        let host = host.split('.').next().unwrap_or_default();
        let is_own = |name: &OsStr| {
            let name = name.to_string_lossy();
            let mut numbers = name.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse);
            numbers.any(|number: u32| number == rank || number == std::process::id())
                || (!host.is_empty() && name.contains(host))
        };
        let names = (1..=HIGHEST).zip(trace.iter().rev()).skip(1);
        let own = names.filter(|(_, name)| is_own(name)).map(|(level, _)| level);
        Self { trace: trace.into(), levels: own.chain(known).collect() }
    }

    /// The other folders at `level`, in the order of their names from ours on, and round again.
    pub fn ring(&self, level: usize) -> Vec<PathBuf> {
        let Some(own) = self.trace.ancestors().nth(level - 1) else { return Vec::new() };
        let (Some(common), Some(name)) = (own.parent(), own.file_name()) else { return Vec::new() };
        let mut before = names_in(common);
        before.remove(name);
        let after = before.split_off(name);
        after.iter().chain(&before).map(|name| common.join(name)).collect()
    }

    /// The places under `folder`, which is at `level`, that correspond to our trace's.
    pub fn traces_in(&self, folder: PathBuf, level: usize) -> Vec<PathBuf> {
        let Some(own) = level.checked_sub(2).and_then(|below| self.trace.iter().nth_back(below))
        else {
            return vec![folder];
        };
        let names = if self.levels.contains(&(level - 1)) {
            names_in(&folder)
        } else {
            [own.into()].into()
        };
        names.iter().flat_map(|name| self.traces_in(folder.join(name), level - 1)).collect()
    }
}

/// What a link leads to is not among them, nor what `--overwrite` has set aside.
fn names_in(folder: &Path) -> BTreeSet<OsString> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    folders.map(|entry| entry.file_name()).filter(|name| name != SET_ASIDE).collect()
}
