//! The trace format: one schema, from which the writer's bytes and the metadata both come.

pub mod api;
pub mod calls;
pub mod events;
pub mod exchange;
pub mod ioctls;
pub mod labels;
pub mod operation;
pub mod packet;
pub mod payload;
pub mod schema;
pub mod tsdl;

/// Raised whenever an event or field is added.
pub const LAYOUT_VERSION: u32 = 5;

pub const TRACE_FOLDER: &str = "CTF_trace";
pub const METADATA: &str = "metadata";
pub const STRINGS_STREAM: &str = "strings_association_stream";
pub const METRICS_STREAM: &str = "metrics_stream";
/// The names and lines of native frames.
pub const LINES_STREAM: &str = "source_lines";
