//! A capture in the formats of other tools. A format is one file here and one row of [`FORMATS`].

mod canvas;
pub mod chrome;
mod folded;
pub mod kernels;
mod parquet;
pub mod perfetto;
mod places;
pub mod rocpd;
mod tracks;

use std::path::Path;

use anyhow::{Context, Result};

use crate::analysis::capture::Capture;
use crate::trace::Window;
use crate::trace::rows::Query;
use crate::trace::stacks::UserCode;
use crate::trace::{Domain, KernelNames};
use crate::util::path::shown;

/// The first is the default.
pub const FORMATS: &[Format] = &[
    Format {
        name: "perfetto",
        endings: &[
            "pftrace",
            "perfetto-trace",
            "perfetto_trace",
            "perfetto",
            "pb",
            "proto",
            "protobuf",
            "trace",
        ],
        help: "Write a timeline that ui.perfetto.dev opens",
        content: Content::Binary,
        needs_stacks: false,
        write: perfetto::write,
    },
    Format {
        name: "json",
        endings: &["json"],
        help: "Write a timeline in Chrome's trace event format",
        content: Content::Text,
        needs_stacks: false,
        write: chrome::write,
    },
    Format {
        name: "csv",
        endings: &["csv"],
        help: "Write a table with one row for each kernel that ran",
        content: Content::Text,
        needs_stacks: false,
        write: kernels::write,
    },
    Format {
        name: "folded",
        endings: &["folded"],
        help: "Write each stack with its GPU time, for flame graph tools",
        content: Content::Text,
        needs_stacks: true,
        write: folded::write,
    },
    Format {
        name: "parquet",
        endings: &["parquet"],
        help: "Write a folder of tables for DuckDB, pandas, Dask or Spark",
        content: Content::Folder,
        needs_stacks: false,
        write: parquet::write,
    },
    Format {
        name: "rocpd",
        endings: &["db", "rocpd", "sqlite"],
        help: "Write the SQLite database of rocprofv3, for AMD's tools or for SQL",
        content: Content::Database,
        needs_stacks: false,
        write: rocpd::write,
    },
];

#[derive(Clone, Copy)]
pub struct Format {
    /// The value of `--format`.
    pub name: &'static str,
    /// A path that ends in one of them chooses the format. `--format` accepts the first too.
    pub endings: &'static [&'static str],
    pub help: &'static str,
    pub content: Content,
    /// Whether it is of no use for a capture that has none.
    pub needs_stacks: bool,
    pub write: Writer,
}

#[derive(Clone, Copy)]
pub enum Content {
    /// It may go to a terminal.
    Text,
    Binary,
    Folder,
    Database,
}

/// Creates whatever the format keeps at a path: a file, a folder or a database.
pub type Writer = fn(&Capture, Options, &Path) -> Result<()>;

/// The default is for the files of AMD's tools, whose readers expect no further tracks.
#[derive(Default)]
pub struct Options {
    pub window: Window,
    pub kernel_names: KernelNames,
    pub user_code: UserCode,
    /// Whether a timeline repeats GPU work on a track for each HIP stream.
    pub has_stream_tracks: bool,
    /// Whether a timeline has allocations and the memory in use.
    pub has_memory: bool,
}

impl Options {
    pub fn query(&self, domains: &[Domain]) -> Query {
        Query { window: self.window, kernel_names: self.kernel_names, ..Query::of(domains) }
    }
}

impl Format {
    /// A name without an ending, such as `-` or `/dev/null`, gets the default.
    pub fn for_path(path: &Path) -> Result<Self> {
        let Some(ending) = path.extension() else { return Ok(FORMATS[0]) };
        let fits = |format: &Self| format.endings.iter().any(|it| ending.eq_ignore_ascii_case(it));
        FORMATS.iter().copied().find(fits).with_context(|| {
            let list = |format: &Self| format!(".{} ({})", format.endings.join(", ."), format.name);
            format!(
                "the ending of {} names no format that export writes: give --format, or use {}",
                shown(path),
                Vec::from_iter(FORMATS.iter().map(list)).join("; ")
            )
        })
    }
}
