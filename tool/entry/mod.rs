//! The symbols that the preloaded libraries export, and nothing else.

#[cfg(any(not(preload), preload = "tracer"))]
pub mod counters;
#[cfg(any(not(preload), preload = "first_tool"))]
pub mod first_tool;
#[cfg(any(not(preload), preload = "tracer"))]
pub mod hsa_tool;
#[cfg(any(not(preload), preload = "tracer"))]
pub mod ioctl;
#[cfg(any(not(preload), preload = "tracer"))]
pub mod jumps;
#[cfg(any(not(preload), preload = "kokkos_tool"))]
pub mod kokkos_tool;
#[cfg(any(not(preload), preload = "tracer"))]
pub mod life;
#[cfg(any(not(preload), preload = "tracer"))]
pub mod loader;
#[cfg(any(not(preload), preload = "tracer"))]
mod next;
#[cfg(any(not(preload), preload = "tracer"))]
pub mod register;
#[cfg(any(not(preload), preload = "tracer"))]
pub mod roctx;
#[cfg(any(not(preload), preload = "tracer"))]
pub mod sanitizer;
#[cfg(any(not(preload), preload = "sdk_tool"))]
pub mod sdk_tool;
#[cfg(any(not(preload), preload = "tracer"))]
pub mod thread_names;
