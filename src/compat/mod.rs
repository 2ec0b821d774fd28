//! The command lines, input files and result files of rocprof, rocprofv2 and rocprofv3.
//!
//! [`normalize`] rewrites what the parser cannot read, [`input`] reads the jobs of a file, [`Plan`]
//! decides which files a line asks for, and [`write_files`] derives them from the finished trace.

mod arguments;
mod command_line;
mod dialect;
mod flags;
pub mod input;
mod lacking;
mod notices;
pub mod placeholders;
mod plan;
mod results;
mod sources;
mod style;

pub use self::arguments::normalize;
pub use self::command_line::CommandLine;
pub use self::dialect::Dialect;
pub use self::flags::{Flags, Switch};
pub use self::notices::{announce, announce_lacking, refuse_lacking, speaks_for_job};
pub use self::plan::Plan;
pub use self::results::files::{Finished, write_files};
pub use self::sources::SourceFlags;
pub use self::style::{Style, recorded_domains, trace_folder};
