//! Queues by their doorbells, which all handles of one queue share. A look-up takes no lock.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};
use std::sync::{Arc, Mutex};

use crate::sys::lock;

const BUCKETS: usize = 256;

/// Never freed, since a look-up may be passing through. One whose queue is gone is used again.
struct Node<T> {
    /// 0 while it is unused.
    doorbell: AtomicU64,
    queue: AtomicPtr<T>,
    next: AtomicPtr<Node<T>>,
}

impl<T> Node<T> {
    const fn unused() -> Self {
        Self {
            doorbell: AtomicU64::new(0),
            queue: AtomicPtr::new(null_mut()),
            next: AtomicPtr::new(null_mut()),
        }
    }
}

/// The side that every launch reads. It is a static, which saves them some loads.
pub struct Index<T>([Node<T>; BUCKETS]);

impl<T> Index<T> {
    pub const fn new() -> Self {
        Self([const { Node::unused() }; BUCKETS])
    }

    #[inline(always)]
    fn bucket(&self, doorbell: u64) -> &Node<T> {
        &self.0[((doorbell as u32).wrapping_mul(0x9e37_79b9) >> 24) as usize]
    }

    #[inline(always)]
    #[expect(unsafe_code)]
    fn node(&self, bucket_of: u64, doorbell: u64) -> Option<&Node<T>> {
        let mut node = self.bucket(bucket_of);
        while node.doorbell.load(Acquire) != doorbell {
            std::hint::cold_path();
            // SAFETY: the pointer is null or leads to a leaked node.
            node = unsafe { node.next.load(Acquire).as_ref() }?;
        }
        Some(node)
    }

    /// # Safety
    /// The result must not be used once its queue is destroyed.
    #[inline(always)]
    #[expect(unsafe_code)]
    pub unsafe fn get<'a>(&self, doorbell: u64) -> Option<&'a T> {
        // SAFETY: the registry keeps the value until it has cleared this pointer, which it does
        // only as the queue is destroyed.
        unsafe { self.node(doorbell, doorbell)?.queue.load(Acquire).as_ref() }
    }

    /// For a forked child, which has no part in its parent's queues.
    pub fn clear(&self) {
        // A store would make the child copy the page, even if there is nothing on it.
        for node in self
            .0
            .iter()
            .filter(|node| node.doorbell.load(Relaxed) != 0 || !node.next.load(Relaxed).is_null())
        {
            node.doorbell.store(0, Relaxed);
            node.queue.store(null_mut(), Relaxed);
            node.next.store(null_mut(), Relaxed);
        }
    }
}

struct Member<T> {
    doorbell: u64,
    queue: Arc<T>,
    /// An agent has one cooperative queue, which every caller gets.
    users: usize,
}

pub struct Registry<T: 'static> {
    index: &'static Index<T>,
    members: Mutex<Vec<Member<T>>>,
}

impl<T> Registry<T> {
    pub fn new(index: &'static Index<T>) -> Self {
        Self { index, members: Mutex::default() }
    }

    /// Counts a further user of a queue that `is_it` recognises, or adds the one that `make` gives.
    pub fn join(&self, doorbell: u64, is_it: impl Fn(&T) -> bool, make: impl FnOnce() -> Arc<T>) {
        let mut members = lock(&self.members);
        if let Some(member) = members.iter_mut().find(|member| member.doorbell == doorbell) {
            if is_it(&member.queue) {
                return member.users += 1;
            }
            // Its queue was destroyed behind our back. It stays, but is not found any more.
            member.doorbell = 0;
            self.unlist(doorbell);
        }
        let queue = make();
        let node = self.index.node(doorbell, 0).unwrap_or_else(|| {
            let first = self.index.bucket(doorbell);
            let node = Box::leak(Box::new(Node {
                next: first.next.load(Acquire).into(),
                ..Node::unused()
            }));
            first.next.store(node, Release);
            node
        });
        node.queue.store(Arc::as_ptr(&queue).cast_mut(), Release);
        node.doorbell.store(doorbell, Release);
        members.push(Member { doorbell, queue, users: 1 });
    }

    /// Returns the queue if that was its last user.
    pub fn leave(&self, doorbell: u64) -> Option<Arc<T>> {
        let mut members = lock(&self.members);
        let place = members.iter().position(|member| member.doorbell == doorbell)?;
        members[place].users -= 1;
        (members[place].users == 0).then(|| {
            self.unlist(doorbell);
            members.swap_remove(place).queue
        })
    }

    /// Empties the registry.
    pub fn drain(&self) -> Vec<Arc<T>> {
        let members = std::mem::take(&mut *lock(&self.members));
        members.iter().for_each(|member| self.unlist(member.doorbell));
        members.into_iter().map(|member| member.queue).collect()
    }

    /// No queue is destroyed while `work` runs.
    pub fn with_all<R>(&self, work: impl FnOnce(&mut dyn Iterator<Item = &T>) -> R) -> R {
        let members = lock(&self.members);
        work(&mut members.iter().filter(|member| member.doorbell != 0).map(|member| &*member.queue))
    }

    fn unlist(&self, doorbell: u64) {
        if let Some(node) = self.index.node(doorbell, doorbell) {
            node.doorbell.store(0, Release);
            node.queue.store(null_mut(), Release);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[expect(unsafe_code)]
    fn finds_each_of_many_queues_until_its_last_user_leaves() {
        static INDEX: Index<u64> = Index::new();
        let registry = Registry::new(&INDEX);
        // SAFETY: the value is copied at once.
        let found = |doorbell| unsafe { INDEX.get(doorbell) }.copied();
        let doorbells = || (1..=2000u64).map(|n| 0x7f00_0000_0000 + n * 0x340);
        for doorbell in doorbells().chain(doorbells().take(1)) {
            registry.join(doorbell, |_| true, || Arc::new(doorbell + 1));
        }
        assert!(doorbells().all(|doorbell| found(doorbell) == Some(doorbell + 1)));
        assert_eq!(doorbells().filter_map(|doorbell| registry.leave(doorbell)).count(), 1999);
        assert_eq!(doorbells().filter_map(found).count(), 1);
        assert_eq!(found(0), None);

        let reused = doorbells().next().unwrap();
        registry.join(reused, |_| false, || Arc::new(7));
        assert_eq!(found(reused), Some(7));
    }
}
