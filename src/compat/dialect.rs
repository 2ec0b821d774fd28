//! The three tools that we stand in for.

use std::ffi::OsStr;
use std::path::Path;

use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Dialect {
    #[value(name = "rocprof")]
    V1,
    #[value(name = "rocprofv2")]
    V2,
    #[value(name = "rocprofv3")]
    V3,
}

impl Dialect {
    pub const ALL: [Self; 3] = [Self::V1, Self::V2, Self::V3];

    pub fn name(self) -> &'static str {
        ["rocprof", "rocprofv2", "rocprofv3"][self as usize]
    }

    /// `path` is the first of a program's arguments.
    pub fn called(path: &OsStr) -> Option<Self> {
        Self::ALL.into_iter().find(|tool| Path::new(path).ends_with(tool.name()))
    }
}
