//! What a trace means: statistics, comparisons and verdicts, as values.

pub mod capture;
pub mod check;
pub mod diff;
pub mod kernel_names;
pub mod order;
pub mod span;
pub mod stats;
pub mod window;
