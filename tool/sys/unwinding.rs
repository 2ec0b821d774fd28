//! Lets a thread's cancellation or exit pass through our code at any instruction.
//!
//! The C library ends a thread by unwinding its stack, and can start that in a signal handler. Rust
//! aborts if a function with a guard is unwound anywhere but at a call, and if `catch_unwind` stops it.
//! So we stand in for Rust's personality routine, and treat such an unwinding as a jump, which runs no
//! guard either.

use std::arch::asm;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

type Personality = unsafe extern "C" fn(c_int, c_int, u64, *mut c_void, *mut c_void) -> c_int;

static REPLACED: OnceLock<(Personality, fn())> = OnceLock::new();

/// `on_thread_end` is called for each frame of ours that is passed.
pub fn let_thread_ends_pass(on_thread_end: fn()) {
    let place: *mut Personality;
    // SAFETY: the compiler puts this writable word into each library, and the unwinder reaches the
    // routine of that library's frames through it. Ours has the same type.
    unsafe {
        asm!("lea {}, [rip + DW.ref.rust_eh_personality]", out(reg) place, options(nostack, nomem));
        if REPLACED.set((place.read(), on_thread_end)).is_ok() {
            place.write(personality);
        }
    }
}

unsafe extern "C" fn personality(
    version: c_int,
    actions: c_int,
    class: u64,
    exception: *mut c_void,
    context: *mut c_void,
) -> c_int {
    const FORCED: c_int = 8;
    const CONTINUE: c_int = 8;
    match REPLACED.get() {
        // SAFETY: the arguments are the unwinder's.
        Some((rust, _)) if actions & FORCED == 0 => unsafe {
            return rust(version, actions, class, exception, context);
        },
        Some((_, on_thread_end)) => on_thread_end(),
        None => {}
    }
    CONTINUE
}
