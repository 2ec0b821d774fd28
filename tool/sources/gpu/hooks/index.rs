//! The functions through which a program reserves a queue's slots and rings its doorbell.
//!
//! There is a set of them for each of the [`crate::sources::gpu::layers`], and only the top one acts.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use crate::capture::{Thread, notice};
use crate::sources::gpu::below::{
    Add, FUNCTIONS, LAYERS, LINKS, LOAD, Load, SignalStore, Store, TOP,
};
use crate::sources::gpu::queues::{self, HARDWARE, WRAPPED};
use crate::sources::gpu::ring::Ring;
use crate::sources::gpu::rocr::Queue;
use crate::sources::gpu::timing::has_shared;
use crate::sources::gpu::{Gpu, launches};
use crate::sys::thread::as_guest;

type Swap = unsafe extern "C-unwind" fn(Queue, u64, u64) -> u64;

pub fn hooks() -> [[*const (); FUNCTIONS.len()]; LAYERS] {
    [hooks_of::<0>(), hooks_of::<1>(), hooks_of::<2>(), hooks_of::<3>()]
}

fn hooks_of<const LAYER: usize>() -> [*const (); FUNCTIONS.len()] {
    macro_rules! list {
        ($($hook:ident: $($slot:literal)*;)*) => { [$($($hook::<LAYER, $slot> as *const ()),*),*] };
    }
    list!(load: 0 1; store: 2 3; swap: 4 5 6 7; add: 8 9 10 11; signal_store: 12 13 14 15;)
}

/// # Safety
/// `handle` must be a live queue, as it must for the runtime's own functions.
#[inline(always)]
unsafe fn watched<'a>(layer: usize, handle: Queue) -> Option<&'a queues::Queue> {
    // SAFETY: by the caller's promise.
    unsafe { HARDWARE.get((*handle).doorbell) }.filter(|_| TOP.load(Relaxed) == layer)
}

unsafe extern "C-unwind" fn load<const LAYER: usize, const SLOT: usize>(handle: Queue) -> u64 {
    // SAFETY: the caller's queue, and the caller's call.
    unsafe {
        match watched(LAYER, handle) {
            Some(queue) => queue.load(),
            None => LINKS[LAYER][SLOT].next::<Load>()(handle),
        }
    }
}

unsafe extern "C-unwind" fn store<const LAYER: usize, const SLOT: usize>(
    handle: Queue,
    value: u64,
) {
    // SAFETY: as above.
    unsafe {
        if let Some(queue) = watched(LAYER, handle) {
            return queue.store(value);
        }
        if TOP.load(Relaxed) == LAYER {
            file_unwatched(handle, LINKS[LAYER][LOAD].next::<Load>()(handle)..value);
        }
        LINKS[LAYER][SLOT].next::<Store>()(handle, value)
    }
}

unsafe extern "C-unwind" fn swap<const LAYER: usize, const SLOT: usize>(
    handle: Queue,
    expected: u64,
    value: u64,
) -> u64 {
    // SAFETY: as above.
    unsafe {
        if let Some(queue) = watched(LAYER, handle) {
            return queue.compare_and_swap(expected, value);
        }
        let found = LINKS[LAYER][SLOT].next::<Swap>()(handle, expected, value);
        if found == expected && TOP.load(Relaxed) == LAYER {
            file_unwatched(handle, expected..value);
        }
        found
    }
}

unsafe extern "C-unwind" fn add<const LAYER: usize, const SLOT: usize>(
    handle: Queue,
    count: u64,
) -> u64 {
    // SAFETY: as above.
    unsafe {
        match watched(LAYER, handle) {
            Some(queue) => queue.add(count),
            None => add_unwatched(handle, count, LINKS[LAYER][SLOT].next(), LAYER),
        }
    }
}

/// Apart from [`add`], so that it needs no stack frame.
#[inline(never)]
unsafe extern "C-unwind" fn add_unwatched(
    handle: Queue,
    count: u64,
    next: Add,
    layer: usize,
) -> u64 {
    // SAFETY: as above.
    unsafe {
        let first = next(handle, count);
        if TOP.load(Relaxed) == layer {
            file_unwatched(handle, first..first.wrapping_add(count));
        }
        first
    }
}

/// For a queue whose write index is not ours.
///
/// # Safety
/// As for [`watched`].
#[inline(never)]
unsafe fn file_unwatched(handle: Queue, packets: Range<u64>) {
    static REPORTED: AtomicBool = AtomicBool::new(false);
    // SAFETY: by the caller's promise.
    let (wrapped, is_hardware) =
        unsafe { (WRAPPED.get((*handle).doorbell), Ring::of_hardware(handle).is_some()) };
    if let Some(queue) = wrapped {
        queue.file(packets);
    } else if is_hardware && Gpu::get().is_some() && !REPORTED.load(Acquire) {
        REPORTED.store(true, Relaxed);
        let text =
            "the program uses a queue that we did not see made, whose kernels are not recorded";
        as_guest(|| notice("gpu", true, text));
    }
}

unsafe extern "C-unwind" fn signal_store<const LAYER: usize, const SLOT: usize>(
    signal: u64,
    value: i64,
) {
    // SAFETY: a doorbell that is rung belongs to a live queue; and the caller's call.
    unsafe {
        let (queue, next) = (HARDWARE.get(signal), LINKS[LAYER][SLOT].next::<SignalStore>());
        match queue {
            Some(queue) if TOP.load(Relaxed) == LAYER => queue.ring(value as u64),
            None if !has_shared() && !queues::has_wrapped() => next(signal, value),
            _ => store_with_care(signal, value, next, LAYER),
        }
    }
}

#[inline(never)]
unsafe extern "C-unwind" fn store_with_care(
    signal: u64,
    value: i64,
    next: SignalStore,
    layer: usize,
) {
    // SAFETY: as above.
    unsafe {
        if let Some(queue) = HARDWARE.get(signal) {
            queue.follow_unless_publishing();
        } else if let Some(queue) = WRAPPED.get(signal) {
            let may_be_kernel = queue.may_be_kernel(value as u64);
            next(signal, value);
            return launches::note_doorbell(Thread::known(), may_be_kernel);
        } else if TOP.load(Relaxed) == layer {
            super::changes::before_change(signal);
        }
        next(signal, value)
    }
}
