//! Asynchronous copies, which go to the runtime's own engines and not through a queue of the program's.

use std::sync::Mutex;

use rustc_hash::FxHashMap;

use super::losses::Loss;
use super::rocr::{SUCCESS, Status};
use super::timing::{Claim, NoteWriter, RelayNumber, Route};
use super::{Gpu, collector, launches};
use crate::capture::Thread;
use crate::format::labels::Transfer;
use crate::format::operation::{Operation, Place, Stream, Work};
use crate::settings::Domains;
use crate::sys::thread::as_sole_guest;
use crate::sys::{lock, memory};

/// Copies have no queue, so each GPU gets a lane for each direction.
#[derive(Default)]
pub struct Lanes(Mutex<FxHashMap<(u32, Transfer), Lane>>);

struct Lane {
    place: Place,
    /// A lane keeps its id when the runtime is started again, but not its track.
    note_writer: Option<NoteWriter>,
}

impl Lanes {
    pub fn return_chunks(&self) {
        lock(&self.0)
            .values_mut()
            .flat_map(|lane| &mut lane.note_writer)
            .for_each(NoteWriter::return_chunk);
    }

    pub fn forget_runtime(&self) {
        lock(&self.0).values_mut().for_each(|lane| lane.note_writer = None);
    }
}

/// How many signals a copy waits for, and the address of their list.
pub type Dependencies = (u32, usize);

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
            direction: Transfer::of_memcpy_kind(direction as i32),
            bytes,
        }
    }
}

/// Has `start` begin a copy, with the completion signal that it is given, and awaits that copy.
///
/// # Safety
/// As for [`note_order`].
#[expect(unsafe_code)]
pub unsafe fn trace(
    signal: u64,
    dependencies: Dependencies,
    describe: impl FnOnce(&Gpu) -> Copy,
    start: impl FnOnce(u64) -> Status,
) -> Status {
    // SAFETY: by the caller's promise.
    let behind = unsafe { note_order(dependencies, signal) };
    let Some(watched) = AwaitedCopy::new(signal, behind, describe) else { return start(signal) };
    let status = start(watched.signal);
    watched.confirm(status);
    status
}

/// Returns the latest relay that is done before the copy starts.
///
/// # Safety
/// The program must not unmap the list during its call.
#[expect(unsafe_code)]
pub unsafe fn note_order((count, list): Dependencies, signal: u64) -> RelayNumber {
    // SAFETY: by the caller's promise.
    let handles = (count > 0).then(|| unsafe { memory::words(list, count as usize) }).flatten();
    let note = || Some(Gpu::get()?.signals.note_order(RelayNumber::default(), &handles?, signal));
    as_sole_guest(note).flatten().unwrap_or_default()
}

/// A copy that is awaited, and that the runtime has yet to accept.
pub struct AwaitedCopy {
    gpu: &'static Gpu,
    /// `None` if we do not know its signal. The runtime may refuse that, and then nothing is lost.
    claim: Option<Claim>,
    bytes: u64,
    /// The completion signal to give to the runtime.
    pub signal: u64,
}

impl AwaitedCopy {
    /// `None` if the copy is not to be recorded.
    pub fn new(
        signal: u64,
        behind: RelayNumber,
        describe: impl FnOnce(&Gpu) -> Copy,
    ) -> Option<Self> {
        let watch = || {
            let (gpu, thread) = (Gpu::get()?, Thread::current()?);
            let watched = Self::note(gpu, thread, signal, behind, describe(gpu));
            if watched.is_none() {
                gpu.signals.vacate(signal);
            }
            watched
        };
        as_sole_guest(watch).flatten()
    }

    fn note(
        gpu: &'static Gpu,
        thread: &Thread,
        signal: u64,
        behind: RelayNumber,
        copy: Copy,
    ) -> Option<Self> {
        let Copy { agent, direction, bytes } = copy;
        let origin = launches::origin_of_work(thread, false, || {
            let id = thread.new_id();
            crate::sources::roctx::note_launch(thread, id);
            id
        });
        // The runtime does nothing for an empty copy, not even complete its signal.
        if !origin.is_recorded() || bytes == 0 || !gpu.records(Domains::COPIES) {
            return None;
        }
        if !gpu.signals.knows(signal) {
            return Some(Self { gpu, claim: None, bytes, signal });
        }
        let operation = Operation {
            stream: Stream::of_transfer(origin.is_under_hip()),
            correlation_id: origin.correlation_id,
            tid: origin.tid(),
            label: direction as u32,
            work: Work::Transfer { bytes, ends: Default::default() },
        };
        let mut lanes = lock(&gpu.copies.0);
        let Lane { place, note_writer } = lanes.entry((agent, direction)).or_insert_with(|| Lane {
            place: Place { agent, queue: gpu.process.new_queue_id() },
            note_writer: None,
        });
        let note_writer = note_writer.get_or_insert_with(|| NoteWriter::new(gpu, *place, None));
        let note_ref = note_writer.next_note(gpu)?;
        note_ref.note().start(&operation, false);
        let claim = gpu.signals.claim(
            signal,
            note_ref,
            note_writer.track(),
            gpu.agent_handle(agent).map(|agent| Route { agent, behind }),
        );
        note_writer.advance();
        collector::wake_after_stores();
        let signal = if let Claim::Relayed(_) = claim.as_ref()? {
            note_ref.signal().handle()
        } else {
            signal
        };
        Some(Self { gpu, claim, bytes, signal })
    }

    /// Takes the runtime's answer.
    pub fn confirm(self, status: Status) {
        let Self { gpu, claim, bytes, .. } = self;
        let accepted = status == SUCCESS;
        match claim {
            Some(claim) => drop(as_sole_guest(|| gpu.signals.confirm(claim, accepted))),
            None if accepted => Loss::UnknownSignal.count(gpu.process, 1),
            None => {}
        }
        if accepted
            && let Some(thread) = Thread::known()
            && let Some(mut origin) = thread.origin.get()
        {
            // If HIP does the rest of its call with a kernel, that one moves only what is left.
            origin.bytes = origin.bytes.saturating_sub(bytes);
            thread.origin.set(Some(origin));
        }
    }
}
