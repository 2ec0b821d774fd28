//! What any layer may use. It knows nothing of traces.

pub mod csv;
pub mod format;
pub mod output;
pub mod path;
pub mod prose;
pub mod topology;
pub mod units;
