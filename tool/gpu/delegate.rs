//! Kernels on queues that rocprofiler-sdk intercepts and times for us, while it counts them.

use std::collections::HashMap;

use super::dispatch::{Packet, describe};
use super::journal::Journal;
use super::operation::{Geometry, Operation, Work};
use super::queue::Feed;
use super::{Gpu, packet_origin};
use crate::capture::Thread;
use crate::format::events;
use crate::sys::lock;

pub struct Launch {
    pub agent: u32,
    pub hsa_queue: u64,
    pub kernel_object: u64,
    pub geometry: Geometry,
}

/// Work that is reported as unfinished unless it is given to [`Delegate::finish`].
pub struct Launched {
    operation: Operation,
    journal_entry: Option<u32>,
}

impl Launched {
    /// False for the kernels with which HIP copies and fills.
    pub fn is_kernel(&self) -> bool {
        matches!(self.operation.work, Work::Kernel(_))
    }
}

#[derive(Default)]
pub struct Delegate {
    /// By the runtime's queue id.
    feeds: HashMap<u64, Feed>,
    journal: Journal,
}

impl Delegate {
    /// Call it on the launching thread. `None` if the work is not to be recorded.
    pub fn launch(&mut self, gpu: &Gpu, launch: Launch) -> Option<Launched> {
        let thread = Thread::current()?;
        let origin = packet_origin(thread);
        thread.reserved_id.set(0);
        let feed = self.feeds.entry(launch.hsa_queue).or_insert_with(|| {
            let mut feed = Feed::default();
            (feed.id, feed.agent) = (gpu.process.new_queue_id(), launch.agent);
            // The SDK does not tell a queue's size.
            gpu.process.fact(&events::Queue {
                queue_id: feed.id,
                agent_id: feed.agent,
                hsa_id: launch.hsa_queue,
                size: 0,
            });
            feed
        });
        let packet = Packet::kernel(launch.kernel_object, launch.geometry);
        let operation = origin
            .recorded
            .then(|| describe(gpu, &mut lock(&gpu.flight), feed, &packet, origin))??;
        Some(Launched { journal_entry: self.journal.note(gpu.process, &operation), operation })
    }

    pub fn finish(
        &mut self,
        gpu: &'static Gpu,
        launched: Launched,
        times: [u64; 2],
        metrics: Box<[f64]>,
    ) {
        gpu.submit(Operation { times, metrics, ..launched.operation });
        launched.journal_entry.inspect(|&entry| self.journal.clear(entry));
    }
}
