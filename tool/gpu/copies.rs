//! Asynchronous copies, which go to the runtime's own engines and not through a queue of the program's.

use std::collections::HashMap;
use std::sync::Mutex;

use super::Gpu;
use super::flight::{COPIES, Hold};
use super::operation::{Operation, Stream, Work};
use super::rocr::{SUCCESS, Status};
use super::signal::Signal;
use crate::capture::Thread;
use crate::format::labels::Transfer;
use crate::sys::fork_local::ForkLocal;
use crate::sys::lock;
use crate::sys::thread::as_guest;

/// Copies have no queue, so each GPU gets a lane for each direction.
static LANES: ForkLocal<Mutex<HashMap<(u32, Transfer), u32>>> = ForkLocal::new();

pub struct Copy {
    agent: u32,
    direction: Transfer,
    bytes: u64,
}

impl Copy {
    /// The source's engine does the work, unless the source is the host.
    pub fn between(gpu: &Gpu, source: u64, destination: u64, bytes: u64) -> Self {
        let (agent, direction) = match (gpu.agent_id(source), gpu.agent_id(destination)) {
            (Some(source), Some(_)) => (source, Transfer::DeviceToDevice),
            (Some(source), None) => (source, Transfer::DeviceToHost),
            (None, Some(destination)) => (destination, Transfer::HostToDevice),
            (None, None) => (0, Transfer::HostToHost),
        };
        Self { agent, direction, bytes }
    }

    /// Two transfers that complete as one.
    pub fn with(self, other: Self) -> Self {
        let alike = self.direction == other.direction;
        Self {
            agent: self.agent,
            direction: if alike { self.direction } else { Transfer::Undirected },
            bytes: self.bytes.saturating_add(other.bytes),
        }
    }

    /// `direction` is an `hsa_amd_copy_direction_t`, which counts as `hipMemcpyKind` does.
    pub fn on(gpu: &Gpu, agent: u64, direction: u32, bytes: u64) -> Self {
        Self {
            agent: gpu.agent_id(agent).unwrap_or(0),
            direction: crate::api::call::direction(direction as i32),
            bytes,
        }
    }
}

/// Has `start` begin a copy, with the completion signal that it is given, and awaits that copy.
///
/// # Safety
/// `signal` must be 0 or the program's completion signal for it.
pub unsafe fn trace(
    signal: u64,
    describe: impl FnOnce(&Gpu) -> Copy,
    start: impl FnOnce(u64) -> Status,
) -> Status {
    // SAFETY: by the caller's promise.
    let Some(watched) = (unsafe { Watched::new(signal, describe) }) else { return start(signal) };
    let status = start(watched.signal.handle());
    watched.confirm(status);
    status
}

/// A copy that is awaited, and that the runtime has yet to accept.
pub struct Watched {
    gpu: &'static Gpu,
    index: u64,
    bytes: u64,
    /// The completion signal to give to the runtime.
    pub signal: Signal,
}

impl Watched {
    /// `None` if the copy is not to be recorded.
    ///
    /// # Safety
    /// `signal` must be 0 or the program's completion signal for it.
    pub unsafe fn new(signal: u64, describe: impl FnOnce(&Gpu) -> Copy) -> Option<Self> {
        let watched = as_guest(|| {
            let (gpu, thread) = (Gpu::get()?, Thread::current()?);
            // The runtime answers a bad handle with an error, so we must not fault on it.
            // SAFETY: by the caller's promise, and the probe.
            let signal = unsafe { Signal::new(signal) }
                .filter(|_| crate::sys::memory::is_readable(signal as usize))?;
            let copy = describe(gpu);
            let bytes = copy.bytes;
            let (index, signal) = watch(gpu, thread, signal, copy)?;
            Some(Self { gpu, index, bytes, signal })
        });
        watched.flatten()
    }

    /// Takes the runtime's answer.
    pub fn confirm(self, status: Status) {
        as_guest(|| {
            lock(&self.gpu.flight).confirm(self.index, status == SUCCESS);
            self.gpu.collector.wake(self.gpu);
        });
        if status == SUCCESS
            && let Some(thread) = Thread::known()
            && let Some(mut origin) = thread.origin.get()
        {
            // If HIP does the rest of its call with a kernel, that one moves only what is left.
            origin.bytes = origin.bytes.saturating_sub(self.bytes);
            thread.origin.set(Some(origin));
        }
    }
}

/// Returns the copy's place in its track and the signal to use, if it is to be recorded.
fn watch(gpu: &Gpu, thread: &Thread, original: Signal, copy: Copy) -> Option<(u64, Signal)> {
    let origin = thread.origin_or(|| {
        let id = thread.new_id();
        crate::roctx::note_launch(thread, id);
        id
    });
    // The runtime does nothing for an empty copy, not even complete its signal.
    let wanted = origin.recorded
        && copy.bytes > 0
        && gpu.process.settings.domains.has(crate::settings::Domains::COPIES);
    if !wanted {
        lock(&gpu.flight).vacate(original.handle());
        return None;
    }
    let Copy { agent, direction, bytes } = copy;
    let queue = *lock(LANES.get_or_init(Mutex::default))
        .entry((agent, direction))
        .or_insert_with(|| gpu.process.new_queue_id());
    let mut flight = lock(&gpu.flight);
    let (signal, hold) = if flight.can_borrow(original) {
        (original, Hold::Borrowed)
    } else if let Some(signal) = Signal::create(true) {
        (signal, Hold::Relayed(Some(original)))
    } else {
        flight.count_untimed();
        return None;
    };
    let operation = Operation {
        stream: Stream::of_transfer(origin.under_hip),
        correlation_id: origin.correlation_id,
        tid: origin.tid,
        agent,
        queue,
        label: direction as u32,
        work: Work::Transfer { bytes },
        times: [0; 2],
        metrics: Box::default(),
    };
    flight.watch(COPIES, signal, hold, Some(operation));
    flight.tracks[COPIES].written += 1;
    Some((flight.tracks[COPIES].watched, signal))
}
