//! Thin, safe faces of the system calls and raw memory that the tracer needs.

pub mod code_map;
pub mod driver;
mod early_clock;
pub mod elf;
pub mod environment;
pub mod errno;
pub mod fork_local;
mod free_list;
pub mod fs;
pub mod heap;
pub mod image;
pub mod loads;
pub mod local;
pub mod mapping;
pub mod memory;
pub mod sanitizer;
mod side_stack;
pub mod signals;
pub mod sockets;
pub mod spin;
pub mod stack;
pub mod stack_words;
pub mod stderr;
pub mod thread;
pub mod unwinding;
pub mod wrappers;
pub mod wsl;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use self::stderr::say;

pub const PAGE: usize = 4096;

/// `CLOCK_BOOTTIME` in nanoseconds: the clock of the trace, and of HSA.
pub fn boot_time() -> u64 {
    time_on(libc::CLOCK_BOOTTIME)
}

#[inline(always)]
fn time_on(clock: libc::clockid_t) -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is a valid place for the result.
    unsafe { libc::clock_gettime(clock, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

#[inline(always)]
pub fn tsc() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { std::arch::x86_64::_rdtsc() }
}

/// Starts to fetch a cache line that is about to be written. Any address will do.
#[inline(always)]
pub fn prefetch<T>(place: *const T) {
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) place as usize, options(nostack, readonly, preserves_flags))
    };
}

pub fn user_id() -> u32 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::geteuid() }
}

/// The same for the command and for the tracer, of which only the first is deceived by `fakeroot`.
pub fn true_user_id() -> u32 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::syscall(libc::SYS_geteuid) as u32 }
}

/// The inode that stands for this process's pid namespace; 0 if `/proc` does not tell.
pub fn pid_namespace() -> u64 {
    use std::os::unix::fs::MetadataExt;
    std::fs::metadata("/proc/thread-self/ns/pid").map_or(0, |found| found.ino())
}

pub fn host_name() -> Vec<u8> {
    let mut name = [0u8; 256];
    // SAFETY: the buffer is one byte longer than the length given, so it stays terminated.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    name.into_iter().take_while(|&byte| byte != 0).collect()
}

/// Locks, even after a panic: a guest carries on with what it has.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Locks unless that takes a second. Exit handlers use it, because a signal handler can call
/// `exit` on the very thread that holds the lock.
pub fn lock_soon<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    retry(1000, || match mutex.try_lock() {
        Ok(guard) => Some(guard),
        Err(std::sync::TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(std::sync::TryLockError::WouldBlock) => None,
    })
}

/// Polls until `attempt` succeeds or `milliseconds` have passed. Safe in a signal handler.
pub fn retry<T>(milliseconds: u64, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = boot_time() + milliseconds * 1_000_000;
    loop {
        let expired = boot_time() >= deadline;
        let result = attempt();
        if result.is_some() || expired {
            return result;
        }
        std::thread::sleep(std::time::Duration::from_micros(100));
    }
}
