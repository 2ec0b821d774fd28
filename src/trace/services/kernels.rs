//! Finds the calls of RCCL that a kernel carries out, in bounded memory.
//!
//! A call that launches has the range of the correlation ids that were given out during it. The kernels
//! with such an id, on that thread, serve the calls that the thread has queued for their GPU.

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::fields::{ExchangeSlots, Served};
use crate::trace::{Event, Slot};

/// Far more than the queues of a host hold. Past it, the busiest thread forgets its older half.
const MAX_REMEMBERED: usize = 1 << 16;
/// A group with more calls than this loses the rest.
const MAX_QUEUED: usize = 1 << 14;
const IN_PROGRESS: u64 = 7;

/// What one kernel does for RCCL.
#[derive(Clone)]
pub struct Service {
    /// At least one.
    pub calls: Rc<[Served]>,
    /// An earlier kernel has done a part of the same calls.
    pub is_continued: bool,
}

struct Batch {
    ids: Range<u64>,
    /// By agent, which is negative if it is not known. A count of 0 or a lone rank gets no kernel.
    services: Vec<(i32, Service)>,
}

impl Batch {
    fn serve(&mut self, agent: u32) -> Option<Service> {
        let (_, service) = self.services.iter_mut().find(|it| it.0 == agent as i32 || it.0 < 0)?;
        Some(std::mem::replace(service, Service { is_continued: true, ..service.clone() }))
    }
}

#[derive(Default)]
struct Thread {
    queued: Vec<(i32, Served)>,
    /// In the order of their ids.
    batches: VecDeque<Batch>,
}

#[derive(Clone, Copy)]
struct Slots {
    exchange: Option<ExchangeSlots>,
    agent: Slot,
    from: Slot,
    to: Slot,
    status: Slot,
}

#[derive(Default)]
pub struct Batches {
    /// By the id of the event.
    slots: Vec<Option<Slots>>,
    threads: FxHashMap<(u32, u32), Thread>,
    /// By pid. A communicator that does not block launches from a thread of its own while it connects.
    handed_over: FxHashMap<u32, Batch>,
    remembered: usize,
}

impl Batches {
    /// Is given every event of RCCL's streams.
    pub fn add(&mut self, event: &Event) {
        let (fields, id, pid) = (event.fields, usize::from(event.id), event.packet.pid);
        self.slots.resize(self.slots.len().max(id + 1), None);
        let slots = *self.slots[id].get_or_insert_with(|| {
            let [agent, from, to, status] = ["agent_id", "launches_from", "launches_to", "retval"]
                .map(|name| fields.slot(name));
            Slots { exchange: ExchangeSlots::of(fields), agent, from, to, status }
        });
        let thread = self.threads.entry((pid, event.packet.tid)).or_default();
        if let Some(exchange) = slots.exchange.filter(|_| slots.agent.exists())
            && thread.queued.len() < MAX_QUEUED
        {
            let served = Served { function: event.id / 2, exchange: exchange.read(fields) };
            thread.queued.push((fields.read(slots.agent) as i32, served));
        }
        if let to @ 1.. = fields.read(slots.to) {
            let Some(batch) = thread.batches.back_mut().filter(|it| it.ids.end == u64::MAX) else {
                return;
            };
            batch.ids.end = to;
            if fields.read(slots.status) == IN_PROGRESS {
                let services = batch.services.clone();
                self.handed_over.insert(pid, Batch { ids: batch.ids.start..u64::MAX, services });
            }
        } else if let from @ 1.. = fields.read(slots.from)
            && !thread.queued.is_empty()
        {
            self.remembered += thread.queued.len();
            thread.queued.sort_by_key(|&(agent, _)| std::cmp::Reverse(agent));
            let services = thread.queued.chunk_by(|a, b| a.0 == b.0).map(|same| {
                let calls = same.iter().map(|&(_, served)| served).collect();
                (same[0].0, Service { calls, is_continued: false })
            });
            thread.batches.push_back(Batch { ids: from..u64::MAX, services: services.collect() });
            thread.queued.clear();
            if self.remembered > MAX_REMEMBERED {
                self.forget();
            }
        }
    }

    #[cold]
    fn forget(&mut self) {
        let all = self.threads.values_mut().map(|thread| &mut thread.batches);
        if let Some(busiest) = all.max_by_key(|batches| batches.len()) {
            let gone = busiest.drain(..busiest.len().div_ceil(2)).flat_map(|batch| batch.services);
            self.remembered -= gone.map(|(_, service)| service.calls.len()).sum::<usize>();
        }
    }

    /// Is asked once for each kernel.
    #[inline]
    pub fn find(
        &mut self,
        thread: (u32, u32),
        agent: u32,
        id: u64,
        name: &[u8],
    ) -> Option<Service> {
        if self.threads.is_empty() {
            return None;
        }
        let batches = self.threads.get_mut(&thread).map(|thread| &mut thread.batches);
        if let Some(batches) = batches.filter(|batches| !batches.is_empty()) {
            let place = batches.partition_point(|batch| batch.ids.start <= id).checked_sub(1)?;
            return Some(&mut batches[place]).filter(|batch| batch.ids.contains(&id))?.serve(agent);
        }
        let batch = self.handed_over.get_mut(&thread.0).filter(|batch| batch.ids.contains(&id))?;
        name.starts_with(b"ncclDevKernel").then(|| batch.serve(agent))?
    }
}
