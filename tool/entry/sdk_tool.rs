//! The small library that makes us a tool of rocprofiler-sdk. `counters::client` says why it is
//! separate.

use std::ffi::{c_char, c_void};

type Configure = unsafe extern "C" fn(u32, *const c_char, u32, *mut c_void) -> *const c_void;

/// Declines in a process that has inherited this library's name without the tracer.
///
/// # Safety
/// The arguments must be as the SDK documents them.
#[cfg_attr(preload, unsafe(no_mangle))]
pub unsafe extern "C" fn rocprofiler_configure(
    version: u32,
    version_text: *const c_char,
    priority: u32,
    id: *mut c_void,
) -> *const c_void {
    // SAFETY: the name is a C string, and the tracer's function has this same signature.
    unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, c"rocprof_rs_configure".as_ptr());
        match std::mem::transmute::<*mut c_void, Option<Configure>>(address) {
            Some(configure) => configure(version, version_text, priority, id),
            None => std::ptr::null(),
        }
    }
}
