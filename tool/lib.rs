//! The code that runs inside a traced program, and the trace format that it shares with the command.
//!
//! `--cfg preload="NAME"` builds one preloaded library from it. Without that, everything is
//! compiled and nothing is exported, so that the command and the tests do not hook themselves.
//! This is not a stable interface: the command line and the trace format are.
//!
//! `unsafe` is denied. The modules and functions that need it say so where they are declared.

#![deny(unsafe_code)]

#[cfg(any(not(preload), preload = "tracer"))]
pub mod apis;
#[cfg(any(not(preload), preload = "tracer"))]
pub mod capture;
#[allow(unsafe_code)]
pub mod entry;
#[cfg(any(not(preload), preload = "tracer"))]
pub mod format;
#[cfg(any(not(preload), preload = "tracer"))]
pub mod job;
#[cfg(any(not(preload), preload = "tracer"))]
pub mod runtime;
#[cfg(any(not(preload), preload = "tracer"))]
pub mod settings;
#[cfg(any(not(preload), preload = "tracer"))]
pub mod sources;
#[cfg(any(not(preload), preload = "tracer"))]
pub mod store;
#[cfg(any(not(preload), preload = "tracer"))]
#[expect(unsafe_code)]
pub mod sys;
#[cfg(any(not(preload), preload = "tracer"))]
pub mod text;
#[cfg(any(not(preload), preload = "virtual_gpu"))]
pub mod virtual_gpu;
