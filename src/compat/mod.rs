//! The command lines and result files of rocprof, rocprofv2 and rocprofv3.
//!
//! [`normalize`] rewrites what the parser cannot read, [`Plan`] decides which files a line asks for,
//! and [`write_files`] derives them from the finished trace.

mod arguments;
mod flags;
pub mod input;
mod notices;
pub mod placeholders;
mod plan;
mod refusals;
mod results;

pub use self::arguments::normalize;
pub use self::flags::Flags;
pub use self::notices::announce;
pub use self::plan::{Plan, Style};
pub use self::results::files::{Finished, write_files};
