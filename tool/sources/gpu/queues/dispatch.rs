//! Sees each packet before the GPU can, and arranges for kernels to be timed. It changes nothing but
//! a kernel's completion signal, and never adds or moves a packet.

use super::describer::Describer;
use crate::capture::origin::Origin;
use crate::format::labels::UNKNOWN;
use crate::format::operation::Stream;
use crate::settings::Domains;
use crate::sources::gpu::code_objects::{self, Identity, Role};
use crate::sources::gpu::packet::{Kind, Packet};
use crate::sources::gpu::timing::{Claim, NoteWriter, RelayNumber, Route};
use crate::sources::gpu::{Gpu, launches};
use crate::store::staging::Count;
use crate::sys::thread::as_sole_guest;
use crate::sys::{lock, prefetch};

const CACHED_KERNELS: usize = 256;

/// For the packets of one queue, in their order.
#[repr(C)]
pub struct Dispatcher {
    pub note_writer: NoteWriter,
    /// Of the loaded code, when `labels` was last emptied.
    generation: u64,
    gpu: &'static Gpu,
    agent: u64,
    /// The latest relay that a barrier of this queue has waited for.
    behind: RelayNumber,
    describer: Describer,
    /// The address and the label of recorded kernels that have run here.
    labels: [(u64, u32); CACHED_KERNELS],
}

/// No kernel has this address.
const NO_KERNEL: (u64, u32) = (1, UNKNOWN);

impl Dispatcher {
    pub fn new(gpu: &'static Gpu, agent: u64, note_writer: NoteWriter) -> Self {
        let (generation, describer) = (code_objects::generation(), Describer::default());
        Self {
            note_writer,
            generation,
            gpu,
            agent,
            behind: RelayNumber::default(),
            describer,
            labels: [NO_KERNEL; _],
        }
    }

    /// Call it before each run of packets.
    pub fn forget_unloaded_code(&mut self) {
        if !self.is_up_to_date() {
            self.empty_cache();
        }
    }

    #[inline(always)]
    pub fn is_up_to_date(&self) -> bool {
        self.generation == code_objects::generation()
    }

    #[cold]
    fn empty_cache(&mut self) {
        self.generation = code_objects::generation();
        self.labels.fill(NO_KERNEL);
    }

    #[inline(always)]
    fn cached(&mut self, kernel_object: u64) -> &mut (u64, u32) {
        // Kernel descriptors take 64 bytes, and lie side by side.
        &mut self.labels[kernel_object as usize / 64 % CACHED_KERNELS]
    }

    /// Times the usual kernel: one that [`Packet::is_bare_kernel`], has run here before, and whose
    /// origin [`Origin::is_plain`]. It takes no lock and calls nothing. False if it has done nothing.
    #[inline(always)]
    pub fn try_time(&mut self, packet: &mut Packet, correlation_id: u64, tid: u32) -> bool {
        const AHEAD: usize = 4;
        let &mut (address, label) = self.cached(packet.kernel_object);
        let Some(note_ref) =
            self.note_writer.ready_note().filter(|_| address == packet.kernel_object)
        else {
            return false;
        };
        let note = note_ref.note();
        // Another core wrote the coming notes last.
        prefetch(std::ptr::from_ref(note).wrapping_add(AHEAD));
        note.set_launch(correlation_id, tid, label);
        note.set_geometry(packet.geometry());
        note.start_in(Stream::Kernels, packet.waits_its_turn());
        packet.signal = note_ref.signal().handle();
        self.note_writer.advance();
        true
    }

    /// Deals with any packet, and returns whether it is a kernel.
    #[inline(never)]
    pub fn pass(&mut self, packet: &mut Packet, origin: &Origin) -> bool {
        let (gpu, kind) = (self.gpu, packet.kind());
        let seen = as_sole_guest(|| {
            self.behind =
                gpu.signals.note_order(self.behind, &packet.dependencies(), packet.signal);
            match kind {
                Kind::Kernel | Kind::ClusterKernel => launches::note_kernel(gpu.process, origin),
                Kind::Pm4 if origin.is_recorded() && gpu.records(Domains::KERNELS) => {
                    gpu.process.count(Count::Pm4Packets, 1)
                }
                Kind::Unknown => gpu.process.count(Count::UnknownPackets, 1),
                Kind::Pm4 | Kind::Other => {}
            }
            let is_timed =
                kind.is_kernel() && origin.is_recorded() && self.time(packet, kind, origin);
            if !is_timed && packet.signal != 0 {
                gpu.signals.vacate(packet.signal);
            }
        });
        if seen.is_none() && kind.is_kernel() && origin.is_recorded() {
            gpu.process.count(Count::Lost, 2);
        }
        kind.is_kernel()
    }

    fn time(&mut self, packet: &mut Packet, kind: Kind, origin: &Origin) -> bool {
        let (gpu, is_plain) = (self.gpu, kind == Kind::Kernel);
        let kernel = self.identify(packet.kernel_object);
        let geometry = if is_plain { *packet.geometry() } else { packet.cluster_geometry() };
        let arguments = Some(packet.arguments);
        let Some(operation) = self.describer.describe(gpu, kernel, geometry, arguments, origin)
        else {
            return false;
        };
        let Some(note_ref) = self.note_writer.next_note(gpu) else { return false };
        note_ref.note().start(&operation, packet.waits_its_turn());
        if packet.signal == 0 {
            packet.signal = note_ref.signal().handle();
        } else {
            // A GPU that takes cluster dispatches also reads the signal's event from a second ring,
            // which we leave alone. So there the signal is never replaced.
            let relay_on = is_plain.then_some(Route { agent: self.agent, behind: self.behind });
            let claim =
                gpu.signals.claim(packet.signal, note_ref, self.note_writer.track(), relay_on);
            if let Some(claim @ Claim::Relayed(_)) = claim {
                gpu.signals.confirm(claim, true);
                packet.signal = note_ref.signal().handle();
            }
        }
        self.note_writer.advance();
        true
    }

    fn identify(&mut self, kernel_object: u64) -> Identity {
        let (gpu, cached) = (self.gpu, self.cached(kernel_object));
        if cached.0 == kernel_object {
            return Identity { role: Role::Kernel, label: cached.1 };
        }
        let kernel = lock(&gpu.kernels).identify(gpu.process, kernel_object);
        if kernel.role == Role::Kernel && kernel.label != UNKNOWN && gpu.records(Domains::KERNELS) {
            *cached = (kernel_object, kernel.label);
        }
        kernel
    }
}
