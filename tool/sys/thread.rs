//! The calling thread: its `errno`, its one word of fast storage, and threads of our own.

use std::arch::{asm, global_asm};
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub fn id() -> u32 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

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

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, previous: *mut c_int) -> c_int;
}

/// Runs our own work on one of the program's threads: `errno` is kept, the thread cannot be
/// cancelled in our system calls, and a panic ends here, as `None`.
pub fn as_guest<T>(work: impl FnOnce() -> T) -> Option<T> {
    const CANCEL_DISABLE: c_int = 1;
    let mut state = 0;
    // SAFETY: `state` is a valid place for the previous state.
    unsafe { pthread_setcancelstate(CANCEL_DISABLE, &mut state) };
    let result = as_brief_guest(work);
    // SAFETY: as above.
    unsafe { pthread_setcancelstate(state, &mut state) };
    result
}

/// The same for the work of every packet, where switching cancellation off would cost too much.
/// Whatever in it opens, reads, writes or sleeps must go through [`as_guest`].
#[inline]
pub fn as_brief_guest<T>(work: impl FnOnce() -> T) -> Option<T> {
    let errno = Errno::save();
    let result = catch_unwind(AssertUnwindSafe(work)).ok();
    errno.restore();
    result
}

/// As [`as_guest`], for work that takes locks. It is skipped if the thread is in such work already,
/// as it is when a signal handler that has interrupted it calls `exit`.
pub fn as_sole_guest<T>(work: impl FnOnce() -> T) -> Option<T> {
    thread_local! {
        static INSIDE: Cell<bool> = const { Cell::new(false) };
    }
    if INSIDE.replace(true) {
        return None;
    }
    let result = as_guest(work);
    INSIDE.set(false);
    result
}

/// Starts a thread of ours, on which none of the program's signals can land.
pub fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<std::thread::JoinHandle<T>> {
    // Demangling recurses deeply; only the pages that are touched cost anything.
    const STACK: usize = 16 << 20;
    let (mut all, mut previous) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: `sigfillset` fills `all` before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), previous.as_mut_ptr());
    }
    let thread = std::thread::Builder::new().name(name.into()).stack_size(STACK).spawn(work);
    // SAFETY: the first call filled `previous`.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, previous.as_ptr(), std::ptr::null_mut()) };
    thread
}

// `thread_local!` in a shared library calls `__tls_get_addr`, which costs time on every traced call
// and can allocate after a `dlopen`. Stable Rust cannot ask for the initial-exec model, so the word
// is declared here. It is weak because the command links this code too.
global_asm!(
    ".section .tbss,\"awT\",@nobits",
    ".balign 8",
    ".weak rocprof_rs_thread_word",
    ".hidden rocprof_rs_thread_word",
    ".type rocprof_rs_thread_word,@object",
    "rocprof_rs_thread_word: .zero 8",
    ".text",
);

/// The calling thread's word, 0 until it is set.
#[inline(always)]
pub fn word() -> usize {
    let value;
    // SAFETY: this reads the thread's own copy of the word declared above.
    unsafe {
        asm!(
            "mov {0}, qword ptr [rip + rocprof_rs_thread_word@GOTTPOFF]",
            "mov {0}, qword ptr fs:[{0}]",
            out(reg) value,
            options(nostack, readonly, preserves_flags),
        );
    }
    value
}

pub fn set_word(value: usize) {
    // SAFETY: this writes the thread's own copy of the word declared above.
    unsafe {
        asm!(
            "mov {0}, qword ptr [rip + rocprof_rs_thread_word@GOTTPOFF]",
            "mov qword ptr fs:[{0}], {1}",
            out(reg) _,
            in(reg) value,
            options(nostack, preserves_flags),
        );
    }
}

/// Calls a function when a thread ends, after the destructors of its C++ `thread_local`s.
pub struct ExitHook(libc::pthread_key_t);

impl ExitHook {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_that_takes_locks_is_not_entered_twice() {
        assert_eq!(as_sole_guest(|| as_sole_guest(|| 1)), Some(None));
        assert_eq!(as_sole_guest(|| 2), Some(2));
    }

    #[test]
    fn neither_a_panic_nor_our_errno_reaches_the_program() {
        Errno(libc::EDOM).restore();
        let failed = as_guest(|| {
            Errno(libc::ENOSPC).restore();
            panic!("a bug of ours")
        });
        assert_eq!((failed, Errno::save().0), (None::<()>, libc::EDOM));
    }
}
