//! Pairs the begin and end events of kernels and copies, and tracks when each GPU is busy.

use std::borrow::Cow;
use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::layout::Slot;
use super::ranges::Enclosing;
use super::role::OperationSlots;
use super::symbols::{KernelCode, Sighting, Symbol};
use super::{Context, Event, KernelNames, Trace, Value};

/// Only damage leaves begins without ends. Past this many in a file, the oldest is dropped.
const MAX_OPEN: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Work {
    /// The grid is in work-items.
    Kernel { grid: [u64; 3], workgroup: [u32; 3], lds: u32, scratch: u32 },
    /// Also a fill. `bytes` is 0 if unknown. `ends` has the host's numbers for the GPUs that it reads
    /// and writes.
    Copy { bytes: u64, ends: [Option<u32>; 2] },
}

pub struct Operation<'a> {
    pub name: Cow<'a, [u8]>,
    /// Stands for one kernel of one code object. In layout 1 it stands for a name, and names past
    /// the tracer's limit have none.
    pub label: Option<u32>,
    pub work: Work,
    pub pid: u32,
    /// The thread that launched it.
    pub tid: u32,
    /// The GPU's index among those that the process sees.
    pub agent: u32,
    /// An index into [`Trace::gpus`], which is the same for all processes.
    pub gpu: usize,
    pub queue: u32,
    pub correlation_id: u64,
    pub start: u64,
    pub end: u64,
    /// In the order of [`super::Names::dispatch_counters`].
    pub counters: Vec<f64>,
    /// When the launching call began, if the walk reads it.
    pub launched: Option<u64>,
    /// The ROCTx range around the launching call, if the walk asked for it.
    pub range: Option<Enclosing>,
    /// Empty unless the walk asked for it.
    pub context: Context,
    /// Set on the operation that leaves its GPU idle: when the GPU was last idle before.
    pub busy_since: Option<u64>,
    /// The same if only kernels count.
    pub kernels_since: Option<u64>,
    /// Set on the operation that ends a pause of its GPU: when that began.
    pub idle_since: Option<u64>,
    op: u64,
}

impl Operation<'_> {
    pub fn is_kernel(&self) -> bool {
        matches!(self.work, Work::Kernel { .. })
    }

    /// The `Range` style needs a walk that is in step and reads ROCTx.
    #[inline]
    pub fn name_in<'a>(&'a self, style: KernelNames, trace: &'a Trace) -> &'a [u8] {
        if self.is_kernel() {
            style.choose(&self.name, self.range.as_deref(), || Some(&self.symbol(trace)?.mangled))
        } else {
            &self.name
        }
    }

    /// The first call costs another pass over the trace.
    pub fn code(&self, trace: &Trace) -> Option<KernelCode> {
        Some(self.symbol(trace)?.code)
    }

    fn symbol<'a>(&self, trace: &'a Trace) -> Option<&'a Symbol> {
        let Self { pid, agent, label, start, .. } = *self;
        trace.symbol(Sighting { pid, agent, label, signature: &self.name, start })
    }
}

/// How many operations are running, and since when there are some or none.
#[derive(Default)]
struct Running {
    count: u64,
    since: Option<u64>,
}

impl Running {
    /// If it is the only one, returns since when there was none.
    #[inline]
    fn begin(&mut self, time: u64) -> Option<u64> {
        self.count += 1;
        (self.count == 1).then(|| self.since.replace(time))?
    }

    /// If it was the last one, returns since when there were some.
    #[inline]
    fn end(&mut self, time: u64) -> Option<u64> {
        self.count -= 1;
        (self.count == 0).then(|| self.since.replace(time))?
    }
}

/// For each GPU, all its operations and its kernels alone.
#[derive(Default)]
pub struct Activity(FxHashMap<usize, [Running; 2]>);

impl Activity {
    /// Returns the operation's `idle_since`.
    #[inline]
    fn begin(&mut self, gpu: usize, work: &Work, time: u64) -> Option<u64> {
        let [all, kernels] = self.0.entry(gpu).or_default();
        if let Work::Kernel { .. } = work {
            kernels.begin(time);
        }
        all.begin(time)
    }

    #[inline]
    fn end(&mut self, operation: &mut Operation) {
        let [all, kernels] = self.0.entry(operation.gpu).or_default();
        operation.busy_since = all.end(operation.end);
        if operation.is_kernel() {
            operation.kernels_since = kernels.end(operation.end);
        }
    }
}

/// The open operations of one file.
#[derive(Default)]
pub struct OpenOperations<'t> {
    open: VecDeque<Operation<'t>>,
    counters: Vec<f64>,
    /// The latest process and agent, and their GPU.
    gpu: Option<((u32, u32), usize)>,
}

impl<'t> OpenOperations<'t> {
    #[inline]
    pub fn begin(
        &mut self,
        trace: &'t Trace,
        slots: &OperationSlots,
        event: &Event,
        activity: &mut Activity,
    ) {
        if self.open.len() == MAX_OPEN
            && let Some(mut oldest) = self.open.pop_front()
        {
            oldest.end = event.time;
            activity.end(&mut oldest);
        }
        let read = |slot| event.fields.read(slot);
        let label = slots.label.exists().then(|| read(slots.label));
        let name = match label.and_then(|label| trace.names().operations.get(&label)) {
            Some(name) => Cow::Borrowed(name.as_slice()),
            None => {
                Cow::Owned(match event.fields.at(slots.name_index).and_then(|name| name.text()) {
                    Some(name) => name.to_vec(),
                    None => format!("(unnamed {})", label.unwrap_or(0)).into_bytes(),
                })
            }
        };
        let work = if slots.bytes.exists() {
            let gpu = |slot: Slot| slot.exists().then(|| u32::try_from(read(slot) as i16).ok())?;
            Work::Copy { bytes: read(slots.bytes), ends: slots.ends.map(gpu) }
        } else {
            let ([x, y, z], [width, height, depth]) = (slots.grid, slots.workgroup);
            Work::Kernel {
                grid: [read(x), read(y), read(z)],
                workgroup: [read(width) as u32, read(height) as u32, read(depth) as u32],
                lds: read(slots.lds) as u32,
                scratch: read(slots.scratch) as u32,
            }
        };
        let packet = event.packet;
        let agent = (packet.pid, packet.agent);
        self.gpu.take_if(|(known, _)| *known != agent);
        let gpu =
            self.gpu.get_or_insert_with(|| (agent, trace.gpu_table().index(agent.0, agent.1))).1;
        let idle_since = activity.begin(gpu, &work, event.time);
        self.open.push_back(Operation {
            name,
            label: label
                .or_else(|| slots.inline_label.exists().then(|| read(slots.inline_label)))
                .and_then(|label| label.try_into().ok()),
            work,
            pid: packet.pid,
            tid: read(slots.tid) as u32,
            agent: packet.agent,
            gpu,
            queue: packet.queue,
            correlation_id: read(slots.correlation_id),
            start: event.time,
            end: event.time,
            counters: Vec::new(),
            launched: None,
            range: None,
            context: Context::default(),
            busy_since: None,
            kernels_since: None,
            idle_since,
            op: read(slots.op),
        });
    }

    pub fn add_counters(&mut self, event: &Event) {
        self.counters = counter_values(event);
    }

    /// Lends the operation that `end` closes to `visit`.
    #[inline]
    pub fn end<E>(
        &mut self,
        (correlation_id, op): (u64, u64),
        time: u64,
        activity: &mut Activity,
        visit: impl FnOnce(&mut Operation<'t>) -> Result<(), E>,
    ) -> Result<(), E> {
        let counters = std::mem::take(&mut self.counters);
        let index = self
            .open
            .iter()
            .rposition(|open| open.correlation_id == correlation_id && open.op == op);
        let Some(index) = index else { return Ok(()) };
        let operation = &mut self.open[index];
        operation.end = time.max(operation.start);
        operation.counters = counters;
        activity.end(operation);
        visit(operation)?;
        if index + 1 == self.open.len() {
            self.open.truncate(index);
        } else {
            self.open.remove(index);
        }
        Ok(())
    }

    /// The begins that no end has matched.
    pub fn unmatched(&self) -> usize {
        self.open.len()
    }
}

pub fn counter_values(event: &Event) -> Vec<f64> {
    event.fields.list("metrics").iter().filter_map(Value::float).collect()
}
