//! A lock for a few instructions' work. Unlike a mutex it is released by a plain store, and it can
//! give up, so a signal handler that finds it taken by its own thread does not hang.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

#[repr(C)]
pub struct SpinLock<T> {
    taken: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: only the holder of the lock reaches the value.
unsafe impl<T: Send> Sync for SpinLock<T> {}

impl<T> SpinLock<T> {
    pub fn new(value: T) -> Self {
        Self { taken: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }

    #[inline(always)]
    pub fn try_lock(&self) -> Option<SpinGuard<'_, T>> {
        (!self.taken.swap(true, Acquire)).then(|| SpinGuard(self))
    }

    /// It may sleep, so the program's threads must call it as guests.
    pub fn lock_within(&self, milliseconds: u64) -> Option<SpinGuard<'_, T>> {
        const SPINS: u32 = 200;
        let attempt = || {
            (0..SPINS).find_map(|_| {
                std::hint::spin_loop();
                (!self.taken.load(Relaxed)).then(|| self.try_lock())?
            })
        };
        super::retry(milliseconds, attempt)
    }
}

#[repr(transparent)]
pub struct SpinGuard<'a, T>(&'a SpinLock<T>);

impl<T> Deref for SpinGuard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the lock is held.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for SpinGuard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the lock is held.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for SpinGuard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.taken.store(false, Release);
    }
}
