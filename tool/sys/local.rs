//! What we keep for each thread, and the call at its end.

use std::arch::{asm, global_asm};
use std::ffi::c_void;

// `thread_local!` in a shared library calls `__tls_get_addr`, which costs time on every traced call
// and can allocate after a `dlopen`. Stable Rust cannot ask for the initial-exec model, so the words
// are declared here. They are weak because the command links this code too.
global_asm!(
    ".section .tbss,\"awT\",@nobits",
    ".balign 8",
    ".weak rocprof_rs_thread_words",
    ".hidden rocprof_rs_thread_words",
    ".type rocprof_rs_thread_words,@object",
    "rocprof_rs_thread_words: .zero {size}",
    ".text",
    size = const 8 * (Word::SoleGuest as usize + 1),
);

/// A word of which each thread has its own, 0 until it is set.
#[derive(Clone, Copy)]
pub enum Word {
    /// The address of its `Thread`.
    Traced,
    /// Its id in the trace, which outlasts that.
    TraceId,
    /// The part of its own stack that is known to be readable, and where that stack was found to end.
    StackLow,
    StackHigh,
    StackFloor,
    /// Set while it is in `hsa_shut_down`, until it has waited for that thread of the runtime's.
    AwaitsIpcServer,
    Sheltered,
    SoleGuest,
}

impl Word {
    #[inline(always)]
    fn offset(self) -> usize {
        let first: usize;
        // SAFETY: this reads where the loader has put the words, relative to the thread's pointer.
        unsafe {
            asm!(
                "mov {}, qword ptr [rip + rocprof_rs_thread_words@GOTTPOFF]",
                out(reg) first,
                options(nostack, pure, nomem, preserves_flags),
            );
        }
        first.wrapping_add(8 * self as usize)
    }

    #[inline(always)]
    pub fn get(self) -> usize {
        let value;
        // SAFETY: this reads the thread's own copy of a word declared above.
        unsafe {
            asm!(
                "mov {}, qword ptr fs:[{}]",
                lateout(reg) value,
                in(reg) self.offset(),
                options(nostack, readonly, preserves_flags),
            );
        }
        value
    }

    #[inline(always)]
    pub fn set(self, value: usize) {
        // SAFETY: this writes the thread's own copy of a word declared above.
        unsafe {
            asm!(
                "mov qword ptr fs:[{}], {}",
                in(reg) self.offset(),
                in(reg) value,
                options(nostack, preserves_flags),
            );
        }
    }
}

/// Calls a function when a thread ends, after the destructors of its C++ `thread_local`s.
pub struct ExitHook(libc::pthread_key_t);

impl ExitHook {
    /// Make it early: the C library allocates to arm any but the first 32 keys of a process.
    pub fn new(on_exit: unsafe extern "C" fn(*mut c_void)) -> Option<Self> {
        let mut key = 0;
        // SAFETY: `key` is a valid place for the result.
        (unsafe { libc::pthread_key_create(&mut key, Some(on_exit)) } == 0).then_some(Self(key))
    }

    /// Asks for the call at the end of this thread.
    pub fn arm(&self) {
        // SAFETY: the key is live, and the value is only tested against null.
        unsafe { libc::pthread_setspecific(self.0, std::ptr::dangling()) };
    }
}
