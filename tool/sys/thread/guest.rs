//! Runs our own work on one of the program's threads, so that the program does not notice.

use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::sys::errno::Errno;
use crate::sys::local::Word;
use crate::sys::signals::Mask;
use crate::sys::{sanitizer, side_stack};

unsafe extern "C-unwind" {
    fn pthread_setcancelstate(state: c_int, previous: *mut c_int) -> c_int;
}

/// `errno` is kept, the thread cannot be cancelled in our system calls, and a panic ends here, as `None`.
pub fn as_guest<T>(work: impl FnOnce() -> T) -> Option<T> {
    const CANCEL_DISABLE: c_int = 1;
    let mut state = 0;
    // SAFETY: `state` is a valid place for the previous state.
    unsafe { pthread_setcancelstate(CANCEL_DISABLE, &mut state) };
    let result = sanitizer::without_leak_check(|| as_brief_guest(work));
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
    if Word::SoleGuest.get() != 0 {
        return None;
    }
    Word::SoleGuest.set(1);
    let result = as_guest(work);
    Word::SoleGuest.set(0);
    result
}

/// As [`as_guest`], for work that a signal handler may ask for. Signals wait meanwhile, so no handler
/// finds its locks taken or jumps out of it, and it has a stack of its own, since a handler's may be
/// tiny. That costs two system calls. It must not call a runtime, whose new threads would inherit
/// the mask.
pub fn sheltered<T>(work: impl FnOnce() -> T) -> Option<T> {
    if Word::Sheltered.get() != 0 {
        return as_brief_guest(work);
    }
    let mask = Mask::ASYNCHRONOUS.block();
    Word::Sheltered.set(1);
    let (mut work, mut result) = (Some(work), None);
    as_guest(|| side_stack::run(&mut || result = work.take().and_then(as_brief_guest)));
    Word::Sheltered.set(0);
    mask.restore();
    result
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
        let fail = || {
            Errno(libc::ENOSPC).restore();
            panic!("a bug of ours")
        };
        Errno(libc::EDOM).restore();
        assert_eq!((as_guest(fail), Errno::save().0), (None::<()>, libc::EDOM));
        assert_eq!((sheltered(fail), Errno::save().0), (None::<()>, libc::EDOM));
    }

    #[test]
    fn signals_wait_only_while_sheltered_work_runs() {
        let before = Mask::current();
        let inside = sheltered(|| [sheltered(Mask::current).unwrap(), Mask::current()]).unwrap();
        assert!(inside[0] == inside[1] && inside[0] != before && Mask::current() == before);
    }
}
