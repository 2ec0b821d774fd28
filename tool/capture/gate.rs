//! Whether the process records right now: one word of its status file, read by every traced call.
//!
//! `rocprof-rs ctl` and the launcher's periods change it from outside, through the file.

use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering::Relaxed};

/// Set by `ctl stop`, outside a period, and by `roctxProfilerPause`.
pub const PAUSED: u32 = 1;
/// Set while no range of the name given to `--range` is open.
pub const OUTSIDE_RANGE: u32 = 2;

/// Open, so that the first call goes on to start the process's trace, which installs the real word.
static BEFORE_START: AtomicU32 = AtomicU32::new(0);
static WORD: AtomicPtr<AtomicU32> = AtomicPtr::new((&raw const BEFORE_START).cast_mut());

#[inline(always)]
#[expect(unsafe_code)]
pub fn is_open() -> bool {
    // SAFETY: the pointer comes from a static reference, and a forked child resets it.
    unsafe { &*WORD.load(Relaxed) }.load(Relaxed) == 0
}

pub fn install(word: &'static AtomicU32) {
    WORD.store(std::ptr::from_ref(word).cast_mut(), Relaxed);
}

/// For a forked child, which does not inherit the status file's mapping.
pub fn reset() {
    install(&BEFORE_START);
}

/// Sets or clears one of the reasons not to record. Returns whether that has closed or opened the gate.
pub fn set(word: &AtomicU32, reason: u32, applies: bool) -> bool {
    if applies {
        word.fetch_or(reason, Relaxed) == 0
    } else {
        word.fetch_and(!reason, Relaxed) == reason
    }
}
