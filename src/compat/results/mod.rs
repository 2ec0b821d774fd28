//! The result files of rocprof, rocprofv2 and rocprofv3.

mod destination;
pub mod files;
mod v1;
mod v2;
mod v3;
