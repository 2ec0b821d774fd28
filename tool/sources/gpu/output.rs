//! Gives each finished operation a stream, and writes its events when their time has come.

use rustc_hash::FxHashMap;

use crate::capture::Process;
use crate::capture::streams::LazyWriter;
use crate::format::events::MetricsValues;
use crate::format::operation::{Entry, Operation, Place, Stream};
use crate::format::packet::Sink;
use crate::format::payload::Payload;
use crate::settings::Options;
use crate::store::notes::{Note, State};
use crate::store::order::{Edge, Orderer};
use crate::store::staging::Count;
use crate::store::writer::{Priority, Writer};
use crate::sys::lock;
use crate::text::demangle;

/// Each costs the readers a descriptor, and times that need more of them are nonsense.
const MAX_LATE_STREAMS: usize = 64;
/// Less than any GPU's tick: two times that differ by no more were the same before they were rounded.
const ROUNDING_NS: u64 = 2;

/// An operation that somebody else has timed. It has no note, so a crash can only count it.
pub struct PreTimed {
    pub operation: Operation,
    pub place: Place,
    /// Nanoseconds of `CLOCK_BOOTTIME`, the end no earlier than the start.
    pub times: [u64; 2],
    /// Counter values, in the order of the `dispatch` table.
    pub metrics: Box<[f64]>,
}

enum Item {
    Noted(&'static Note),
    PreTimed(Box<PreTimed>),
    /// Its begin could not be written, and its end has been counted with it.
    Discarded,
}

struct WaitingOperation {
    item: Item,
    place: Place,
    /// Pairs the end with the begin.
    op: u8,
}

struct OrderedStream {
    order: Orderer<WaitingOperation>,
    file: File,
    /// No work of its queue that still runs has started before this. What is later has to wait for
    /// that work, or each kernel that outlasts its successors would need a late stream.
    not_before: u64,
    /// The end of the operation that was added last.
    last_end: u64,
}

struct File {
    writer: LazyWriter,
    next_op: u8,
}

impl OrderedStream {
    fn new(stream: Stream) -> Self {
        let file = File { writer: LazyWriter::of_operations(stream), next_op: 0 };
        Self { order: Orderer::after(0), file, not_before: u64::MAX, last_end: 0 }
    }

    fn release(&mut self, until: u64, events: &mut EventWriter) {
        self.order.release(
            until,
            #[inline(always)]
            |edge, time, queued| events.write(&mut self.file, edge, time, queued),
        );
    }

    /// Hands the item back if later events have been written already.
    #[inline(always)]
    fn push(
        &mut self,
        [mut start, mut end]: [u64; 2],
        queued: WaitingOperation,
    ) -> Option<WaitingOperation> {
        if self.last_end.wrapping_sub(start) <= ROUNDING_NS {
            (start, end) = (self.last_end, end.max(self.last_end));
        }
        if !self.order.accepts(start) {
            return Some(queued);
        }
        self.last_end = end;
        self.order.push(start, end, queued);
        None
    }
}

pub struct Output {
    /// By stream and queue.
    queues: FxHashMap<u64, OrderedStream>,
    /// For what is too late for its queue's stream, and the streams of queues that are gone.
    shared: FxHashMap<Stream, Vec<OrderedStream>>,
    events: EventWriter,
    active: bool,
}

impl Output {
    pub fn new(process: &'static Process) -> Self {
        let lane_labels = !process.settings.options.intersects(Options::NO_LANE_LABELS);
        let events = EventWriter { process, lane_labels, names: FxHashMap::default() };
        Self { queues: FxHashMap::default(), shared: FxHashMap::default(), events, active: false }
    }

    /// No work of that place which still runs has started before `not_before`.
    pub fn add_notes(&mut self, place: Place, notes: &[&'static Note], not_before: u64) {
        let mut rest = notes;
        while let Some(first) = rest.first() {
            let (stream, [first_start, _]) = (first.stream(), first.times());
            let run = rest.iter().take_while(|note| note.stream() == stream);
            let items = run.map(|&note| (note.times(), Item::Noted(note)));
            rest = &rest[self.add(stream, place, first_start, items)..];
        }
        for stream in Stream::ALL {
            if let Some(ordered) = self.queues.get_mut(&key(stream, place.queue)) {
                ordered.not_before = not_before;
            }
        }
    }

    pub fn add_pre_timed(&mut self, pre_timed: PreTimed) {
        let (stream, place, times) = (pre_timed.operation.stream, pre_timed.place, pre_timed.times);
        self.add(stream, place, times[0], [(times, Item::PreTimed(Box::new(pre_timed)))]);
    }

    /// Returns the number of `items`, of which the first starts at `first_start`.
    #[inline(always)]
    fn add(
        &mut self,
        stream: Stream,
        place: Place,
        first_start: u64,
        items: impl IntoIterator<Item = ([u64; 2], Item)>,
    ) -> usize {
        self.active = true;
        let shared = self.shared.entry(stream).or_default();
        let own = self.queues.entry(key(stream, place.queue)).or_insert_with(|| {
            let reusable = shared
                .iter()
                .position(|one| one.order.is_empty() && one.order.accepts(first_start));
            reusable.map_or_else(|| OrderedStream::new(stream), |index| shared.swap_remove(index))
        });
        let mut added = 0;
        for (times, item) in items {
            added += 1;
            if let Some(late) = own.push(times, WaitingOperation { item, place, op: 0 }) {
                add_late(shared, stream, times, late, &mut self.events);
            }
        }
        if own.order.is_full() {
            own.release(0, &mut self.events);
        }
        added
    }

    /// Writes the events up to `until` that no running work can come before; with `all`, every one.
    pub fn release(&mut self, until: u64, all: bool) {
        let earliest = self.queues.values().map(|one| one.not_before).min().unwrap_or(u64::MAX);
        let own = self.queues.values_mut().map(|one| (one.not_before, one));
        for (not_before, stream) in
            own.chain(self.shared.values_mut().flatten().map(|one| (earliest, one)))
        {
            if !stream.order.is_empty() {
                self.active = true;
                stream
                    .release(if all { u64::MAX } else { until.min(not_before) }, &mut self.events);
            }
        }
    }

    /// Frees a destroyed queue's streams for later queues.
    pub fn retire(&mut self, queue: u32) {
        for stream in Stream::ALL {
            if let Some(mut ordered) = self.queues.remove(&key(stream, queue)) {
                ordered.release(u64::MAX, &mut self.events);
                ordered.not_before = u64::MAX;
                self.shared.entry(stream).or_default().push(ordered);
            }
        }
    }

    /// Whether anything was added or was waiting, since the last time this was asked.
    pub fn take_activity(&mut self) -> bool {
        std::mem::take(&mut self.active)
    }
}

#[cold]
fn add_late(
    late: &mut Vec<OrderedStream>,
    stream: Stream,
    [start, end]: [u64; 2],
    mut queued: WaitingOperation,
    events: &mut EventWriter,
) {
    events.process.count(Count::LateOperations, 1);
    events.process.count(Count::OverlappingOperations, 1);
    let index = late.iter().position(|one| one.order.accepts(start)).unwrap_or(late.len());
    if index == late.len() && index < MAX_LATE_STREAMS {
        late.push(OrderedStream::new(stream));
    }
    let Some(target) = late.get_mut(index) else {
        events.process.count(Count::Lost, 2);
        return events.drop_item(&mut queued.item);
    };
    target.order.push(start, end, queued);
    if target.order.is_full() {
        target.release(0, events);
    }
}

fn key(stream: Stream, queue: u32) -> u64 {
    (stream as u64) << 32 | u64::from(queue)
}

struct EventWriter {
    process: &'static Process,
    lane_labels: bool,
    /// The readable names of labels that the metadata does not declare.
    names: FxHashMap<u32, Vec<u8>>,
}

/// Writes to a stream, and keeps a note in step with it.
struct NotedWriter<'a> {
    writer: &'a mut Writer,
    priority: Priority,
    /// With its state during the commit, and its `op`.
    note: Option<(&'a Note, State, u8)>,
}

impl Sink for NotedWriter<'_> {
    #[inline(always)]
    fn put(&mut self, times: [u64; 2], count: u64, events: &impl Payload) -> bool {
        let written = self.writer.append_group(times, count, events, self.priority, |slot| {
            if let Some((note, state, op)) = self.note {
                note.set_destination(slot.number(), op);
                note.set(state);
            }
        });
        if let Some((note, state, _)) = self.note.filter(|_| written) {
            note.set(state.after(true));
        }
        written
    }
}

impl EventWriter {
    #[inline(always)]
    fn write(&mut self, file: &mut File, edge: Edge, time: u64, queued: &mut WaitingOperation) {
        match (&queued.item, edge) {
            (&Item::Noted(note), Edge::Whole { end }) => self.begin(
                file,
                (time, Some(end)),
                queued,
                note.operation(),
                Some((note, State::Writing)),
            ),
            _ => self.write_in_steps(file, edge, time, queued),
        }
    }

    #[inline(never)]
    fn write_in_steps(
        &mut self,
        file: &mut File,
        edge: Edge,
        time: u64,
        queued: &mut WaitingOperation,
    ) {
        if edge == (Edge::Begin { overlaps: true }) {
            self.process.count(Count::OverlappingOperations, 1);
        }
        let (operation, note) = match &queued.item {
            Item::Noted(note) => (note.operation(), Some((*note, State::Beginning))),
            Item::PreTimed(pre_timed) => (pre_timed.operation, None),
            Item::Discarded => return,
        };
        if edge != Edge::End {
            self.begin(file, (time, None), queued, operation, note);
        }
        match edge {
            Edge::Whole { end } => self.end(file, end, queued, operation),
            Edge::End => self.end(file, time, queued, operation),
            Edge::Begin { .. } => {}
        }
    }

    #[inline(always)]
    fn begin(
        &mut self,
        file: &mut File,
        (start, end): (u64, Option<u64>),
        queued: &mut WaitingOperation,
        operation: Operation,
        note: Option<(&Note, State)>,
    ) {
        let (process, lane_labels, op) =
            (self.process, self.lane_labels, file.next_op.wrapping_add(1));
        (file.next_op, queued.op) = (op, op);
        let Some(writer) =
            file.writer.open(&process.store, [process.pid, queued.place.agent, queued.place.queue])
        else {
            process.count(Count::Lost, 2);
            return self.drop_item(&mut queued.item);
        };
        let name = if operation.needs_name() { self.name(operation.label) } else { &[] };
        let note = note.map(|(note, state)| (note, state, op));
        let commit = &mut NotedWriter { writer, priority: Priority::Normal, note };
        if !operation.begin(Entry { start, end, op, lane_labels, name, is_layout_1: false }, commit)
        {
            commit.writer.discard(1);
            self.drop_item(&mut queued.item);
        }
    }

    fn end(
        &mut self,
        file: &mut File,
        time: u64,
        queued: &mut WaitingOperation,
        operation: Operation,
    ) {
        let (process, priority) = (self.process, Priority::Closing);
        // It has taken the begin, unless that was discarded.
        let owner = [process.pid, queued.place.agent, queued.place.queue];
        let Some(writer) = file.writer.writer.as_mut() else { return };
        writer.set_owner(owner);
        let note = match &queued.item {
            Item::Noted(note) => Some((*note, State::Ending, queued.op)),
            Item::PreTimed(pre_timed) if !pre_timed.metrics.is_empty() => {
                let values = MetricsValues::new(operation.correlation_id, &pre_timed.metrics);
                writer.write(time, &values, priority);
                None
            }
            Item::PreTimed(_) => None,
            Item::Discarded => return,
        };
        operation.end(time, queued.op, &mut NotedWriter { writer, priority, note });
        self.drop_item(&mut queued.item);
    }

    /// Says that nothing more of it will be written.
    fn drop_item(&self, item: &mut Item) {
        match std::mem::replace(item, Item::Discarded) {
            Item::Noted(note) => note.set(State::Free),
            Item::PreTimed(_) => self.process.count(Count::Held, -2),
            Item::Discarded => {}
        }
    }

    #[cold]
    fn name(&mut self, label: u32) -> &[u8] {
        let symbol = || lock(&self.process.names).symbol(label).unwrap_or_default();
        self.names.entry(label).or_insert_with(|| demangle(&symbol()))
    }
}
