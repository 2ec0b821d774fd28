//! The handler of an intercept queue: sees each packet on its way to the hardware, and arranges for
//! kernels to be timed.

use std::ffi::c_void;

use super::Gpu;
use super::code_objects::Role;
use super::flight::{Flight, Hold};
use super::operation::{Geometry, Operation, Stream, Work};
use super::queue::{Feed, Queue};
use super::signal::Signal;
use crate::capture::thread::Origin;
use crate::format::labels::Transfer;
use crate::settings::Domains;
use crate::store::staging::Count;
use crate::sys::lock;
use crate::sys::thread::as_brief_guest;

pub const INVALID: u8 = 1;
const VENDOR: u8 = 0;
const KERNEL: u8 = 2;
const BARRIER_AND: u8 = 3;
const BARRIER_OR: u8 = 5;
/// The packet waits for all before it.
const BARRIER_BIT: u16 = 1 << 8;

/// An AQL packet, under the names of a kernel dispatch. Every type has its header and signal here.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Packet {
    header: u16,
    /// In a vendor's packet, the low byte is its format.
    setup: u16,
    workgroup: [u16; 3],
    reserved: u16,
    grid: [u32; 3],
    scratch: u32,
    lds: u32,
    kernel_object: u64,
    arguments: u64,
    reserved_too: u64,
    signal: u64,
}

const _: () = assert!(size_of::<Packet>() == 64);

impl Packet {
    /// As much of a dispatch as [`describe`] reads.
    pub fn kernel(kernel_object: u64, geometry: Geometry) -> Self {
        let Geometry { grid, workgroup, lds, scratch } = geometry;
        Self { kernel_object, grid, workgroup, lds, scratch, ..Self::default() }
    }

    fn barrier(flags: u16, signal: u64) -> Self {
        Self { header: u16::from(BARRIER_AND) | flags, signal, ..Self::default() }
    }

    fn is_known(&self) -> bool {
        // AMD's formats: PM4 commands, a barrier on a value, and a marker for interceptors.
        matches!(
            (self.header as u8, self.setup as u8),
            (KERNEL..=BARRIER_OR, _) | (VENDOR, 1 | 2 | 0xfe)
        )
    }
}

pub type PacketWriter = unsafe extern "C-unwind" fn(*const Packet, u64);

/// # Safety
/// Only the runtime may call this, with the [`Queue`] that it was registered with.
pub unsafe extern "C-unwind" fn intercept(
    packets: *const Packet,
    count: u64,
    index: u64,
    queue: *mut c_void,
    write: PacketWriter,
) {
    // SAFETY: by the caller's promise; queues are never freed.
    let (packets, queue) =
        unsafe { (std::slice::from_raw_parts(packets, count as usize), &*queue.cast::<Queue>()) };
    let mut feed = lock(&queue.feed);
    let rewritten =
        as_brief_guest(|| Gpu::get().map(|gpu| rewrite(gpu, queue, &mut feed, packets, index)))
            .flatten();
    let out = if rewritten.is_some() { &feed.out } else { packets };
    // SAFETY: the packets stay in place during the call. ROCm 5.2 allows only one call of `write`.
    unsafe { write(out.as_ptr(), out.len() as u64) };
}

fn rewrite(gpu: &'static Gpu, queue: &Queue, feed: &mut Feed, packets: &[Packet], first: u64) {
    feed.out.clear();
    let mut flight = queue.await_room(gpu, feed.size, packets.len() as u64);
    for (index, packet) in (first..).zip(packets) {
        let origin = feed.origin_of(index);
        let operation = origin.filter(|origin| origin.recorded && packet.header as u8 == KERNEL);
        let operation =
            operation.and_then(|origin| describe(gpu, &mut flight, feed, packet, origin));
        if !packet.is_known() {
            gpu.process.count(Count::UnknownPackets, 1);
        }
        let mut pass = Pass { flight: &mut flight, track: queue.track, out: &mut feed.out };
        match operation {
            Some(operation) => pass.timed(*packet, operation),
            None => {
                pass.flight.vacate(packet.signal);
                pass.emit(*packet);
            }
        }
        pass.mark_progress(feed.size);
    }
    drop(flight);
    gpu.collector.wake(gpu);
}

pub fn describe(
    gpu: &Gpu,
    flight: &mut Flight,
    feed: &mut Feed,
    packet: &Packet,
    origin: Origin,
) -> Option<Operation> {
    let kernel = flight.kernels.identify(gpu.process, packet.kernel_object);
    let domains = gpu.process.settings.domains;
    let (stream, label, work) = match kernel.role {
        Role::Kernel if domains.has(Domains::KERNELS) => {
            let Packet { grid, workgroup, lds, scratch, .. } = *packet;
            (
                Stream::Kernels,
                kernel.label,
                Work::Kernel(Geometry { grid, workgroup, lds, scratch }),
            )
        }
        Role::Copy | Role::Fill if domains.has(Domains::COPIES) => {
            // HIP may need several kernels for one call. The first stands for all the bytes.
            let first = std::mem::replace(&mut feed.last_transfer, origin.correlation_id)
                != origin.correlation_id;
            let kind = if kernel.role == Role::Fill { Transfer::Fill } else { origin.direction };
            let stream = Stream::of_transfer(origin.under_hip || crate::hooks::hip_is_loaded());
            (stream, kind as u32, Work::Transfer { bytes: if first { origin.bytes } else { 0 } })
        }
        _ => return None,
    };
    let Origin { correlation_id, tid, .. } = origin;
    let (agent, queue) = (feed.agent, feed.id);
    Some(Operation {
        stream,
        correlation_id,
        tid,
        agent,
        queue,
        label,
        work,
        times: [0; 2],
        metrics: Box::default(),
    })
}

/// Puts out the packets that stand for one of the program's: at most two, and now and then a marker.
struct Pass<'a> {
    flight: &'a mut Flight,
    track: usize,
    out: &'a mut Vec<Packet>,
}

impl Pass<'_> {
    fn emit(&mut self, packet: Packet) {
        self.out.push(packet);
        self.flight.tracks[self.track].written += 1;
    }

    fn timed(&mut self, packet: Packet, operation: Operation) {
        // SAFETY: the GPU is about to use this signal.
        let original = unsafe { Signal::new(packet.signal) };
        let choice = match original {
            Some(original) if self.flight.can_borrow(original) => Some((original, Hold::Borrowed)),
            // A barrier holds up what follows it, so it only suits a kernel that runs alone anyway.
            Some(original)
                if packet.header & BARRIER_BIT == 0 || self.flight.is_borrowed(original) =>
            {
                Signal::create(true).map(|signal| (signal, Hold::Relayed(Some(original))))
            }
            _ => self.flight.pooled_signal().map(|signal| (signal, Hold::Pooled)),
        };
        let Some((signal, hold)) = choice else {
            self.flight.count_untimed();
            return self.emit(packet);
        };
        self.flight.watch(self.track, signal, hold, Some(operation));
        self.emit(Packet { signal: signal.handle(), ..packet });
        if hold == Hold::Pooled && original.is_some() {
            self.emit(Packet::barrier(BARRIER_BIT, packet.signal));
        }
    }

    /// The hardware ring's read index is hidden from us, so only signals show that it has room. A
    /// long run of packets without one gets a marker, which waits for nothing.
    fn mark_progress(&mut self, ring_size: u64) {
        let track = &self.flight.tracks[self.track];
        if track.written - track.watched > ring_size / 4
            && let Some(signal) = self.flight.pooled_signal()
        {
            self.flight.watch(self.track, signal, Hold::Pooled, None);
            self.emit(Packet::barrier(0, signal.handle()));
        }
    }
}
