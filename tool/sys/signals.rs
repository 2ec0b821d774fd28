//! The calling thread's signal mask. It is set by the system call itself, which is safe in a handler
//! and reaches the two signals that the C library keeps for itself.

use std::ffi::c_int;
use std::io;
use std::ptr;

use super::local::Word;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Mask(pub u64);

impl Mask {
    pub const EMPTY: Self = Self(0);

    /// All but those that an instruction raises: blocked, they would end the process.
    pub const ASYNCHRONOUS: Self = Self(
        !Self::of(&[
            libc::SIGSEGV,
            libc::SIGBUS,
            libc::SIGILL,
            libc::SIGFPE,
            libc::SIGTRAP,
            libc::SIGSYS,
        ])
        .0,
    );

    const fn of(signals: &[c_int]) -> Self {
        match signals {
            [] => Self::EMPTY,
            [first, rest @ ..] => Self(1 << (*first - 1) | Self::of(rest).0),
        }
    }

    pub fn current() -> Self {
        Self::EMPTY.block()
    }

    /// Adds these to the blocked signals, and returns the mask as it was.
    pub fn block(self) -> Self {
        self.apply(libc::SIG_BLOCK)
    }

    pub fn restore(self) {
        self.apply(libc::SIG_SETMASK);
    }

    fn apply(self, how: c_int) -> Self {
        let mut before = 0u64;
        // SAFETY: both pointers lead to a mask of the size that is given.
        unsafe { libc::syscall(libc::SYS_rt_sigprocmask, how, &self.0, &mut before, 8usize) };
        Self(before)
    }

    fn pending() -> Self {
        let mut pending = 0u64;
        // SAFETY: as above.
        unsafe { libc::syscall(libc::SYS_rt_sigpending, &mut pending, 8usize) };
        Self(pending)
    }

    fn discard_one(self) {
        let at_once = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        let no_details = ptr::null_mut::<libc::siginfo_t>();
        // SAFETY: as above; the details are optional.
        unsafe { libc::syscall(libc::SYS_rt_sigtimedwait, &self.0, no_details, &at_once, 8usize) };
    }
}

pub fn has_handler_that_blocks_nothing() -> bool {
    (1..=64).any(|signal: c_int| {
        let mut action = [0usize; 4];
        // SAFETY: the kernel's structure has four words: the handler, the flags and two more.
        unsafe { libc::syscall(libc::SYS_rt_sigaction, signal, 0usize, &mut action, 8usize) };
        let [handler, flags, ..] = action;
        // With SA_RESETHAND, the handler that runs is no longer the signal's.
        handler != libc::SIG_IGN && flags & libc::SA_NODEFER as usize != 0
    })
}

/// Runs a write of ours. The kernel answers one to a closed pipe or past `ulimit -f` with a signal
/// that ends the program, and one to the terminal of a background job with a signal that stops it.
pub fn without_raising<T>(write: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let before = Mask::of(&[libc::SIGPIPE, libc::SIGXFSZ, libc::SIGTTOU]).block();
    // Only a signal that the program blocks itself can be waiting for it.
    let blocked = before.0 & Mask::of(&[libc::SIGPIPE, libc::SIGXFSZ]).0;
    let waiting = if blocked == 0 { 0 } else { blocked & Mask::pending().0 };
    let result = discarding_signal(write, waiting);
    before.restore();
    result
}

/// The same for a write that was within the limits just now. Sheltered work needs no further call.
pub fn without_raising_by_race<T>(write: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    if Word::Sheltered.get() != 0 { discarding_signal(write, 0) } else { without_raising(write) }
}

fn discarding_signal<T>(write: impl FnOnce() -> io::Result<T>, waiting: u64) -> io::Result<T> {
    let result = write();
    let raised = match result.as_ref().err().and_then(io::Error::raw_os_error) {
        Some(libc::EPIPE) => Mask::of(&[libc::SIGPIPE]),
        Some(libc::EFBIG) => Mask::of(&[libc::SIGXFSZ]),
        _ => Mask::EMPTY,
    };
    if raised.0 & !waiting != 0 {
        raised.discard_one();
    }
    result
}
