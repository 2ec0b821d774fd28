//! The small library that the launcher names first in `HSA_TOOLS_LIB`, if that names other tools.
//!
//! Some of the tracer's hooks belong below those tools and the others above, but the runtime hands its
//! table to each library only once.

use std::ffi::{c_char, c_void};

/// Does nothing in a process that has inherited this library's name without the tracer.
///
/// # Safety
/// `root` must be the runtime's `HsaApiTable`.
#[cfg_attr(preload, unsafe(no_mangle))]
#[allow(non_snake_case, reason = "the runtime looks for this name")]
pub unsafe extern "C" fn OnLoad(
    root: *const c_void,
    _: u64,
    _: u64,
    _: *const *const c_char,
) -> bool {
    type Hook = unsafe extern "C" fn(*const c_void);
    // SAFETY: the name is a C string, and the tracer's function has this type.
    unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, c"rocprof_rs_before_tools".as_ptr());
        if let Some(hook) = std::mem::transmute::<*mut c_void, Option<Hook>>(address) {
            hook(root);
        }
    }
    true
}
