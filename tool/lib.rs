//! The code that runs inside a traced program, and the trace format that it shares with the command.
//!
//! `--cfg preload="NAME"` builds one preloaded library from it. Without that, everything is
//! compiled and nothing is exported, so that the command and the tests do not hook themselves.
//! This is not a stable interface: the command line and the trace format are.

#[cfg(any(not(preload), preload = "tracer"))]
pub mod api;
#[cfg(any(not(preload), preload = "tracer"))]
pub mod capture;
#[cfg(any(not(preload), preload = "tracer"))]
pub mod counters;
#[cfg(any(not(preload), preload = "first_tool"))]
pub mod first_tool;
#[cfg(any(not(preload), preload = "tracer"))]
pub mod format;
#[cfg(any(not(preload), preload = "tracer"))]
pub mod gpu;
#[cfg(any(not(preload), preload = "tracer"))]
pub mod hooks;
#[cfg(any(not(preload), preload = "tracer"))]
pub mod job;
#[cfg(any(not(preload), preload = "tracer"))]
pub mod kfd;
#[cfg(any(not(preload), preload = "tracer"))]
pub mod roctx;
#[cfg(any(not(preload), preload = "sdk_tool"))]
pub mod sdk_tool;
#[cfg(any(not(preload), preload = "tracer"))]
pub mod settings;
#[cfg(any(not(preload), preload = "tracer"))]
pub mod store;
#[cfg(any(not(preload), preload = "tracer"))]
pub mod sys;
#[cfg(any(not(preload), preload = "tracer"))]
pub mod text;
#[cfg(any(not(preload), preload = "virtual_gpu"))]
pub mod virtual_gpu;
