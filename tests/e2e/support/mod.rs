//! What the end-to-end tests share. docs/testing.md has an example.

// Several test binaries include this module, and none needs all of it.
#![allow(dead_code, unused_imports)]

mod compare;
mod copies;
mod counters;
mod event;
mod gpu_log;
mod markers;
mod mpi;
mod pairs;
mod program;
mod run;
mod stack;
mod steps;
mod trace;

pub use compare::{assert_kernels_match, assert_launched_by, is_close};
pub use copies::{assert_copies_match, assert_every_copy_matches, assert_steps_match};
pub use event::{Event, Value};
pub use gpu_log::{GpuLog, Line};
pub use markers::assert_balanced_markers;
pub use mpi::{LOOPBACK, Mpi};
pub use pairs::{Call, Operation};
pub use program::{code_object, program, program_by, program_with, source};
pub use run::{BINARY, Rocprof, Run, Running};
pub use stack::Stack;
pub use steps::{STAGING, contents, send_signal, wait_for_end, wait_until};
pub use trace::Trace;

/// The single item of a collection.
#[track_caller]
pub fn only<T: std::fmt::Debug>(items: impl IntoIterator<Item = T>) -> T {
    let mut items: Vec<T> = items.into_iter().collect();
    assert_eq!(items.len(), 1, "expected one item; the first: {:#?}", &items[..items.len().min(5)]);
    items.remove(0)
}

/// A decimal or `0x` number, as programs, the GPU log and babeltrace2 print them.
fn parse_integer(text: &str) -> Option<i128> {
    match text.strip_prefix("0x") {
        Some(digits) => i128::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}
