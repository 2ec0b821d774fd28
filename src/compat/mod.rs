//! The command lines, input files and result files of rocprof, rocprofv2 and rocprofv3.
//!
//! [`normalize`] rewrites what the parser cannot read, [`input`] reads the jobs of a file, [`Plan`]
//! decides which files a line asks for, and [`write_files`] derives them from the finished trace.

mod arguments;
mod command_line;
mod flags;
pub mod input;
mod notices;
pub mod placeholders;
mod plan;
mod refusals;
mod results;
mod sources;

pub use self::arguments::normalize;
pub use self::command_line::CommandLine;
pub use self::flags::{Flags, Switch};
pub use self::notices::announce;
pub use self::plan::{Plan, Style, recorded_domains};
pub use self::results::files::{Finished, write_files};
pub use self::sources::SourceFlags;
