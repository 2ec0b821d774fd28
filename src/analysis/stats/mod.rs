//! Totals and distributions by name.

mod collect;
mod gpus;
pub mod sketch;
pub mod summary;
mod tally;

pub use self::collect::summarize;
