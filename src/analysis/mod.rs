//! What a trace means: statistics, comparisons and verdicts, as values.

pub mod advice;
pub mod axis;
pub mod capture;
pub mod check;
pub mod clocks;
pub mod diff;
pub mod flame;
pub mod hang;
pub mod lines;
mod meeting;
pub mod memory;
mod parts;
pub mod stats;
mod top;
pub mod unfinished;

pub use crate::trace::kernel_names;
mod waits;
