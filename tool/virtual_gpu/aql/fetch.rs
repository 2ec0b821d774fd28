//! The device's copy of a ring. It is taken as early as a GPU may take it, so that a producer that
//! publishes a packet before it is final gets caught.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::super::Fault;
use super::super::ring::Ring;
use super::PACKET_BYTES;
use super::packet::{INVALID, Packet};

/// The packets from the read index on.
pub struct Fetched(VecDeque<Packet>);

/// A ring's size is a power of two.
fn slot(ring: &Ring, index: u64) -> u64 {
    index.wrapping_mul(PACKET_BYTES) & (ring.bytes.len() - 1)
}

impl Fetched {
    pub fn new(ring_bytes: u64) -> Self {
        Self(VecDeque::with_capacity((ring_bytes / PACKET_BYTES) as usize))
    }

    /// Checks the doorbell, and copies the packets that have been published since the last call.
    pub fn poll(&mut self, ring: &mut Ring) -> Result<(), Fault> {
        if let Some(value) = ring.answer_doorbell()
            && value >= ring.limit
        {
            let Ring { id, limit, .. } = ring;
            return Err(Fault(format!(
                "queue {id}: the doorbell was rung with {value}, which is not below the write \
                 index {limit}"
            )));
        }
        if self.0.is_empty() {
            // Starts again at the front of the buffer, which is still in the cache.
            self.0.clear();
        }
        let end = ring.written().min(ring.next + ring.bytes.len() / PACKET_BYTES);
        for index in ring.next + self.0.len() as u64..end {
            let at = slot(ring, index);
            if ring.bytes.atomic::<AtomicU16>(at).load(Acquire) as u8 == INVALID {
                break;
            }
            self.0.push_back(Packet(ring.bytes.read(at)));
        }
        Ok(())
    }

    /// The packet this far after the read index.
    pub fn get(&self, distance: u64) -> Option<&Packet> {
        self.0.get(distance as usize)
    }

    /// Faults unless the packet at the read index is in the ring as it was fetched.
    pub fn verify_head(&self, ring: &Ring) -> Result<(), Fault> {
        let found: [u64; 8] = ring.bytes.read(slot(ring, ring.next));
        let Packet(fetched) = &self.0[0];
        let Some(word) = (0..8).find(|&word| found[word] != fetched[word]) else { return Ok(()) };
        let (Ring { id, next, .. }, was, is) = (ring, fetched[word], found[word]);
        let offset = word as u32 * 8 + (was ^ is).trailing_zeros() / 8;
        Err(Fault(format!(
            "queue {id}: packet {next} changed at byte {offset} after it was fetched (its word \
             {word} was {was:#x} and is {is:#x})"
        )))
    }

    /// Hands the slot at the read index back to the producers.
    pub fn free_head(&mut self, ring: &mut Ring) {
        self.0.pop_front();
        ring.bytes.atomic::<AtomicU16>(slot(ring, ring.next)).store(INVALID.into(), Release);
        ring.advance(1);
    }
}
