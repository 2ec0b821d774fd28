//! The few lines that we write to the program's standard error.

use std::mem::zeroed;
use std::sync::OnceLock;

use super::fs::identify;

/// What descriptor 2 was when the program started, if it was open.
static AT_START: OnceLock<Option<(u64, u64, u64)>> = OnceLock::new();

pub fn remember() {
    AT_START.get_or_init(|| identify(libc::STDERR_FILENO));
}

/// Writes one line without taking a lock, unless the program has given the number to another file.
pub fn say(message: &str) {
    if AT_START.get().is_some_and(|first| *first != identify(libc::STDERR_FILENO)) {
        return;
    }
    let line = format!("rocprof-rs: {message}\n");
    // SAFETY: the sets are zeroed, which is empty, and the pointer and length describe `line`.
    unsafe {
        // A closed pipe or `ulimit -f` would answer our write with a signal that ends the program.
        let (mut raised, mut previous) = (zeroed(), zeroed());
        libc::sigaddset(&mut raised, libc::SIGPIPE);
        libc::sigaddset(&mut raised, libc::SIGXFSZ);
        libc::pthread_sigmask(libc::SIG_BLOCK, &raised, &mut previous);
        let failed = libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) < 0;
        if failed && matches!(super::thread::Errno::save().0, libc::EPIPE | libc::EFBIG) {
            libc::sigtimedwait(&raised, std::ptr::null_mut(), &zeroed());
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &previous, std::ptr::null_mut());
    }
}
