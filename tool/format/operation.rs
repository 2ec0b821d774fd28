//! One piece of GPU work, and the events that it becomes.

use super::events::*;
use super::labels::MAX_DECLARED;
use super::packet::{EVENT_HEADER, MAX_GAP, Sink};
use super::payload::{KernelLabel, Out, Payload, TransferLabel};
use super::schema::Event;

/// Laid out as in a dispatch packet, where a launch reads it in place.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Geometry {
    pub workgroup: [u16; 3],
    /// In work-items.
    pub grid: [u32; 3],
    pub scratch: u32,
    pub lds: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    Kernel(Geometry),
    /// A copy or fill; 0 bytes if the size is unknown.
    Transfer {
        bytes: u64,
        ends: Ends,
    },
}

/// The host's numbers for the GPUs that a transfer reads and writes. Host memory has none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ends {
    pub source: Option<u16>,
    pub destination: Option<u16>,
}

/// The family of files that an operation goes to. Staging files hold these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stream {
    Kernels,
    HipActivity,
    HsaActivity,
}

impl Stream {
    pub const ALL: [Self; 3] = [Self::Kernels, Self::HipActivity, Self::HsaActivity];

    pub fn name(self) -> &'static str {
        match self {
            Self::Kernels => "kernel_events",
            Self::HipActivity => "hip_activity",
            Self::HsaActivity => "hsa_activity",
        }
    }

    pub fn of_transfer(under_hip: bool) -> Self {
        if under_hip { Self::HipActivity } else { Self::HsaActivity }
    }
}

/// Where work runs: a queue, or the lane that stands for one direction of a GPU's copies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub agent: u32,
    pub queue: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Operation {
    pub stream: Stream,
    /// 0 if no call is known to have launched it.
    pub correlation_id: u64,
    pub tid: u32,
    /// Of the kernel's name, or a [`super::labels::Transfer`].
    pub label: u32,
    pub work: Work,
}

/// How one operation is written.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub start: u64,
    /// Given if the end follows at once. It must be within [`fits_one_step`] of the start.
    pub end: Option<u64>,
    /// Pairs the end with the begin.
    pub op: u8,
    pub lane_labels: bool,
    /// Used only if the operation [`Operation::needs_name`].
    pub name: &'a [u8],
    /// Whether the trace is one that an earlier release has begun.
    pub is_layout_1: bool,
}

pub fn fits_one_step(start: u64, end: u64) -> bool {
    end - start <= MAX_GAP
}

impl Operation {
    /// Whether the metadata does not declare its label.
    pub fn needs_name(&self) -> bool {
        self.label >= MAX_DECLARED
    }

    #[inline(always)]
    pub fn begin(&self, entry: Entry, sink: &mut impl Sink) -> bool {
        let Self { correlation_id: _correlation_id, tid, label, .. } = *self;
        let op = entry.op;
        let geometry = match self.work {
            Work::Kernel(geometry) => geometry,
            Work::Transfer { bytes, ends } => return self.begin_transfer(bytes, ends, entry, sink),
        };
        let Geometry {
            grid: [grid_x, grid_y, grid_z],
            workgroup: [workgroup_x, workgroup_y, workgroup_z],
            lds,
            scratch: scr,
        } = geometry;
        macro_rules! kernel {
            ($event:ident, $name:expr, $($field:ident),*) => {
                (|| Some($event { _correlation_id, kernel_name: $name, tid, grid_x, workgroup_x, op, $($field: $field.try_into().ok()?),* }))()
            };
            ($event:ident, $name:expr $(; $further:ident)?) => {
                $event { _correlation_id, kernel_name: $name, tid, grid_x, grid_y, grid_z, workgroup_x, workgroup_y, workgroup_z, lds, scr, op, $($further)? }
            };
        }
        if self.needs_name() && entry.is_layout_1 {
            self.surround(kernel!(UnlabelledKernelBegin, entry.name), entry, sink)
        } else if self.needs_name() {
            self.surround(kernel!(InlineKernelBegin, entry.name; label), entry, sink)
        } else if let Some(small) = kernel!(
            SmallKernelBegin,
            KernelLabel(label),
            grid_y,
            grid_z,
            workgroup_y,
            workgroup_z,
            lds,
            scr
        ) {
            self.surround(small, entry, sink)
        } else {
            self.surround(kernel!(KernelBegin, KernelLabel(label)), entry, sink)
        }
    }

    #[inline(always)]
    fn begin_transfer(&self, bytes: u64, ends: Ends, entry: Entry, sink: &mut impl Sink) -> bool {
        let Self { correlation_id: _correlation_id, tid, label, .. } = *self;
        let (kernel_name, op) = (TransferLabel(label), entry.op);
        // So are all that layout 1 has staged, whose metadata declares no other event.
        if ends == Ends::default() {
            let begin = TransferBegin { _correlation_id, kernel_name, tid, bytes, op };
            return self.surround(begin, entry, sink);
        }
        let [src_gpu, dst_gpu] =
            [ends.source, ends.destination].map(|gpu| gpu.map_or(-1, u16::cast_signed));
        let begin =
            LocatedTransferBegin { _correlation_id, kernel_name, tid, bytes, src_gpu, dst_gpu, op };
        self.surround(begin, entry, sink)
    }

    pub fn end(&self, time: u64, op: u8, sink: &mut impl Sink) -> bool {
        sink.put([time; 2], 1, &self.end_event(time, op))
    }

    #[inline(always)]
    fn end_event(&self, time: u64, op: u8) -> WithHeader<OperationEnd> {
        WithHeader(time, OperationEnd { _correlation_id: self.correlation_id, op })
    }

    /// Each arm has a fixed size, which lets the compiler make plain stores of it.
    #[inline(always)]
    fn surround(&self, begin: impl Event, entry: Entry, sink: &mut impl Sink) -> bool {
        let (start, _correlation_id) = (entry.start, self.correlation_id);
        let label = (
            WithHeader(start, LaneLabelBegin { _thread_id: 0, _correlation_id, kind: b"" }),
            WithHeader(start, LaneLabelEnd { _thread_id: 0 }),
        );
        let begin = WithHeader(start, begin);
        match (entry.lane_labels, entry.end) {
            (true, Some(end)) => {
                sink.put([start, end], 4, &(label, (begin, self.end_event(end, entry.op))))
            }
            (true, None) => sink.put([start; 2], 3, &(label, begin)),
            (false, Some(end)) => {
                sink.put([start, end], 2, &(begin, self.end_event(end, entry.op)))
            }
            (false, None) => sink.put([start; 2], 1, &begin),
        }
    }
}

/// An event with its header.
struct WithHeader<E>(u64, E);

impl<E: Event> Payload for WithHeader<E> {
    #[inline(always)]
    fn size(&self) -> usize {
        EVENT_HEADER + self.1.size()
    }

    #[inline(always)]
    fn put(&self, out: &mut Out) {
        (E::CLASS.id, self.0 as u32).put(out);
        self.1.put(out);
    }
}
