//! The program's environment: ours, with changes.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

#[derive(Clone)]
pub struct Environment(BTreeMap<OsString, OsString>);

impl Environment {
    pub fn inherited() -> Self {
        Self(std::env::vars_os().collect())
    }

    /// `None` if it is not set, or empty.
    pub fn get(&self, name: &str) -> Option<&OsString> {
        self.0.get(OsStr::new(name)).filter(|value| !value.is_empty())
    }

    /// Each variable as `NAME=value`.
    pub fn entries(&self) -> impl Iterator<Item = OsString> {
        self.0.iter().map(|(name, value)| [name.as_os_str(), value].join(OsStr::new("=")))
    }

    pub fn set(
        &mut self,
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) {
        self.0.extend(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
    }

    /// Surrounds a list of libraries or options, keeping what it had.
    pub fn extend_list(
        &mut self,
        name: &str,
        separator: &str,
        before: &[PathBuf],
        after: &[PathBuf],
    ) {
        let present = self.0.remove(OsStr::new(name)).filter(|list| !list.is_empty());
        let entries: Vec<OsString> = before
            .iter()
            .map(Into::into)
            .chain(present)
            .chain(after.iter().map(Into::into))
            .collect();
        if !entries.is_empty() {
            self.0.insert(name.into(), entries.join(OsStr::new(separator)));
        }
    }
}
