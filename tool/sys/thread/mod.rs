//! The program's threads as we run on them, and threads of our own.

mod guest;
mod own;

pub use self::guest::{as_brief_guest, as_guest, as_sole_guest, sheltered};
pub use self::own::{can_spawn, forget_own_threads, spawn, spawn_unseen, watch_main_thread};

pub fn id() -> u32 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

pub fn handle() -> libc::pthread_t {
    // SAFETY: the call has no preconditions.
    unsafe { libc::pthread_self() }
}

/// A thread's name as the kernel keeps it, padded with zeros.
pub type Name = [u8; 16];

pub fn name() -> Name {
    let mut name = Name::default();
    // SAFETY: the kernel writes at most 16 bytes.
    unsafe { libc::syscall(libc::SYS_prctl, libc::PR_GET_NAME, name.as_mut_ptr()) };
    name
}
