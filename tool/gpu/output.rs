//! Gives each finished operation a stream, and writes its events when their time has come.

use std::collections::HashMap;

use super::flight::AddressMap;
use super::operation::{Geometry, Operation, Stream, Work};
use super::order::{Edge, Orderer};
use crate::capture::Process;
use crate::capture::streams::LazyWriter;
use crate::format::events::*;
use crate::format::labels::MAX_DECLARED;
use crate::format::payload::{KernelLabel, Sequence, TransferLabel};
use crate::format::schema::Class;
use crate::settings::Options;
use crate::store::staging::Count;
use crate::store::writer::{Priority, Writer};
use crate::sys::{boot_time, lock};
use crate::text::demangle;

/// Each costs the readers a descriptor, and times that need more of them are nonsense.
const MAX_LATE_STREAMS: usize = 64;
/// The runtime's conversion can be some microseconds ahead, but no more.
const FUTURE_NS: u64 = 50_000_000;

struct Queued {
    operation: Operation,
    /// Pairs the end with the begin; `None` if the begin could not be written.
    op: Option<u8>,
}

struct Ordered {
    order: Orderer<Queued>,
    file: LazyWriter,
    next_op: u8,
    /// The latest end so far.
    busy_until: u64,
}

impl Ordered {
    fn new(stream: Stream) -> Self {
        Self {
            order: Orderer::after(0),
            file: LazyWriter::new(stream.name(), Class::Gpu),
            next_op: 0,
            busy_until: 0,
        }
    }

    fn release(&mut self, until: u64, events: &mut Events) {
        let mut ended = 0;
        self.order.release(until, |edge, time, queued| {
            let Queued { operation, op } = queued;
            let writer = self
                .file
                .open(events.process, [events.process.pid, operation.agent, operation.queue]);
            match (writer, edge, *op) {
                (None, ..) => events.process.count(Count::Lost, 1),
                (Some(writer), Edge::Begin, _) => {
                    self.next_op = self.next_op.wrapping_add(1);
                    *op =
                        events.begin(writer, time, operation, self.next_op).then_some(self.next_op);
                }
                (Some(writer), Edge::End, Some(op)) => end(writer, time, operation, op),
                (Some(writer), Edge::End, None) => writer.discard(1),
            }
            ended += 1;
        });
        events.process.count(Count::Held, -ended);
    }
}

pub struct Output {
    /// By stream and queue.
    queues: AddressMap<u64, Ordered>,
    /// For what is too late for its queue's stream, and the streams of queues that are gone.
    shared: HashMap<Stream, Vec<Ordered>>,
    events: Events,
    active: bool,
    /// A time that has passed.
    now: u64,
}

impl Output {
    pub fn new(process: &'static Process) -> Self {
        let events = Events { process, names: HashMap::new() };
        Self {
            queues: AddressMap::default(),
            shared: HashMap::new(),
            events,
            active: false,
            now: 0,
        }
    }

    pub fn add(&mut self, operation: Operation) {
        self.active = true;
        let process = self.events.process;
        let [start, end] = self.usable_times(&operation);
        let stream = operation.stream;
        let mut target = self.queues.entry(key(stream, operation.queue)).or_insert_with(|| {
            let idle = self.shared.entry(stream).or_default();
            let reusable =
                idle.iter().position(|one| one.order.is_empty() && one.order.accepts(start));
            Ordered {
                busy_until: 0,
                ..reusable.map_or_else(|| Ordered::new(stream), |index| idle.swap_remove(index))
            }
        });
        if start < target.busy_until {
            process.count(Count::OverlappingOperations, 1);
        }
        target.busy_until = target.busy_until.max(end);
        if !target.order.accepts(start) {
            process.count(Count::LateOperations, 1);
            let late = self.shared.entry(stream).or_default();
            let index = late.iter().position(|one| one.order.accepts(start)).unwrap_or(late.len());
            if index == late.len() && index < MAX_LATE_STREAMS {
                late.push(Ordered::new(stream));
            }
            let Some(found) = late.get_mut(index) else {
                process.count(Count::Lost, 2);
                return process.count(Count::Held, -2);
            };
            target = found;
        }
        target.order.push(start, end, Queued { operation, op: None });
        if target.order.is_full() {
            target.release(0, &mut self.events);
        }
    }

    /// Writes the events up to `until`.
    pub fn release(&mut self, until: u64) {
        for stream in self.queues.values_mut().chain(self.shared.values_mut().flatten()) {
            if !stream.order.is_empty() {
                self.active = true;
                stream.release(until, &mut self.events);
            }
        }
    }

    /// Frees a destroyed queue's streams for later queues.
    pub fn retire(&mut self, queue: u32) {
        for stream in [Stream::Kernels, Stream::HipActivity, Stream::HsaActivity] {
            if let Some(mut ordered) = self.queues.remove(&key(stream, queue)) {
                ordered.release(u64::MAX, &mut self.events);
                self.shared.entry(stream).or_default().push(ordered);
            }
        }
    }

    /// Whether anything was added or was waiting, since the last time this was asked.
    pub fn take_activity(&mut self) -> bool {
        std::mem::take(&mut self.active)
    }

    /// Times that cannot be true give an operation of no length, and are kept in an event of their own.
    fn usable_times(&mut self, operation: &Operation) -> [u64; 2] {
        let [raw_start, raw_end] = operation.times;
        if raw_start.max(raw_end) > self.now + FUTURE_NS {
            self.now = boot_time();
        }
        let (reason, time) = if raw_start == 0 || raw_end == 0 {
            ("zero", boot_time())
        } else if raw_start.max(raw_end) > self.now + FUTURE_NS {
            ("future", self.now)
        } else if raw_end < raw_start {
            ("reversed", raw_start)
        } else {
            return operation.times;
        };
        let (correlation_id, reason) = (operation.correlation_id, reason.as_bytes());
        self.events.process.fact(&TimestampAnomaly { correlation_id, reason, raw_start, raw_end });
        [time; 2]
    }
}

fn key(stream: Stream, queue: u32) -> u64 {
    (stream as u64) << 32 | u64::from(queue)
}

struct Events {
    process: &'static Process,
    /// The readable names of labels that the metadata does not declare.
    names: HashMap<u32, Vec<u8>>,
}

impl Events {
    fn begin(&mut self, writer: &mut Writer, time: u64, operation: &Operation, op: u8) -> bool {
        let Operation { correlation_id: _correlation_id, tid, label, .. } = *operation;
        let mut priority = Priority::Normal;
        if !self.process.settings.options.has(Options::NO_LANE_LABELS) {
            // If this is discarded, it is counted in place of the operation's begin.
            if !writer.write(
                time,
                &LaneLabelBegin { _thread_id: 0, _correlation_id, kind: b"" },
                priority,
            ) {
                return false;
            }
            priority = Priority::Closing;
            writer.write(time, &LaneLabelEnd { _thread_id: 0 }, priority);
        }
        let geometry = match operation.work {
            Work::Kernel(geometry) => geometry,
            Work::Transfer { bytes } => {
                return writer.write(
                    time,
                    &TransferBegin {
                        _correlation_id,
                        kernel_name: TransferLabel(label),
                        tid,
                        bytes,
                        op,
                    },
                    priority,
                );
            }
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
            ($event:ident, $name:expr) => {
                $event { _correlation_id, kernel_name: $name, tid, grid_x, grid_y, grid_z, workgroup_x, workgroup_y, workgroup_z, lds, scr, op }
            };
        }
        if label >= MAX_DECLARED {
            let symbol = || lock(&self.process.names).symbol(label).unwrap_or_default();
            let name = self.names.entry(label).or_insert_with(|| demangle(&symbol()));
            writer.write(time, &kernel!(InlineKernelBegin, name), priority)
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
            writer.write(time, &small, priority)
        } else {
            writer.write(time, &kernel!(KernelBegin, KernelLabel(label)), priority)
        }
    }
}

fn end(writer: &mut Writer, time: u64, operation: &Operation, op: u8) {
    let _correlation_id = operation.correlation_id;
    if !operation.metrics.is_empty() {
        let (count, metrics) = (operation.metrics.len() as u16, Sequence(&operation.metrics));
        writer.write(time, &MetricsValues { _correlation_id, count, metrics }, Priority::Closing);
    }
    writer.write(time, &OperationEnd { _correlation_id, op }, Priority::Closing);
}
