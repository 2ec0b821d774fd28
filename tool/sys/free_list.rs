//! A stack of unused blocks of memory that takes no lock, so a signal handler or a forked child can
//! use it whatever it has interrupted.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

/// A block's address has 47 bits, of which the lowest 4 are 0. The rest of the word counts changes,
/// so that a block which has left and come back is not taken for an unchanged list.
const ADDRESS_BITS: u32 = 43;
const ADDRESS: u64 = (1 << ADDRESS_BITS) - 1;

pub struct FreeList(AtomicU64);

impl FreeList {
    pub const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    /// # Safety
    /// `block` must be aligned to 16 bytes, have as many, be unused, and never be unmapped.
    pub unsafe fn push(&self, block: *mut u8) {
        let _ = self.0.fetch_update(AcqRel, Acquire, |head| {
            // SAFETY: by the caller's promise.
            unsafe { AtomicU64::from_ptr(block.cast()) }.store(head & ADDRESS, Relaxed);
            Some(succeed(head, block as u64 >> 4))
        });
    }

    pub fn pop(&self) -> Option<*mut u8> {
        let block = |head: u64| ((head & ADDRESS) << 4) as *mut u8;
        let head = self.0.fetch_update(AcqRel, Acquire, |head| {
            // SAFETY: the block is still mapped. If another thread has taken it, the update fails.
            let link = || unsafe { AtomicU64::from_ptr(block(head).cast()) }.load(Relaxed);
            (head & ADDRESS != 0).then(|| succeed(head, link() & ADDRESS))
        });
        head.ok().map(block)
    }
}

fn succeed(head: u64, first: u64) -> u64 {
    (head | ADDRESS).wrapping_add(1) | first
}
