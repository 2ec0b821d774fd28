//! The command lines and result files of rocprof, rocprofv2 and rocprofv3.
//!
//! [`normalize`] rewrites what the parser cannot read, [`Plan`] decides which files a line asks for,
//! and [`write_files`] derives them from the finished trace.

mod arguments;
mod files;
mod flags;
mod notices;
pub mod placeholders;
mod plan;
mod refusals;
mod rows;
mod v1;
mod v2;
mod v3;

pub use self::arguments::normalize;
pub use self::files::{Finished, write_files};
pub use self::flags::Flags;
pub use self::notices::announce;
pub use self::plan::{Plan, Style};
