//! The intercept queues that rocprofiler-sdk times for us.
//!
//! It tells us of each kernel, but not where the kernel's arguments are, which say what a copy moves.
//! While it does so, the program's packet is still in the proxy.

use std::sync::Mutex;

use crate::sources::gpu::ring::Ring;
use crate::sys::lock;

#[derive(Default)]
pub struct Proxies(Mutex<Vec<Proxy>>);

struct Proxy {
    ring: Ring,
    /// We have been told of the packets before this one.
    next: u64,
}

impl Proxies {
    pub fn add(&self, ring: Ring) {
        let mut proxies = lock(&self.0);
        if proxies.iter().all(|proxy| proxy.ring.doorbell != ring.doorbell) {
            proxies.push(Proxy { ring, next: 0 });
        }
    }

    pub fn remove(&self, doorbell: u64) {
        lock(&self.0).retain(|proxy| proxy.ring.doorbell != doorbell);
    }

    pub fn clear(&self) {
        lock(&self.0).clear();
    }

    /// Call it once for each kernel of the queue with this id, in their order.
    pub fn next_arguments(&self, queue: u64, kernel_object: u64) -> Option<u64> {
        let mut proxies = lock(&self.0);
        let Proxy { ring, next } = proxies.iter_mut().find(|proxy| proxy.ring.id() == queue)?;
        let first = ring.read_index();
        let mut packets = (first.max(*next)..first + ring.size()).map(|at| (at, ring.peek(at)));
        let (index, packet) = packets.find(|(_, packet)| packet.kind().is_kernel())?;
        (packet.kernel_object == kernel_object).then(|| {
            *next = index + 1;
            packet.arguments
        })
    }
}
