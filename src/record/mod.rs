//! Runs a [`Recording`]: prepares the trace, runs the program with our library in it, and finishes
//! the trace. Nothing here knows how the recording was asked for.

mod child;
pub mod device;
mod environment;
pub mod explain;
pub mod functions;
mod helper;
mod job_control;
mod kokkos;
pub mod launch;
pub mod libraries;
mod other_users;
pub mod passes;
pub mod program;
pub mod recording;
pub mod schedule;
pub mod sdk_probe;
pub mod signals;
pub mod summary;
pub mod topology;
pub mod virtual_gpu;
pub mod witness;

pub use self::child::end_like;
pub use self::recording::Recording;
