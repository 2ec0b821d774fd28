//! What a trace means: statistics, comparisons and verdicts, as values.

pub mod capture;
pub mod check;
pub mod diff;
pub mod stats;

pub use crate::trace::kernel_names;
