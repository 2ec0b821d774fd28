//! A queue that another tool has wrapped in one of the runtime's intercept queues.
//!
//! The program's ring is then a proxy, and its write index is left alone. The runtime passes the
//! packets through each tool's handler, the last registered first. Ours is registered before the
//! tool's if we can, so that it sees the packets as the GPU will.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::dispatch::Dispatcher;
use super::origins::Origins;
use crate::capture::Thread;
use crate::capture::origin::Origin;
use crate::sources::gpu::packet::{INVALID, Kind, Packet};
use crate::sources::gpu::ring::Ring;
use crate::sources::gpu::rocr::PacketWriter;
use crate::sources::gpu::timing::{NoteWriter, Track};
use crate::sources::gpu::{Gpu, collector, launches};
use crate::sys::lock;
use crate::sys::thread::as_brief_guest;

pub struct Wrapped {
    proxy: Ring,
    origins: Origins,
    pub track: Arc<Track>,
    handler: Mutex<Handler>,
}

struct Handler {
    /// The proxy's packets before this one have been given their origins.
    next: u64,
    last_reservation: u64,
    out: Vec<Packet>,
    dispatcher: Dispatcher,
}

impl Wrapped {
    pub fn new(gpu: &'static Gpu, proxy: Ring, agent: u64, note_writer: NoteWriter) -> Self {
        let (track, dispatcher) =
            (Arc::clone(note_writer.track()), Dispatcher::new(gpu, agent, note_writer));
        let handler =
            Mutex::new(Handler { next: 0, last_reservation: 0, out: Vec::new(), dispatcher });
        Self { proxy, origins: Origins::new(proxy.size()), track, handler }
    }

    pub fn file(&self, packets: Range<u64>) {
        if !packets.is_empty() {
            self.origins.file(packets.clone(), &launches::origin_of_slots(packets.start), false);
        }
    }

    /// The program is about to ring for the packet `index`. Another thread may have passed it on already.
    pub fn may_be_kernel(&self, index: u64) -> bool {
        let packet = self.proxy.peek(index);
        packet.header as u8 == INVALID || packet.kind().is_kernel()
    }

    pub fn return_chunk(&self) {
        lock(&self.handler).dispatcher.note_writer.return_chunk();
    }

    /// Other tools add packets of their own, so a kernel's place among them says nothing. But the
    /// program's packets stay in the proxy while the handlers run, and there it can be found.
    fn origin_of(&self, kernel: &Packet, first: u64, handler: &mut Handler) -> Origin {
        let ready = (handler.next.max(first)..first + self.proxy.size())
            .take_while(|&index| self.proxy.packet_type(index) != INVALID);
        for index in ready {
            let reservation = self.origins.of(index, &mut handler.last_reservation);
            let packet = self.proxy.peek(index);
            if (packet.kernel_object, packet.arguments) == (kernel.kernel_object, kernel.arguments)
            {
                handler.next = index + 1;
                return reservation.map_or_else(Self::origin_of_thread, |found| found.origin());
            }
        }
        Self::origin_of_thread()
    }

    fn origin_of_thread() -> Origin {
        Thread::current().map_or_else(Origin::unknown, launches::packet_origin)
    }

    fn rewrite(&self, handler: &mut Handler, packets: &[Packet], first: u64) {
        handler.out.clear();
        handler.dispatcher.forget_unloaded_code();
        // A batch may start with a barrier, and only its first packet leads to its reservation.
        self.origins.of(first, &mut handler.last_reservation);
        for mut packet in packets.iter().copied() {
            let origin = match packet.kind() {
                Kind::Kernel | Kind::ClusterKernel => self.origin_of(&packet, first, handler),
                // Tools send PM4 commands of their own.
                _ => Origin::unrecorded(),
            };
            handler.dispatcher.pass(&mut packet, &origin);
            handler.out.push(packet);
        }
    }
}

/// # Safety
/// Only the runtime may call this, with the [`Wrapped`] that it was registered with.
#[expect(unsafe_code)]
pub unsafe extern "C-unwind" fn intercept(
    packets: *const Packet,
    count: u64,
    index: u64,
    queue: *mut c_void,
    write: PacketWriter,
) {
    // SAFETY: by the caller's promise; a `Wrapped` is kept until its queue has been destroyed.
    let (packets, queue) =
        unsafe { (std::slice::from_raw_parts(packets, count as usize), &*queue.cast::<Wrapped>()) };
    let mut handler = lock(&queue.handler);
    let rewrite = || Gpu::get().map(|_| queue.rewrite(&mut handler, packets, index));
    let out = if as_brief_guest(rewrite).flatten().is_some() { &handler.out } else { packets };
    collector::wake_after_stores();
    // SAFETY: the packets stay in place during the call. ROCm 5.2 allows only one call of `write`.
    unsafe { write(out.as_ptr(), out.len() as u64) };
}
