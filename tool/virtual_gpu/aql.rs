//! The packet processor of a compute queue. Packets run one after another, as if all had the
//! barrier bit.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicU16, AtomicU64};

use super::Fault;
use super::abi::{Barrier, Dispatch, Vendor, queue, signal};
use super::clock::now_ns;
use super::kernels::{Kernel, Quirk};
use super::memory::Memory;
use super::ring::{Context, Ring, Step};
use super::shaders;
use super::span::Span;

pub const PACKET_BYTES: u64 = 64;
const COMPLETION_SIGNAL: u64 = 56;

const VENDOR: u8 = 0;
const INVALID: u8 = 1;
const DISPATCH: u8 = 2;
const BARRIER_AND: u8 = 3;
const BARRIER_OR: u8 = 5;

const FORMAT_PM4: u8 = 1;
const FORMAT_BARRIER_VALUE: u8 = 2;

pub struct Processor {
    /// The runtime's `amd_queue_t`.
    descriptor: Span,
    head: Option<Running>,
    /// Set if the next packet was ready in time to start then, so that a late engine thread leaves
    /// no gap between two kernels.
    follow_ns: Option<u64>,
}

struct Running {
    work: Work,
    start_ns: u64,
    completion: u64,
}

enum Work {
    Kernel(Dispatch, Arc<Kernel>),
    /// A dependency that has been seen at zero is set to 0.
    BarrierAnd([u64; 5]),
    BarrierOr([u64; 5]),
    BarrierValue(Vendor),
    /// Not interpreted, only completed.
    Opaque {
        is_pm4: bool,
    },
}

fn slot(ring: &Ring, index: u64) -> u64 {
    index * PACKET_BYTES % ring.bytes.len()
}

fn is_ready(ring: &Ring, index: u64) -> bool {
    index < ring.limit
        && ring.bytes.atomic::<AtomicU16>(slot(ring, index)).load(Acquire) as u8 != INVALID
}

fn signal_value(memory: &Memory, handle: u64) -> Result<i64, Fault> {
    Ok(memory.span(handle, signal::SIZE)?.atomic::<AtomicU64>(signal::VALUE).load(Acquire) as i64)
}

impl Processor {
    pub fn new(descriptor: Span) -> Self {
        Self { descriptor, head: None, follow_ns: None }
    }

    /// Advances the head packet without blocking.
    pub fn step(&mut self, ring: &mut Ring, context: &mut Context) -> Result<Step, Fault> {
        if self.head.is_none() && !is_ready(ring, ring.next) {
            return Ok(Step::Idle);
        }
        // Before the clock is read, or a packet could start earlier than it was written.
        let has_successor = context.settings.kernel_ns > 0 && is_ready(ring, ring.next + 1);
        let now = now_ns();
        let head = match &mut self.head {
            Some(head) => head,
            empty => empty.insert(Running {
                work: begin(ring, context)?,
                start_ns: self.follow_ns.take().unwrap_or(now),
                completion: ring.bytes.read(slot(ring, ring.next) + COMPLETION_SIGNAL),
            }),
        };
        let times = if let Work::Kernel(_, kernel) = &head.work {
            let end = head.start_ns.saturating_add(kernel.duration_ns);
            if now < end {
                self.follow_ns = has_successor.then_some(end);
                context.wake_ns = context.wake_ns.min(end);
                return Ok(Step::Idle);
            }
            if kernel.quirk == Some(Quirk::Fault) {
                return Err(Fault(format!("GPU memory fault in {}", kernel.name.escape_ascii())));
            }
            kernel.stamps([head.start_ns, end])
        } else if head.work.is_unblocked(context.memory)? {
            [head.start_ns, now_ns()]
        } else {
            return Ok(Step::Idle);
        };
        head.retire(times, self.descriptor, ring, context)?;
        self.head = None;
        Ok(Step::Progress)
    }
}

fn begin(ring: &Ring, context: &mut Context) -> Result<Work, Fault> {
    let at = slot(ring, ring.next);
    let header: u16 = ring.bytes.read(at);
    Ok(match header as u8 {
        DISPATCH => {
            let packet = ring.bytes.read(at);
            Work::Kernel(packet, launch(&packet, ring.gpu, context)?)
        }
        BARRIER_AND => Work::BarrierAnd(ring.bytes.read::<Barrier>(at).dependencies),
        BARRIER_OR => Work::BarrierOr(ring.bytes.read::<Barrier>(at).dependencies),
        VENDOR => match ring.bytes.read(at) {
            packet @ Vendor { format: FORMAT_BARRIER_VALUE, .. } => Work::BarrierValue(packet),
            Vendor { format, .. } => {
                // ROCr sends PM4 to flush caches after it has loaded code.
                context.kernels.forget();
                Work::Opaque { is_pm4: format == FORMAT_PM4 }
            }
        },
        _ => {
            let Ring { id, next, .. } = ring;
            return Err(Fault(format!("queue {id}: packet {next} has the bad header {header:#x}")));
        }
    })
}

/// Applies the effect of the runtimes' own kernels; all others compute nothing.
fn launch(packet: &Dispatch, gpu: u32, context: &mut Context) -> Result<Arc<Kernel>, Fault> {
    let Context { memory, settings, .. } = *context;
    let Some(kernel) = context.kernels.get(packet.kernel_object, memory, settings)? else {
        return Ok(Arc::new(Kernel::new(shaders::run_nameless(memory, packet)?, settings)));
    };
    if let Some(shader) = kernel.shader {
        shader(memory, packet.kernarg)?;
    }
    if kernel.raises_smi_events {
        context.smi.raise_all(gpu, context.log);
    }
    Ok(kernel)
}

impl Work {
    fn is_unblocked(&mut self, memory: &Memory) -> Result<bool, Fault> {
        let needs_one = matches!(self, Self::BarrierOr(_));
        match self {
            Self::BarrierAnd(dependencies) | Self::BarrierOr(dependencies) => {
                for handle in dependencies.iter_mut().filter(|handle| **handle != 0) {
                    if signal_value(memory, *handle)? == 0 {
                        if needs_one {
                            return Ok(true);
                        }
                        *handle = 0;
                    }
                }
                Ok(*dependencies == [0; 5])
            }
            Self::BarrierValue(packet) if packet.signal != 0 => {
                let value = signal_value(memory, packet.signal)? & packet.mask;
                // The order of `hsa_signal_condition_t`.
                Ok(match packet.condition {
                    0 => value == packet.value,
                    1 => value != packet.value,
                    2 => value < packet.value,
                    _ => value >= packet.value,
                })
            }
            _ => Ok(true),
        }
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Kernel(..) => "dispatch",
            Self::BarrierAnd(_) => "barrier_and",
            Self::BarrierOr(_) => "barrier_or",
            Self::BarrierValue(_) => "barrier_value",
            Self::Opaque { is_pm4: true } => "pm4",
            Self::Opaque { is_pm4: false } => "vendor",
        }
    }
}

impl Running {
    /// Logs the packet, frees its slot, stamps and decrements its signal, and sets the signal's event.
    fn retire(
        &self,
        times: [u64; 2],
        descriptor: Span,
        ring: &mut Ring,
        context: &Context,
    ) -> Result<(), Fault> {
        if context.log.is_on() {
            self.log(times, descriptor.read(queue::ID), ring, context);
        }
        let is_profiled = descriptor.read::<u32>(queue::PROPERTIES) & queue::PROFILING != 0;
        ring.bytes.atomic::<AtomicU16>(slot(ring, ring.next)).store(INVALID.into(), Release);
        ring.advance(1);
        if self.completion == 0 {
            return Ok(());
        }
        let completion = context.memory.span(self.completion, signal::SIZE)?;
        if is_profiled {
            let ticks = times.map(|ns| if ns == 0 { 0 } else { ring.clock.ticks(ns) });
            completion.write(signal::TIME_STAMPS, ticks);
        }
        // Read first: a spinning waiter may destroy the signal once it is decremented.
        let mailbox: u64 = completion.read(signal::MAILBOX);
        let event = completion.read(signal::EVENT_ID);
        completion.atomic::<AtomicU64>(signal::VALUE).fetch_sub(1, AcqRel);
        if mailbox != 0 {
            let _ = context.events.set(event);
        }
        Ok(())
    }

    fn log(&self, [start, end]: [u64; 2], hsa_queue: u64, ring: &Ring, context: &Context) {
        let (Ring { gpu, id, next, .. }, kind, signal) = (ring, self.work.name(), self.completion);
        let common = format_args!(
            "aql gpu={gpu} queue={id} hsa_queue={hsa_queue} index={next} type={kind} \
             start={start} end={end} signal={signal:#x}"
        );
        let Work::Kernel(packet, kernel) = &self.work else { return context.log.line(common) };
        let Dispatch { kernel_object, grid, workgroup, lds, scratch, .. } = packet;
        let words = format_args!(
            "{common} kernel_object={kernel_object:#x} grid={},{},{} workgroup={},{},{} \
             lds={lds} scratch={scratch} name=",
            grid[0], grid[1], grid[2], workgroup[0], workgroup[1], workgroup[2]
        );
        context.log.line_with_text(words, &kernel.name);
    }
}

#[cfg(test)]
mod tests {
    use super::super::ring::Rig;
    use super::*;

    const FIRST: u64 = Rig::DATA;
    const SECOND: u64 = Rig::DATA + 64;
    const DONE: u64 = Rig::DATA + 128;

    /// One packet whose completion signal is `DONE`. All signals start at 1.
    struct Queue(Rig, Processor);

    impl Queue {
        fn new(packet: [u64; 5]) -> Self {
            let [header, a, b, c, d] = packet;
            let descriptor = Span::leak(queue::SIZE);
            descriptor.write(queue::PROPERTIES, queue::PROFILING);
            let queue =
                Self(Rig::new([header, a, b, c, d, 0, 0, DONE], 1), Processor::new(descriptor));
            [FIRST, SECOND, DONE].into_iter().for_each(|handle| queue.store(handle, 1));
            queue
        }

        fn store(&self, handle: u64, value: u64) {
            self.0.memory.span(handle, signal::SIZE).unwrap().write(signal::VALUE, value);
        }

        fn completes(&mut self) -> bool {
            let retired = self.0.run(|ring, context| self.1.step(ring, context)).unwrap();
            assert_eq!(signal_value(&self.0.memory, DONE), Ok(1 - retired as i64));
            retired == 1
        }
    }

    #[test]
    fn an_and_barrier_remembers_each_dependency_that_was_zero() {
        let mut queue = Queue::new([BARRIER_AND.into(), FIRST, 0, SECOND, 0]);
        queue.store(FIRST, 0);
        assert!(!queue.completes());
        queue.store(FIRST, 1);
        queue.store(SECOND, 0);
        assert!(queue.completes());
        assert_eq!(queue.0.ring.bytes.read::<u8>(0), INVALID);
        let [start, end]: [u64; 2] = queue.0.memory.read(DONE + signal::TIME_STAMPS).unwrap();
        assert!(queue.0.ring.clock.origin < start && start <= end);
    }

    #[test]
    fn an_or_barrier_needs_one_dependency() {
        let mut queue = Queue::new([BARRIER_OR.into(), FIRST, SECOND, 0, 0]);
        assert!(!queue.completes());
        queue.store(SECOND, 0);
        assert!(queue.completes());
    }

    #[test]
    fn a_value_barrier_compares_the_masked_signal() {
        let mut queue = Queue::new([u64::from(FORMAT_BARRIER_VALUE) << 16, FIRST, 2, 0xf, 0]);
        assert!(!queue.completes());
        queue.store(FIRST, 0x72);
        assert!(queue.completes());
    }

    #[test]
    fn a_packet_waits_for_its_header_and_a_bad_header_is_a_fault() {
        assert!(!Queue::new([INVALID.into(), 0, 0, 0, 0]).completes());
        let Queue(mut rig, mut processor) = Queue::new([0x77, 0, 0, 0, 0]);
        assert_eq!(
            rig.run(|ring, context| processor.step(ring, context)),
            Err(Fault("queue 0: packet 0 has the bad header 0x77".into()))
        );
    }
}
