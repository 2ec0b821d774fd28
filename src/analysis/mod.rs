//! What a trace means: statistics, comparisons and verdicts, as values.

pub mod advice;
pub mod capture;
pub mod check;
pub mod diff;
pub mod flame;
pub mod lines;
pub mod memory;
mod parts;
pub mod stats;
mod top;
pub mod unfinished;

pub use crate::trace::kernel_names;
