//! A trace in the formats of other tools.

pub mod chrome;
pub mod kernels;
pub mod perfetto;
pub mod tracks;
