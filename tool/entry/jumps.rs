//! The C library's jumps, by which a program can leave a traced call without its returning.

use std::ffi::c_int;

use super::next::Next;
use crate::capture::Thread;
use crate::sys::stack::Jump;

macro_rules! jumps {
    ($($next:ident $name:ident)*) => {$(
        /// # Safety
        /// As for the C library's function.
        #[cfg_attr(preload, unsafe(no_mangle))]
        pub unsafe extern "C" fn $name(buffer: *const usize, value: c_int) -> ! {
            type Function = unsafe extern "C" fn(*const usize, c_int) -> !;
            // SAFETY: the arguments are the caller's, and the C library defines the function.
            unsafe {
                if let Some(thread) = Thread::known().filter(|thread| thread.is_in_call())
                    && let Some(target) = Jump::target_in_buffer(buffer)
                {
                    thread.before_jump(target);
                }
                std::mem::transmute::<usize, Function>(Next::$next.address())(buffer, value)
            }
        }
    )*};
}
jumps!(Jump longjmp PlainJump _longjmp SignalJump siglongjmp CheckedJump __longjmp_chk);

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
        std::mem::transmute::<usize, Function>(Next::SetContext.address())(context)
    }
}

/// It leaves no frame of its own, since the context that it saves may be resumed more than once.
///
/// # Safety
/// As for the C library's function.
#[cfg_attr(preload, unsafe(no_mangle))]
#[unsafe(naked)]
pub unsafe extern "C" fn swapcontext(
    _: *mut libc::ucontext_t,
    _: *const libc::ucontext_t,
) -> c_int {
    extern "C" fn prepare() -> usize {
        Thread::known().into_iter().for_each(Thread::before_switch);
        Next::SwapContext.address()
    }
    std::arch::naked_asm!(
        "push rdi", "push rsi", "push rsi", "call {}", "pop rsi", "pop rsi", "pop rdi", "jmp rax",
        sym prepare
    )
}
