//! Globals that start afresh in a forked child.

use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

static GENERATION: AtomicU32 = AtomicU32::new(0);

/// Abandons the value of every [`ForkLocal`]. Other threads may have held its locks at the fork,
/// so it is neither used nor dropped again.
pub fn abandon_all() {
    GENERATION.fetch_add(1, Ordering::Relaxed);
}

/// Whether this process has run no `exec` since it was forked.
pub fn is_forked() -> bool {
    GENERATION.load(Ordering::Relaxed) != 0
}

/// A lazily made global that belongs to one process.
pub struct ForkLocal<T>(AtomicPtr<(u32, OnceLock<T>)>);

impl<T: Send + Sync + 'static> ForkLocal<T> {
    #[expect(clippy::new_without_default, reason = "only statics hold one")]
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline]
    pub fn get(&self) -> Option<&'static T> {
        Self::of_this_process(self.0.load(Ordering::Acquire))?.get()
    }

    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &'static T {
        loop {
            let seen = self.0.load(Ordering::Acquire);
            if let Some(cell) = Self::of_this_process(seen) {
                return cell.get_or_init(make);
            }
            // The loser of a race leaks its empty cell.
            let fresh = Box::leak(Box::new((GENERATION.load(Ordering::Relaxed), OnceLock::new())));
            let _ = self.0.compare_exchange(seen, fresh, Ordering::AcqRel, Ordering::Acquire);
        }
    }

    #[inline]
    fn of_this_process(pointer: *mut (u32, OnceLock<T>)) -> Option<&'static OnceLock<T>> {
        // SAFETY: the pointer is null or comes from `Box::leak`.
        let (generation, cell) = unsafe { pointer.as_ref() }?;
        (*generation == GENERATION.load(Ordering::Relaxed)).then_some(cell)
    }
}
