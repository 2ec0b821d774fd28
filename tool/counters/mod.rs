//! Hardware counters, through rocprofiler-sdk.

pub mod abi;
pub mod device;
pub mod filter;
pub mod gpus;
pub mod locate;
pub mod name;
pub mod request;
#[cfg(not(preload))]
pub mod runtime;
pub mod sdk;
pub mod set;

pub const NO_HANDSHAKE: &str = "this HSA runtime makes no handshake with rocprofiler-register, so \
    rocprofiler-sdk cannot attach to it and there are no counters: use AMD's own build of ROCm 7.0 \
    or later (those of Debian and conda-forge leave the handshake out)";
