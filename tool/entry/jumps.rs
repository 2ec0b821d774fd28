//! The C library's jumps, by which a program can leave a traced call without its returning.

use std::ffi::{CStr, c_int};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::capture::Thread;
use crate::sys::elf;
use crate::sys::stack::Jump;

/// A function that comes after ours in the search order.
pub struct Next(&'static CStr, AtomicUsize);

impl Next {
    pub const fn new(name: &'static CStr) -> Self {
        Self(name, AtomicUsize::new(0))
    }

    /// The first call is not safe in a signal handler, so the constructor makes it.
    pub fn address(&self) -> usize {
        if self.1.load(Relaxed) == 0 {
            self.1.store(elf::next_definition(self.0), Relaxed);
        }
        self.1.load(Relaxed)
    }
}

static NEXT: [Next; 5] = [
    Next::new(c"longjmp"),
    Next::new(c"_longjmp"),
    Next::new(c"siglongjmp"),
    Next::new(c"__longjmp_chk"),
    Next::new(c"setcontext"),
];

pub fn look_up() {
    NEXT.iter().for_each(|next| _ = next.address());
}

macro_rules! jumps {
    ($($index:literal $name:ident)*) => {$(
        /// # Safety
        /// As for the C library's function.
        #[cfg_attr(preload, unsafe(no_mangle))]
        pub unsafe extern "C" fn $name(buffer: *const usize, value: c_int) -> ! {
            type Function = unsafe extern "C" fn(*const usize, c_int) -> !;
            // SAFETY: the arguments are the caller's, and the C library defines the function.
            unsafe {
                if let Some(thread) = Thread::known() {
                    thread.before_jump(Jump::target_in_buffer(buffer));
                }
                std::mem::transmute::<usize, Function>(NEXT[$index].address())(buffer, value)
            }
        }
    )*};
}
jumps!(0 longjmp 1 _longjmp 2 siglongjmp 3 __longjmp_chk);

/// # Safety
/// As for the C library's function.
#[cfg_attr(preload, unsafe(no_mangle))]
pub unsafe extern "C" fn setcontext(context: *const libc::ucontext_t) -> c_int {
    type Function = unsafe extern "C" fn(*const libc::ucontext_t) -> c_int;
    // SAFETY: as above.
    unsafe {
        if let Some(thread) = Thread::known() {
            thread.before_jump((*context).uc_mcontext.gregs[libc::REG_RSP as usize] as usize);
        }
        std::mem::transmute::<usize, Function>(NEXT[4].address())(context)
    }
}
