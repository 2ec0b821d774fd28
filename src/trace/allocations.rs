//! Pairs each allocation with its release. Only those that are live are remembered.

use rustc_hash::FxHashMap;

use super::memory::Space;
use super::{Class, Event, Item, StackId, Trace, Walk};

pub struct Allocation {
    pub function: Box<[u8]>,
    /// `device`, `pinned` or `managed`.
    pub kind: Box<[u8]>,
    /// An index into [`Trace::gpus`].
    pub gpu: Option<usize>,
    pub address: u64,
    pub bytes: u64,
    pub pid: u32,
    pub tid: u32,
    pub stack: StackId,
    pub start: u64,
    /// `None` if the trace has no release.
    pub end: Option<u64>,
}

impl Allocation {
    fn new(trace: &Trace, event: &Event) -> Self {
        let Event { fields, packet, time, .. } = *event;
        Self {
            function: fields.text("function").into(),
            kind: fields.text("kind").into(),
            gpu: Space::of(trace, event).and_then(Space::gpu),
            address: fields.unsigned("address"),
            bytes: fields.unsigned("bytes"),
            pid: packet.pid,
            tid: packet.tid,
            stack: StackId::of(fields),
            start: time,
            end: None,
        }
    }
}

impl Trace {
    /// Visits each allocation once, in no order, until `visit` fails.
    pub fn allocations<E>(
        &self,
        mut visit: impl FnMut(Allocation) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut live = FxHashMap::default();
        // The latest release of each thread, which may yet turn out to have failed.
        let mut released = FxHashMap::default();
        self.walk(&Walk::of_classes(&[Class::Memory]), |item| {
            let Item::Other(_, event) = item else { return Ok(()) };
            let thread = (event.packet.pid, event.packet.tid);
            let key = (thread.0, event.fields.unsigned("allocation"));
            let done = match event.class.name.as_str() {
                "memory_allocate" => live.insert(key, Allocation::new(self, event)),
                "memory_free" => live.remove(&key).and_then(|block| {
                    released.insert(thread, Allocation { end: Some(event.time), ..block })
                }),
                "memory_free_failed" => released
                    .remove(&thread)
                    .and_then(|block| live.insert(key, Allocation { end: None, ..block })),
                _ => None,
            };
            done.map_or(Ok(()), &mut visit)
        })?;
        released.into_values().chain(live.into_values()).try_for_each(visit)
    }
}
