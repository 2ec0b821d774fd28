//! Totals and distributions by name.

mod collect;
mod gpus;
mod nesting;
pub mod sketch;
pub mod summary;
mod tally;
mod totals;

pub use self::collect::summarize;
