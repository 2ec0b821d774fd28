//! The calling thread's `errno`, which the program must find as it left it.

use std::ffi::c_int;

#[derive(Clone, Copy)]
pub struct Errno(pub c_int);

impl Errno {
    pub fn save() -> Self {
        // SAFETY: glibc returns the calling thread's variable.
        Self(unsafe { *libc::__errno_location() })
    }

    pub fn restore(self) {
        // SAFETY: as above.
        unsafe { *libc::__errno_location() = self.0 };
    }
}
