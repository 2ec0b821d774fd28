//! The call that GPU work comes from. Every launch copies it twice, so it is three plain words.

use std::num::NonZeroU64;

use super::gate;
use crate::format::labels::Transfer;

// The details have a byte of flags, then the direction, and the thread's id in their high half.
const RECORDED: u64 = 1;
const DEFERRED: u64 = 2;
const UNDER_HIP: u64 = 4;
/// Always set, which lets an `Option` of an origin take no more room.
const PRESENT: NonZeroU64 = NonZeroU64::new(8).unwrap();
const DIRECTION_SHIFT: u32 = 8;

#[derive(Clone, Copy, Debug)]
pub struct Origin {
    /// 0 if the call is not known.
    pub correlation_id: u64,
    /// What the call says about a copy or fill, for when HIP performs it with a kernel.
    pub bytes: u64,
    details: NonZeroU64,
}

impl Origin {
    /// The capture's state at this moment stays with the origin: its work follows it, whenever that runs.
    #[inline(always)]
    pub fn new(correlation_id: u64, tid: u32, under_hip: bool) -> Self {
        Self::with_state(correlation_id, tid, under_hip, gate::is_open())
    }

    #[inline(always)]
    pub fn with_state(correlation_id: u64, tid: u32, under_hip: bool, is_recorded: bool) -> Self {
        let flags = (u64::from(is_recorded) * RECORDED) | (u64::from(under_hip) * UNDER_HIP);
        Self { correlation_id, bytes: 0, details: PRESENT | flags | u64::from(tid) << 32 }
    }

    /// Of work whose call and thread we cannot tell.
    #[cold]
    pub fn unknown() -> Self {
        Self::new(0, 0, false)
    }

    pub fn unrecorded() -> Self {
        Self { correlation_id: 0, bytes: 0, details: PRESENT }
    }

    /// The same, as that of a HIP call which moves `bytes`.
    #[inline(always)]
    pub fn of_hip(self, direction: Transfer, bytes: u64) -> Self {
        let direction = if direction == Transfer::Undirected { 0 } else { direction as u64 };
        Self { bytes, details: self.details | UNDER_HIP | direction << DIRECTION_SHIFT, ..self }
    }

    /// The same, on a thread to which HIP hands the work of other threads' calls.
    pub fn deferred(self) -> Self {
        Self { details: self.details | DEFERRED | UNDER_HIP, ..self }
    }

    #[inline(always)]
    pub fn words(&self) -> [u64; 3] {
        [self.correlation_id, self.bytes, self.details.get()]
    }

    #[inline(always)]
    pub fn from_words([correlation_id, bytes, details]: [u64; 3]) -> Self {
        Self { correlation_id, bytes, details: PRESENT | details }
    }

    #[inline(always)]
    pub fn tid(&self) -> u32 {
        (self.details.get() >> 32) as u32
    }

    #[inline(always)]
    pub fn is_recorded(&self) -> bool {
        self.details.get() & RECORDED != 0
    }

    /// Recorded, and needing no more than its id and thread.
    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        self.details.get() & (RECORDED | DEFERRED) == RECORDED
    }

    pub fn is_deferred(&self) -> bool {
        self.details.get() & DEFERRED != 0
    }

    pub fn is_under_hip(&self) -> bool {
        self.details.get() & UNDER_HIP != 0
    }

    pub fn direction(&self) -> Transfer {
        use Transfer::*;
        let known = [HostToHost, HostToDevice, DeviceToHost, DeviceToDevice, Fill];
        let code = self.details.get() >> DIRECTION_SHIFT & 0xff;
        known.into_iter().find(|&direction| direction as u64 == code).unwrap_or(Undirected)
    }
}
