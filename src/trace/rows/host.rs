//! The rows of what happens on the host, besides ranges.

use crate::trace::memory::Space;
use crate::trace::ranges::Enclosing;
use crate::trace::role::Role;
use crate::trace::schema::EventClass;
use crate::trace::{Api, Call, Domain, Event, Record, StackId, Trace};

/// Enough for the arguments of a launch. A call's row is then no larger than a kernel's.
const INLINE: usize = 70;

/// The fields of an event, still encoded. Most need no allocation.
enum KeptFields<'t> {
    Short(&'t EventClass, u8, [u8; INLINE]),
    Long(&'t EventClass, Box<[u8]>),
}

impl<'t> KeptFields<'t> {
    #[inline]
    fn new(class: &'t EventClass, data: &[u8]) -> Self {
        let mut bytes = [0; INLINE];
        let Some(room) = bytes.get_mut(..data.len()) else { return Self::Long(class, data.into()) };
        room.copy_from_slice(data);
        Self::Short(class, data.len() as u8, bytes)
    }

    #[inline]
    fn of(event: &Event<'t, '_>) -> Self {
        Self::new(event.class, event.fields.data)
    }

    #[inline]
    fn record(&self) -> Record<'_> {
        let (class, data) = match self {
            Self::Short(class, length, bytes) => (class, &bytes[..usize::from(*length)]),
            Self::Long(class, data) => (class, &**data),
        };
        Record { layout: &class.layout, data }
    }
}

pub struct CallRow<'t> {
    pub api: &'t Api,
    pub function: &'t str,
    pub pid: u32,
    pub tid: u32,
    pub start: u64,
    /// `None` if the call never returned.
    pub end: Option<u64>,
    /// The program left it sideways, so it has an end but no results.
    pub is_abandoned: bool,
    /// How many calls of the same API are around it.
    pub depth: usize,
    /// The ROCTx range in which it began.
    pub range: Option<Enclosing>,
    pub stack: StackId,
    /// It has the correlation id of a call around it, which is the launch.
    pub repeats_id: bool,
    correlation_id: u64,
    arguments: Option<KeptFields<'t>>,
    results: Option<KeptFields<'t>>,
}

impl<'t> CallRow<'t> {
    #[inline]
    pub(super) fn new(call: &Call<'t, '_>) -> Self {
        let Call { api, pid, tid, start, end, is_abandoned, depth, stack, class, .. } = *call;
        let arguments = call.arguments.map(|data| KeptFields::new(class, data));
        // A walk that is too hurried for the arguments has no use for the results either.
        let results =
            call.end_event.filter(|_| arguments.is_some() && !is_abandoned).map(KeptFields::of);
        let correlation_id = match (&class.role, call.arguments()) {
            (Role::CallBegin { correlation_id, .. }, Some(fields)) => fields.read(*correlation_id),
            _ => 0,
        };
        let (function, range) = (call.name(), call.range.cloned());
        Self {
            api,
            function,
            pid,
            tid,
            start,
            end,
            is_abandoned,
            depth,
            range,
            stack,
            repeats_id: call.repeats_id,
            correlation_id,
            arguments,
            results,
        }
    }

    #[inline]
    pub fn arguments(&self) -> Option<Record<'_>> {
        self.arguments.as_ref().map(KeptFields::record)
    }

    /// The return value, and what the function wrote through its pointers.
    #[inline]
    pub fn results(&self) -> Option<Record<'_>> {
        self.results.as_ref().map(KeptFields::record)
    }

    /// The arguments and the results as the trace holds them.
    #[inline]
    pub fn encoded(&self) -> [&[u8]; 2] {
        [self.arguments(), self.results()].map(|record| record.map_or(&[][..], |it| it.data))
    }

    /// 0 for a call that queues no work.
    pub fn correlation_id(&self) -> u64 {
        self.correlation_id
    }
}

pub struct MarkRow {
    pub message: Box<[u8]>,
    pub pid: u32,
    pub tid: u32,
    pub time: u64,
}

impl MarkRow {
    pub(super) fn new(event: &Event) -> Self {
        let message = event.fields.text("message").into();
        Self { message, pid: event.packet.pid, tid: event.packet.tid, time: event.time }
    }
}

/// An event of memory, the process or the driver, or of a kind that this version does not know.
pub struct EventRow<'t> {
    pub domain: Domain,
    pub name: &'t str,
    pub pid: u32,
    pub time: u64,
    /// Only an event of memory has this and the next two.
    pub tid: Option<u32>,
    /// An index into [`Trace::gpus`].
    pub gpu: Option<usize>,
    pub stack: StackId,
    fields: KeptFields<'t>,
}

impl<'t> EventRow<'t> {
    pub(super) fn new(trace: &Trace, domain: Domain, event: &Event<'t, '_>) -> Self {
        let of_memory = (domain == Domain::Memory).then_some(event);
        Self {
            domain,
            name: event.class.name.as_str(),
            pid: event.packet.pid,
            time: event.time,
            tid: of_memory.map(|event| event.packet.tid),
            gpu: of_memory.and_then(|event| Space::of(trace, event)?.gpu()),
            stack: of_memory.map(|event| StackId::of(event.fields)).unwrap_or_default(),
            fields: KeptFields::of(event),
        }
    }

    pub fn fields(&self) -> Record<'_> {
        self.fields.record()
    }
}
