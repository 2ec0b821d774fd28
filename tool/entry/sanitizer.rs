//! What AddressSanitizer asks the program before it starts.

use std::ffi::{CStr, CString, c_char};

use crate::sys::elf;

/// The launcher says the same in `ASAN_OPTIONS`, but test scripts often overwrite that. A library of
/// the program's may have options of its own.
#[cfg_attr(preload, unsafe(no_mangle))]
pub extern "C" fn __asan_default_options() -> *const c_char {
    let next = elf::next_definition(c"__asan_default_options");
    // SAFETY: that is null or a function of this type, which returns a string.
    let theirs = unsafe {
        let next: Option<extern "C" fn() -> *const c_char> = std::mem::transmute(next);
        next.map(|next| next()).filter(|text| !text.is_null()).map(|text| CStr::from_ptr(text))
    };
    let both = [b"verify_asan_link_order=0:", theirs.unwrap_or_default().to_bytes()].concat();
    CString::new(both).unwrap_or_default().into_raw()
}
