//! What a writer does while signal handlers can run, and so can jump out of it.
//!
//! A jump is to a writer what a kill is to its process: the staged bytes are valid at every instant,
//! and the rest can be worked out from them. Only a mutex would stay taken, so none is used here.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::Writer;
use crate::format::packet::{self, EVENT_HEADER};
use crate::sys;

/// Says whether the writer may close a packet without the lock of its file.
#[derive(Default)]
pub struct Privacy(AtomicU8);

const PRIVATE: u8 = 0;
const TURNING: u8 = 1;
const WATCHED: u8 = 2;

impl Privacy {
    /// For another thread that wants to read the buffer. From then on the writer takes the lock.
    pub fn end(&self) -> Option<()> {
        let watch = || self.0.compare_exchange(PRIVATE, WATCHED, Acquire, Acquire);
        sys::retry(1000, || (watch() != Err(TURNING)).then_some(()))
    }
}

impl Writer {
    /// Opens a new packet if the present one cannot take a payload of `size` bytes, provided that
    /// this needs no system call. The event must follow at once.
    pub fn try_make_room(&mut self, size: usize, time: u64) {
        let size = EVENT_HEADER + size;
        if self.cursor + size <= self.limit {
            return;
        }
        let room = self.next_place(packet::header_size(self.handle.class) + size);
        let turn = || self.handle.privacy.0.compare_exchange(PRIVATE, TURNING, Acquire, Relaxed);
        if room.end <= self.clear_until && turn().is_ok() {
            self.open_packet(room, time);
            self.handle.privacy.0.store(PRIVATE, Release);
        }
    }

    /// After a jump out of [`Writer::try_make_room`] or [`Writer::try_append_and`], carries on from
    /// what is committed. Returns true if that is more than the writer knew of.
    pub fn resume(&mut self) -> bool {
        let committed = (self.head().committed.load(Relaxed) - self.base) as usize;
        let is_ahead = committed > self.cursor;
        let mut start = 0;
        // A packet that reaches past the commit was closed, but its padding was not committed.
        while let size @ 1.. = packet::size(self.bytes(start..committed))
            && start + size <= committed
        {
            start += size;
        }
        (self.packet, self.cursor, self.limit) = (start, committed, 0);
        let _ = self.handle.privacy.0.compare_exchange(TURNING, PRIVATE, Release, Relaxed);
        is_ahead
    }

    /// See [`sys::mapping::Mapping::cover`].
    pub fn cover(&self) {
        self.handle.slot.cover();
    }
}
