//! GPU work on its way into the trace, kept in staging files from its submission to its last event.
//!
//! A kill at any moment leaves each piece of work in exactly one place: in a note, or in a stream.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use crate::format::LAYOUT_VERSION;
use crate::format::operation::{Ends, Geometry, Operation, Place, Stream, Work};
use crate::sys::mapping::Shared;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Free,
    Running,
    /// Finished, with its times.
    Timed,
    /// Its begin is in a stream.
    Begun,
    /// These three last for one commit. The stream's slot tells whether that has happened.
    Writing,
    Beginning,
    Ending,
}

impl State {
    const ALL: [Self; 7] = [
        Self::Free,
        Self::Running,
        Self::Timed,
        Self::Begun,
        Self::Writing,
        Self::Beginning,
        Self::Ending,
    ];

    /// The lasting state, given whether the commit that was under way has happened.
    pub fn after(self, committed: bool) -> Self {
        match (self, committed) {
            (Self::Writing | Self::Ending, true) => Self::Free,
            (Self::Writing | Self::Beginning, false) => Self::Timed,
            (Self::Beginning, true) | (Self::Ending, false) => Self::Begun,
            _ => self,
        }
    }
}

/// One cache line, which is all that a launch writes for its kernel.
#[repr(C, align(64))]
pub struct Note {
    state: AtomicU8,
    stream: AtomicU8,
    /// Not 0 if the work starts only after all before it have finished.
    waits_its_turn: AtomicU8,
    op: AtomicU8,
    workgroup: [AtomicU16; 3],
    /// The number of the slot that its begin went to.
    slot: AtomicU16,
    /// A transfer has its bytes in the first two.
    grid: [AtomicU32; 3],
    scratch: AtomicU32,
    lds: AtomicU32,
    correlation_id: AtomicU64,
    tid: AtomicU32,
    /// A transfer has its ends above the low byte. Its other fields may hold what a kernel left in
    /// them, so only here can the ends be told from a note of layout 1, which has none.
    label: AtomicU32,
    /// Nanoseconds of `CLOCK_BOOTTIME`.
    times: [AtomicU64; 2],
}

const _: () = assert!(size_of::<Note>() == 64);

impl Note {
    pub fn start(&self, operation: &Operation, waits_its_turn: bool) {
        let mut label = operation.label;
        match &operation.work {
            Work::Kernel(geometry) => self.set_geometry(geometry),
            &Work::Transfer { bytes, ends } => {
                label |= pack(ends) << u8::BITS;
                self.grid[0].store(bytes as u32, Relaxed);
                self.grid[1].store((bytes >> 32) as u32, Relaxed);
            }
        }
        self.set_launch(operation.correlation_id, operation.tid, label);
        self.start_in(operation.stream, waits_its_turn);
    }

    /// This and the next two are the steps of [`Note::start`].
    #[inline(always)]
    pub fn set_launch(&self, correlation_id: u64, tid: u32, label: u32) {
        self.correlation_id.store(correlation_id, Relaxed);
        self.tid.store(tid, Relaxed);
        self.label.store(label, Relaxed);
    }

    #[inline(always)]
    pub fn set_geometry(&self, geometry: &Geometry) {
        for axis in 0..3 {
            self.grid[axis].store(geometry.grid[axis], Relaxed);
            self.workgroup[axis].store(geometry.workgroup[axis], Relaxed);
        }
        self.lds.store(geometry.lds, Relaxed);
        self.scratch.store(geometry.scratch, Relaxed);
    }

    #[inline(always)]
    pub fn start_in(&self, stream: Stream, waits_its_turn: bool) {
        self.stream.store(stream as u8, Relaxed);
        self.waits_its_turn.store(waits_its_turn.into(), Relaxed);
        self.set(State::Running);
    }

    #[inline(always)]
    pub fn finish(&self, [start, end]: [u64; 2]) {
        self.times[0].store(start, Relaxed);
        self.times[1].store(end, Relaxed);
        self.set(State::Timed);
    }

    #[inline(always)]
    pub fn set(&self, state: State) {
        self.state.store(state as u8, Release);
    }

    #[inline(always)]
    pub fn is(&self, state: State) -> bool {
        self.state.load(Acquire) == state as u8
    }

    /// `None` in a damaged file.
    pub fn state(&self) -> Option<State> {
        State::ALL.into_iter().find(|&state| self.is(state))
    }

    #[inline(always)]
    pub fn stream(&self) -> Stream {
        match self.stream.load(Relaxed) {
            0 => Stream::Kernels,
            1 => Stream::HipActivity,
            _ => Stream::HsaActivity,
        }
    }

    #[inline(always)]
    pub fn waits_its_turn(&self) -> bool {
        self.waits_its_turn.load(Relaxed) != 0
    }

    #[inline(always)]
    pub fn operation(&self) -> Operation {
        let (stream, grid) = (self.stream(), self.grid.each_ref().map(|size| size.load(Relaxed)));
        let mut label = self.label.load(Relaxed);
        let work = match stream {
            Stream::Kernels => Work::Kernel(Geometry {
                grid,
                workgroup: self.workgroup.each_ref().map(|size| size.load(Relaxed)),
                lds: self.lds.load(Relaxed),
                scratch: self.scratch.load(Relaxed),
            }),
            _ => {
                let ends = unpack(label >> u8::BITS);
                label &= u32::from(u8::MAX);
                Work::Transfer { bytes: u64::from(grid[1]) << 32 | u64::from(grid[0]), ends }
            }
        };
        let (correlation_id, tid) = (self.correlation_id.load(Relaxed), self.tid.load(Relaxed));
        Operation { stream, correlation_id, tid, label, work }
    }

    #[inline(always)]
    pub fn times(&self) -> [u64; 2] {
        self.times.each_ref().map(|time| time.load(Relaxed))
    }

    /// Says where its begin goes, and under which `op`.
    #[inline(always)]
    pub fn set_destination(&self, slot: u16, op: u8) {
        self.slot.store(slot, Relaxed);
        self.op.store(op, Relaxed);
    }

    pub fn destination(&self) -> (u16, u8) {
        (self.slot.load(Relaxed), self.op.load(Relaxed))
    }
}

/// An end takes this many bits, which hold the GPU's number plus 1, or 0 for none.
const END_BITS: u32 = 12;

fn pack(Ends { source, destination }: Ends) -> u32 {
    let code = |gpu: Option<u16>| {
        gpu.map(|gpu| u32::from(gpu) + 1).filter(|code| code >> END_BITS == 0).unwrap_or(0)
    };
    code(destination) << END_BITS | code(source)
}

fn unpack(codes: u32) -> Ends {
    let gpu = |code: u32| ((code % (1 << END_BITS)) as u16).checked_sub(1);
    Ends { source: gpu(codes), destination: gpu(codes >> END_BITS) }
}

/// Notes of one place, in the order of submission.
#[repr(C)]
pub struct Sheet {
    /// Counts the uses of the process's sheets.
    sequence: AtomicU64,
    agent: AtomicU32,
    queue: AtomicU32,
    lane_labels: AtomicU8,
    /// The version of the trace's layout. Layout 1 had zeros for padding here.
    layout: AtomicU8,
    pub notes: [Note; Self::NOTES],
}

impl Sheet {
    pub const NOTES: usize = 128;

    /// All its notes must be free.
    pub fn assign(&self, sequence: u64, place: Place, lane_labels: bool) {
        self.sequence.store(sequence, Relaxed);
        self.agent.store(place.agent, Relaxed);
        self.queue.store(place.queue, Relaxed);
        self.lane_labels.store(lane_labels.into(), Relaxed);
        self.layout.store(LAYOUT_VERSION as u8, Relaxed);
    }

    pub fn sequence(&self) -> u64 {
        self.sequence.load(Relaxed)
    }

    pub fn place(&self) -> Place {
        Place { agent: self.agent.load(Relaxed), queue: self.queue.load(Relaxed) }
    }

    pub fn layout(&self) -> u8 {
        self.layout.load(Relaxed).max(1)
    }

    pub fn has_lane_labels(&self) -> bool {
        self.lane_labels.load(Relaxed) != 0
    }
}

/// The content of a file `N.notes.K`.
#[repr(C)]
pub struct Notebook(pub [Sheet; 32]);

#[expect(unsafe_code)]
// SAFETY: all fields are atomic integers, and the padding is never read.
unsafe impl Shared for Notebook {}
