//! Totals and distributions by name.

mod collect;
mod gpus;
mod groups;
mod nesting;
mod ranges;
pub mod sketch;
mod spread;
mod summarize;
pub mod summary;
mod tally;
mod top;
mod totals;
mod traffic;

pub use self::summarize::{summarize, summarize_with};
