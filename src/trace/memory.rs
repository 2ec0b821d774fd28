//! What the processes of a host take and give back of each memory, in the order of time.
//!
//! Only the allocations that are live are remembered.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::merge::merge_across;
use super::{Class, Damage, Ending, Event, StackId, Trace, Walk};

/// One memory of a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Space {
    /// An index into [`Trace::gpus`].
    Gpu(usize),
    /// The tracer could not tell which.
    UnknownGpu,
    Pinned,
    Managed,
}

impl Space {
    /// `None` for an event that concerns no one memory.
    pub fn of(trace: &Trace, event: &Event) -> Option<Self> {
        let agent = || event.fields.get("agent_id")?.integer()?.try_into().ok();
        let gpu = |agent| Self::Gpu(trace.gpu_of(event.packet.pid, agent));
        match event.fields.text("kind") {
            b"device" => Some(agent().map_or(Self::UnknownGpu, gpu)),
            b"pinned" => Some(Self::Pinned),
            b"managed" => Some(Self::Managed),
            _ => None,
        }
    }

    pub fn gpu(self) -> Option<usize> {
        if let Self::Gpu(gpu) = self { Some(gpu) } else { None }
    }

    pub fn name(self) -> String {
        match self {
            Self::Gpu(gpu) => format!("GPU {gpu}"),
            Self::UnknownGpu => "Unknown GPU".to_owned(),
            Self::Pinned => "Pinned host memory".to_owned(),
            Self::Managed => "Managed memory".to_owned(),
        }
    }

    /// The same, with a GPU's number on its host if that differs.
    pub fn title(self, trace: &Trace) -> String {
        self.gpu().map_or_else(|| self.name(), |gpu| trace.gpu_title(gpu))
    }
}

/// An allocation, or the attempt at one.
#[derive(Clone, Copy)]
pub struct Block {
    /// An index into the traces that are read.
    pub trace: usize,
    pub pid: u32,
    pub space: Space,
    pub bytes: u64,
    pub stack: StackId,
    /// When it was allocated.
    pub time: u64,
}

#[derive(Clone, Copy)]
pub enum Change<'a> {
    Allocated,
    Freed,
    /// The release that was announced has failed.
    Restored,
    /// Its process has exited.
    Leaked,
    /// Its process was killed, has crashed, or runs another program now.
    CutOff,
    /// Its process has exited, but the release may be among the events that are lost or damaged.
    Unaccounted,
    /// Its process has not ended by the end of the trace.
    StillHeld,
    Refused {
        function: &'a [u8],
        status: i128,
    },
}

/// A trace's index and a pid.
pub type Owner = (usize, u32);

#[derive(Default)]
struct Holdings {
    /// By the number of the allocation.
    live: FxHashMap<Owner, FxHashMap<u64, Block>>,
    /// For each thread, when the block that it last released was allocated.
    last_freed: FxHashMap<(Owner, u32), u64>,
    /// A process ends at the time of its last event, which may yet come from another file.
    ending: Vec<(Owner, Change<'static>)>,
    /// Those whose events of memory are not all there as they were written.
    incomplete: BTreeSet<Owner>,
    time: u64,
}

/// Visits each change with its time, and returns the processes of which some are lost or damaged.
/// The traces must be of one host.
pub fn changes<E>(
    traces: &[&Trace],
    mut visit: impl FnMut(u64, &Block, Change) -> Result<(), E>,
) -> Result<BTreeSet<Owner>, E> {
    let (mut indexes, mut files) = (Vec::new(), Vec::new());
    let mut holdings = Holdings::default();
    for (index, trace) in traces.iter().enumerate() {
        holdings.incomplete.extend(lacking_events(trace).map(|pid| (index, pid)));
        if trace.files.iter().any(|file| file.class == Class::Memory) {
            files.extend(trace.files_of(&[Class::Memory, Class::Process]));
            indexes.resize(files.len(), index);
        }
    }
    let add = |file: usize, event: Event| {
        if event.time > holdings.time {
            holdings.end_processes(&mut visit)?;
            holdings.time = event.time;
        }
        let change = holdings.add(traces[indexes[file]], indexes[file], &event);
        change.map_or(Ok(()), |(block, change)| visit(holdings.time, &block, change))
    };
    merge_across(|file| traces[indexes[file]], &files, |_| false, add)?;
    holdings.end_processes(&mut visit)?;
    let mut rest = holdings.live.values().flat_map(FxHashMap::values);
    rest.try_for_each(|block| visit(holdings.time, block, Change::StillHeld))?;
    Ok(holdings.incomplete)
}

/// The pids whose events of memory may have been dropped by the tracer, cannot be read, or are gone.
pub fn lacking_events(trace: &Trace) -> impl Iterator<Item = u32> {
    let mut found = FxHashMap::<u32, u64>::default();
    // A walk reports the damage, and a file that is gone.
    trace.for_each(&Walk::of_classes(&[Class::Memory]), |item| {
        *found.entry(item.pid()).or_default() += 1;
    });
    let damage = trace.damage();
    let mut files = trace.files_of(&[Class::Memory]);
    files.retain(|file| file.discarded > 0 || damage.iter().any(|it| it.file == file.path));
    let short = trace.processes().iter().filter(move |process| {
        let found = found.get(&process.pid).copied().unwrap_or(0);
        // Nothing says of what kind the events were that are lost outside any file.
        let launches = process.count("launches_without_kernel").saturating_mul(2);
        found < process.count("memory_events") || found > 0 && process.count("lost") > launches
    });
    files.into_iter().map(|file| file.pid).chain(short.map(|process| process.pid))
}

impl Holdings {
    fn add<'a>(
        &mut self,
        trace: &Trace,
        index: usize,
        event: &Event<'_, 'a>,
    ) -> Option<(Block, Change<'a>)> {
        let Event { fields, time, packet, .. } = *event;
        let (owner, number) = ((index, packet.pid), || fields.unsigned("allocation"));
        let described = || {
            let (space, bytes) = (Space::of(trace, event)?, fields.unsigned("bytes"));
            let stack = StackId::of(fields);
            Some(Block { trace: index, pid: packet.pid, space, bytes, stack, time })
        };
        let change = match event.class.name.as_str() {
            "memory_allocate" => {
                described().and_then(|block| self.hold(number(), block, Change::Allocated))
            }
            "memory_free_failed" => {
                let last = self.last_freed.get(&(owner, packet.tid)).copied();
                let block = last.zip(described()).map(|(time, block)| Block { time, ..block });
                block.and_then(|block| self.hold(number(), block, Change::Restored))
            }
            "memory_free" => {
                let block = self.live.get_mut(&owner).and_then(|live| live.remove(&number()));
                block.map(|block| {
                    self.last_freed.insert((owner, packet.tid), block.time);
                    if block.bytes != fields.unsigned("bytes") {
                        self.distrust(trace, owner);
                    }
                    (block, Change::Freed)
                })
            }
            "memory_failure" => {
                let (function, status) = (fields.text("function"), fields.get("status")?);
                return Some((
                    described()?,
                    Change::Refused { function, status: status.integer()? },
                ));
            }
            "process_end" => {
                let is_clean = fields.unsigned("clean") != 0;
                self.ending.push((owner, if is_clean { Change::Leaked } else { Change::CutOff }));
                return None;
            }
            _ => return None,
        };
        if change.is_none() {
            self.distrust(trace, owner);
        }
        change
    }

    /// `None` if another block has that number.
    fn hold<'a>(
        &mut self,
        number: u64,
        block: Block,
        change: Change<'a>,
    ) -> Option<(Block, Change<'a>)> {
        match self.live.entry((block.trace, block.pid)).or_default().entry(number) {
            Entry::Vacant(place) => Some((*place.insert(block), change)),
            Entry::Occupied(_) => None,
        }
    }

    /// Bytes that were overwritten can still be decoded, and show only in events that do not fit.
    fn distrust(&mut self, trace: &Trace, owner: Owner) {
        // While a process runs, one thread's file can be ahead of another's.
        let has_ended = || trace.process(owner.1).is_some_and(|it| it.ending != Ending::Open);
        if self.incomplete.insert(owner) && has_ended() {
            let reason =
                format!("the allocations and releases of process {} do not match", owner.1);
            trace.report(Damage::whole(trace.folder(), reason));
        }
    }

    fn end_processes<E>(
        &mut self,
        visit: &mut impl FnMut(u64, &Block, Change) -> Result<(), E>,
    ) -> Result<(), E> {
        self.ending.drain(..).try_for_each(|(owner, change)| {
            let change = match change {
                Change::Leaked if self.incomplete.contains(&owner) => Change::Unaccounted,
                _ => change,
            };
            let blocks = self.live.remove(&owner).unwrap_or_default();
            blocks.values().try_for_each(|block| visit(self.time, block, change))
        })
    }
}

impl Trace {
    /// Each process that has a caching allocator, and whose that is.
    pub fn memory_caches(&self) -> Vec<(u32, Vec<u8>)> {
        let mut caches = Vec::new();
        self.events(&[Class::Memory], |event| {
            if event.class.name == "memory_cache" {
                caches.push((event.packet.pid, event.fields.text("name").to_vec()));
            }
        });
        caches
    }
}
