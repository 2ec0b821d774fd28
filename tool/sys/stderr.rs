//! The few lines that we write to the program's standard error.

use std::io;
use std::sync::OnceLock;

use super::fs::identify;
use super::signals::without_raising;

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
    let _ = without_raising(|| {
        // SAFETY: the pointer and the length describe `line`.
        let written = unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) };
        if written < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    });
}
