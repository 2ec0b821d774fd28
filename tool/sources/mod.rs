//! The sources of records.

pub mod api;
pub mod counters;
pub mod gpu;
pub mod hsa;
pub mod kfd;
pub mod roctx;
