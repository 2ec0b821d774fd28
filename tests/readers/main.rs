//! Runs the reading subcommands on traces that the tests write, and on the stored ones in `data`.
//! They need no ROCm; `tests/e2e/analysis.rs` runs them on fresh traces.

mod advice;
mod apis;
mod builder;
mod check;
mod clocks;
mod cluster;
mod damage;
mod device_advice;
mod diff;
mod export;
mod foreign;
mod memory;
mod origins;
mod print;
mod ranks;
mod report;
mod rocpd;
mod stats;
mod stored;
mod support;
mod tables;
mod trials;
