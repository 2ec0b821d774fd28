//! The ways to name a thread. A name is recorded at once, since a crash may be the next thing.

use std::ffi::{c_char, c_int};

use super::life::this_process;
use super::next::Next;

/// # Safety
/// As for the C library's function.
#[cfg_attr(preload, unsafe(no_mangle))]
pub unsafe extern "C" fn pthread_setname_np(thread: libc::pthread_t, name: *const c_char) -> c_int {
    type Function = unsafe extern "C" fn(libc::pthread_t, *const c_char) -> c_int;
    // SAFETY: the arguments are the caller's, and the C library defines the function.
    let status =
        unsafe { std::mem::transmute::<usize, Function>(Next::SetName.address())(thread, name) };
    note_name_of(thread);
    status
}

/// # Safety
/// As for the C library's function, whose variadic arguments arrive in the same registers.
#[cfg_attr(preload, unsafe(no_mangle))]
pub unsafe extern "C" fn prctl(option: c_int, a: usize, b: usize, c: usize, d: usize) -> c_int {
    type Function = unsafe extern "C" fn(c_int, ...) -> c_int;
    // SAFETY: as above.
    unsafe {
        let status =
            std::mem::transmute::<usize, Function>(Next::Control.address())(option, a, b, c, d);
        if option == libc::PR_SET_NAME {
            note_name_of(libc::pthread_self());
        }
        status
    }
}

fn note_name_of(thread: libc::pthread_t) {
    if let Some(process) = this_process() {
        process.name_threads(|roster, record| roster.read_names(record, Some(thread)));
    }
}
