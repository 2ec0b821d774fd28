//! What AQL and SDMA queues have in common.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};

use super::clock::GpuClock;
use super::events::Events;
use super::kernels::Kernels;
use super::log::Log;
use super::memory::Memory;
use super::settings::Settings;
use super::smi::Smi;
use super::span::Span;

pub const DOORBELL_QUIET: u64 = u64::MAX;

pub struct Ring {
    pub id: u32,
    pub gpu: u32,
    pub clock: GpuClock,
    pub bytes: Span,
    pub read_pointer: Span,
    pub write_pointer: Span,
    pub doorbell: Span,
    /// With `limit`, in packets for AQL and in bytes for SDMA. Neither wraps.
    pub next: u64,
    /// The write pointer at the last doorbell.
    pub limit: u64,
}

/// What a packet can reach while it runs.
pub struct Context<'a> {
    pub settings: &'a Settings,
    pub memory: &'a Memory,
    pub events: &'a Events,
    pub log: &'a Log,
    pub kernels: &'a mut Kernels,
    pub smi: &'a mut Smi,
    /// The earliest end of a kernel that still runs.
    pub wake_ns: u64,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    Idle,
    Progress,
}

impl Ring {
    /// A doorbell is plain memory, so it is polled. Producers can ring out of order; therefore a ring
    /// only means "read the write pointer again". Returns the value, if there was a ring.
    ///
    /// The write pointer is read second, so that it is no older than the one that the producer had.
    pub fn answer_doorbell(&mut self) -> Option<u64> {
        let doorbell = self.doorbell.atomic::<AtomicU64>(0);
        if doorbell.load(Acquire) == DOORBELL_QUIET {
            return None;
        }
        let value = doorbell.swap(DOORBELL_QUIET, SeqCst);
        self.limit = self.written();
        Some(value).filter(|&value| value != DOORBELL_QUIET)
    }

    pub fn written(&self) -> u64 {
        self.write_pointer.atomic::<AtomicU64>(0).load(Acquire)
    }

    pub fn advance(&mut self, by: u64) {
        self.next += by;
        self.read_pointer.atomic::<AtomicU64>(0).store(self.next, Release);
    }
}

/// A ring with its surroundings, for tests of the packet processors.
#[cfg(test)]
pub struct Rig {
    pub ring: Ring,
    pub memory: Memory,
    pub settings: Settings,
    pub kernels: Kernels,
}

#[cfg(test)]
impl Rig {
    /// The start of the only buffer.
    pub const DATA: u64 = 0x1000;

    /// `content` has been written and rung, up to `limit`.
    pub fn new(content: impl super::span::Plain, limit: u64) -> Self {
        let [read_pointer, write_pointer, doorbell] = [8; 3].map(Span::leak);
        let (bytes, clock) = (Span::leak(256), GpuClock::new(0, 25_000_000));
        bytes.write(0, content);
        write_pointer.write(0, limit);
        let (id, gpu, next, limit) = (0, 0, 0, 0);
        let mut ring =
            Ring { id, gpu, clock, bytes, read_pointer, write_pointer, doorbell, next, limit };
        ring.answer_doorbell();
        let memory = Memory::with_buffer(Self::DATA, 0x1000);
        Self {
            ring,
            memory,
            settings: Settings::from_pairs(&[]).unwrap(),
            kernels: Kernels::default(),
        }
    }

    /// Steps until nothing moves, and returns the read pointer.
    pub fn run(
        &mut self,
        mut step: impl FnMut(&mut Ring, &mut Context) -> Result<Step, super::Fault>,
    ) -> Result<u64, super::Fault> {
        let mut context = Context {
            settings: &self.settings,
            memory: &self.memory,
            events: &Events::default(),
            log: &Log::default(),
            kernels: &mut self.kernels,
            smi: &mut Smi::default(),
            wake_ns: u64::MAX,
        };
        while step(&mut self.ring, &mut context)? == Step::Progress {}
        Ok(self.ring.read_pointer.read(0))
    }
}
