//! The sources of records.

pub mod api;
pub mod communication;
pub mod context;
pub mod counters;
pub mod gpu;
pub mod graphs;
pub mod hsa;
pub mod kfd;
pub mod memory;
mod observer;
pub mod roctx;
pub mod stacks;
mod streams;
pub mod switches;
