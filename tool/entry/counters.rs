//! How the SDK's tool library and `rocprof-rs monitor` reach the counters.

use std::ffi::c_char;

use crate::sources::counters::watch::{self, Watcher};
use crate::sources::counters::{abi, client};

/// What [`super::sdk_tool`] calls.
#[cfg_attr(preload, unsafe(no_mangle))]
pub extern "C" fn rocprof_rs_configure(
    _version: u32,
    _version_text: *const c_char,
    _priority: u32,
    id: Option<&mut abi::ClientId>,
) -> Option<&'static abi::ConfigureResult> {
    client::introduce(id?)
}

#[cfg_attr(preload, unsafe(no_mangle))]
pub extern "C" fn rocprof_rs_watch_samples(watcher: &'static Watcher) {
    watch::set_watcher(watcher);
}
