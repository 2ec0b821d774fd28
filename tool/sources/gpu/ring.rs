//! The memory of a queue, which the program, the runtime and the GPU share.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicU16, AtomicU64};

use super::packet::{INVALID, Packet};
use super::rocr;

// Offsets in `amd_queue_t`.
const WRITE_INDEX: usize = 56;
const READ_INDEX: usize = 128;
// Offsets and kinds of `amd_signal_t`.
const QUEUE_OF_DOORBELL: usize = 48;
const DOORBELL_KINDS: [i64; 2] = [-1, -2];

#[derive(Clone, Copy)]
pub struct Ring {
    pub handle: rocr::Queue,
    pub doorbell: u64,
    slots: *mut Packet,
    /// The size less one.
    mask: u64,
}

// SAFETY: the runtime's queues may be used from any thread.
unsafe impl Send for Ring {}
// SAFETY: as above.
unsafe impl Sync for Ring {}

impl Ring {
    /// # Safety
    /// `handle` must be a queue of the runtime's, and live for as long as the result is used.
    pub unsafe fn of(handle: rocr::Queue) -> Self {
        // SAFETY: by the caller's promise.
        let head = unsafe { &*handle };
        Self { handle, doorbell: head.doorbell, slots: head.ring, mask: u64::from(head.size) - 1 }
    }

    /// The queue that a GPU reads, under its own handle: a counted queue's handle is a dead copy.
    /// `None` for a soft queue and for an intercept queue, whose doorbells are ordinary signals.
    ///
    /// # Safety
    /// As for [`Ring::of`].
    pub unsafe fn of_hardware(handle: rocr::Queue) -> Option<Self> {
        // SAFETY: by the caller's promise. A doorbell's handle is the address of its structure.
        unsafe {
            let doorbell = (*handle).doorbell as *const i64;
            let real = *doorbell.byte_add(QUEUE_OF_DOORBELL).cast::<rocr::Queue>();
            (DOORBELL_KINDS.contains(&*doorbell) && !real.is_null()).then(|| Self::of(real))
        }
    }

    pub fn size(&self) -> u64 {
        self.mask + 1
    }

    /// The runtime's id, which it never gives twice.
    pub fn id(&self) -> u64 {
        // SAFETY: the queue is live.
        unsafe { (*self.handle).id }
    }

    /// The index that the GPU reads. Like [`Ring::read_index`], it has a meaning on hardware only.
    #[inline(always)]
    pub fn write_index(&self) -> &AtomicU64 {
        // SAFETY: every queue of the runtime's is an `amd_queue_t`.
        unsafe { AtomicU64::from_ptr(self.handle.byte_add(WRITE_INDEX).cast()) }
    }

    #[inline(always)]
    pub fn read_index(&self) -> u64 {
        // SAFETY: as above.
        unsafe { AtomicU64::from_ptr(self.handle.byte_add(READ_INDEX).cast()) }.load(Acquire)
    }

    #[inline(always)]
    fn slot(&self, index: u64) -> *mut Packet {
        self.slots.wrapping_add((index & self.mask) as usize)
    }

    #[inline(always)]
    fn header(&self, index: u64) -> &AtomicU16 {
        // SAFETY: the slot is in the ring, and starts with its header.
        unsafe { AtomicU16::from_ptr(self.slot(index).cast()) }
    }

    #[inline(always)]
    pub fn packet_type(&self, index: u64) -> u8 {
        self.header(index).load(Acquire) as u8
    }

    /// `None` until the producer has set the header.
    ///
    /// # Safety
    /// The slot must be reserved, free of the last lap, and hidden from the GPU and other publishers.
    #[inline(always)]
    pub unsafe fn packet_if_ready<'a>(&self, index: u64) -> Option<&'a mut Packet> {
        let slot = self.slot(index);
        // SAFETY: the slot is in the ring. With a valid header, nobody else touches it.
        unsafe {
            (AtomicU16::from_ptr(slot.cast()).load(Acquire) as u8 != INVALID).then(|| &mut *slot)
        }
    }

    /// What a slot holds now. The GPU may be freeing it.
    pub fn peek(&self, index: u64) -> Packet {
        // SAFETY: the slot is in the ring, and any bytes make a packet.
        unsafe { self.slot(index).read_volatile() }
    }

    /// # Safety
    /// The slot must be free, and the caller's to fill.
    pub unsafe fn write(&self, index: u64, mut packet: Packet) {
        let header = std::mem::replace(&mut packet.header, INVALID.into());
        // SAFETY: by the caller's promise.
        unsafe { self.slot(index).write_volatile(packet) };
        fence_writes();
        self.header(index).store(header, Release);
    }
}

/// Writes to a ring in device memory are combined, and would otherwise be passed by later ones.
#[inline(always)]
pub fn fence_writes() {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { std::arch::x86_64::_mm_sfence() };
}
