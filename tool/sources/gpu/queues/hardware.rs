//! A queue that a GPU reads, with a write index of ours between the program and the real one.
//!
//! ```text
//! read index  <=  published (the real write index)  <=  reserved (what the program sees)
//! ```
//!
//! The program reserves slots on our index. At its doorbell we give each ready kernel a completion
//! signal, in place, and only then move the real index and ring. No producer waits for the GPU.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::dispatch::Dispatcher;
use super::origins::{Origins, Reservation};
use crate::capture::origin::Origin;
use crate::capture::{Thread, gate};
use crate::settings::Domains;
use crate::sources::gpu::losses::Loss;
use crate::sources::gpu::packet::INVALID;
use crate::sources::gpu::ring::{Ring, fence_writes};
use crate::sources::gpu::timing::{NoteWriter, Track};
use crate::sources::gpu::{Gpu, below, collector, launches, layers};
use crate::sys::lock;
use crate::sys::spin::{SpinGuard, SpinLock};
use crate::sys::thread::as_guest;

/// A doorbell that cannot get the lock in this time leaves its packets to the collector.
const PATIENCE_MS: u64 = 100;

#[repr(C, align(64))]
pub struct Queue {
    reserved: AtomicU64,
    published: AtomicU64,
    pub ring: Ring,
    origins: Origins,
    gpu: &'static Gpu,
    pub id: u64,
    pub track: Arc<Track>,
    publisher: SpinLock<Publisher>,
}

#[repr(C)]
pub struct Publisher {
    /// The slots below this index were found free. Room only grows, so most doorbells need not ask.
    room_until: u64,
    last_reservation: u64,
    /// The published and the read index when the collector last found packets waiting.
    stalled_at: Option<[u64; 2]>,
    dispatcher: Dispatcher,
}

impl Queue {
    /// Nobody may hold a slot of the ring that is still to be written.
    pub fn new(gpu: &'static Gpu, ring: Ring, agent: u64, note_writer: NoteWriter) -> Self {
        let (index, track) = (ring.write_index().load(Acquire), Arc::clone(note_writer.track()));
        let dispatcher = Dispatcher::new(gpu, agent, note_writer);
        let publisher =
            Publisher { room_until: 0, last_reservation: 0, stalled_at: None, dispatcher };
        Self {
            reserved: index.into(),
            published: index.into(),
            ring,
            origins: Origins::new(ring.size()),
            gpu,
            id: ring.id(),
            track,
            publisher: SpinLock::new(publisher),
        }
    }

    #[inline(never)]
    pub extern "C-unwind" fn load(&self) -> u64 {
        self.follow();
        self.reserved.load(Acquire)
    }

    /// Whatever is unusual is left to calls at the end, so that a launch saves no register here.
    #[inline(always)]
    pub fn add(&self, count: u64) -> u64 {
        let published = self.published.load(Acquire);
        let is_usual = self.ring.write_index().load(Acquire) <= published && count != 0;
        let Some((thread, origin)) = launches::origin_of_call().filter(|_| is_usual) else {
            return self.add_generally(count);
        };
        let first = self.reserved.fetch_add(count, SeqCst);
        if first != published || !collector::will_see_work() {
            return self.file_added(first, count);
        }
        thread.last_slot.set(first);
        self.origins.file(first..first.wrapping_add(count), &origin, true);
        first
    }

    #[inline(never)]
    extern "C-unwind" fn add_generally(&self, count: u64) -> u64 {
        self.follow();
        self.file_added(self.reserved.fetch_add(count, SeqCst), count)
    }

    #[inline(never)]
    extern "C-unwind" fn file_added(&self, first: u64, count: u64) -> u64 {
        self.file(first..first.wrapping_add(count));
        first
    }

    #[inline(never)]
    pub extern "C-unwind" fn compare_and_swap(&self, expected: u64, value: u64) -> u64 {
        self.follow();
        if let Err(found) = self.reserved.compare_exchange(expected, value, SeqCst, Acquire) {
            return found;
        }
        self.file(expected..value);
        expected
    }

    /// For a single producer, whose packets may be ready already.
    #[inline(never)]
    pub extern "C-unwind" fn store(&self, value: u64) {
        self.file(self.load()..value);
        self.reserved.store(value, SeqCst);
        collector::wake();
    }

    fn file(&self, packets: Range<u64>) {
        if !packets.is_empty() {
            let is_front = packets.start == self.published.load(Acquire);
            self.origins.file(packets.clone(), &launches::origin_of_slots(packets.start), is_front);
            // The index moved before this, so a collector that goes to sleep later sees the packets.
            collector::wake();
        }
    }

    /// The program rings the doorbell. Its value is never passed on: it may lie beyond what is patched.
    #[inline(never)]
    pub extern "C-unwind" fn ring(&self, rung: u64) {
        let Some(mut publisher) = self.publisher.try_lock() else {
            return self.ring_contended(rung);
        };
        let index = self.published.load(Relaxed);
        if !self.try_pass_one(&mut publisher, index) {
            return self.ring_generally(rung, publisher);
        }
        self.release(index..index + 1);
        drop(publisher);
        launches::note_doorbell(Thread::known(), true);
    }

    /// What [`Queue::publish`] does to a lone kernel of the usual kind. False if it has done nothing.
    #[inline(always)]
    #[expect(unsafe_code)]
    fn try_pass_one(&self, publisher: &mut Publisher, index: u64) -> bool {
        let is_lone = self.reserved.load(Acquire) == index + 1
            && index < publisher.room_until
            && self.ring.write_index().load(Acquire) <= index;
        // SAFETY: the real index is not past it, and we hold the lock.
        let packet = if is_lone { unsafe { self.ring.packet_if_ready(index) } } else { None };
        let Some(packet) = packet.filter(|packet| packet.is_bare_kernel()) else { return false };
        let Some(origin) = self.origins.front_at(index).map(Reservation::origin) else {
            return false;
        };
        let dispatcher = &mut publisher.dispatcher;
        !origin.is_recorded()
            || (origin.is_plain()
                && dispatcher.is_up_to_date()
                && dispatcher.try_time(packet, origin.correlation_id, origin.tid()))
    }

    #[cold]
    #[inline(never)]
    extern "C-unwind" fn ring_contended(&self, rung: u64) {
        match self.await_lock() {
            Some(publisher) => self.ring_generally(rung, publisher),
            None => launches::note_doorbell(Thread::known(), true),
        }
    }

    #[inline(never)]
    extern "C-unwind" fn ring_generally(&self, rung: u64, mut publisher: SpinGuard<Publisher>) {
        let thread = Thread::known();
        if self.was_bypassed() {
            self.catch_up();
        }
        let was_taken =
            thread.is_some_and(|thread| thread.last_slot.get() < self.published.load(Relaxed));
        let holds_no_kernel = self.publish(&mut publisher, rung);
        drop(publisher);
        launches::note_doorbell(thread, was_taken || !holds_no_kernel);
    }

    #[cold]
    fn await_lock(&self) -> Option<SpinGuard<'_, Publisher>> {
        as_guest(|| self.publisher.lock_within(PATIENCE_MS)).flatten()
    }

    /// Lets the GPU have the ready packets, up to the first that is not; that one's doorbell releases
    /// the rest. Returns true only if all that was reserved has gone, and none of it is a kernel.
    #[expect(unsafe_code)]
    fn publish(&self, publisher: &mut Publisher, rung: u64) -> bool {
        let (first, reserved) = (self.published.load(Relaxed), self.reserved.load(Acquire));
        // In a full ring, a reserved slot still has the valid header of the lap before. A GPU should
        // clear that before it moves the read index. We do not count on it for the slot that it has
        // freed last, unless the program has rung for that one.
        if reserved > publisher.room_until {
            publisher.room_until = self.ring.read_index() + self.ring.size() - 1;
        }
        let end = reserved.min(publisher.room_until + u64::from(rung >= publisher.room_until));
        let dispatcher = &mut publisher.dispatcher;
        dispatcher.forget_unloaded_code();
        let (mut index, mut has_kernel) = (first, false);
        while index < end && self.ring.packet_type(index) != INVALID {
            let (origin, until) = match self.origins.of(index, &mut publisher.last_reservation) {
                Some(reservation) => (reservation.origin(), reservation.end().min(end)),
                None => (Origin::unknown(), index + 1),
            };
            let usual = self.pass_usual(dispatcher, index..until, &origin);
            // SAFETY: the real index is not past it, and we hold the lock.
            let other =
                (usual == index).then(|| unsafe { self.ring.packet_if_ready(index) }).flatten();
            has_kernel |= other.is_none_or(|packet| dispatcher.pass(packet, &origin));
            index = usual.max(index + 1);
        }
        if index > 0 {
            self.release(first..index);
        }
        index == reserved && !has_kernel
    }

    /// Passes the kernels of one reservation for as long as they are of the usual kind, as those of a
    /// graph are. Returns the index at which that ends.
    #[inline(never)]
    #[expect(unsafe_code)]
    fn pass_usual(
        &self,
        dispatcher: &mut Dispatcher,
        mut packets: Range<u64>,
        origin: &Origin,
    ) -> u64 {
        let (ring, end) = (self.ring, packets.end);
        // SAFETY: the real index is not past it, and the caller holds the lock.
        let bare =
            |index| unsafe { ring.packet_if_ready(index) }.filter(|packet| packet.is_bare_kernel());
        let (correlation_id, tid) = (origin.correlation_id, origin.tid());
        let unusual = if origin.is_plain() {
            packets.find(|&index| {
                !bare(index).is_some_and(|packet| dispatcher.try_time(packet, correlation_id, tid))
            })
        } else {
            packets.find(|&index| origin.is_recorded() || bare(index).is_none())
        };
        unusual.unwrap_or(end)
    }

    #[inline(always)]
    fn release(&self, packets: Range<u64>) {
        // First, so that the real index is never ahead of it by our own doing.
        self.published.store(packets.end, Release);
        fence_writes();
        below::publish(&self.ring, packets);
    }

    #[inline(always)]
    fn was_bypassed(&self) -> bool {
        self.ring.write_index().load(Acquire) > self.published.load(Acquire)
    }

    #[inline(always)]
    fn follow(&self) {
        if self.was_bypassed() {
            self.follow_with_lock();
        }
    }

    #[cold]
    fn follow_with_lock(&self) {
        if let Some(_publisher) = self.await_lock() {
            self.catch_up();
        }
    }

    /// For a doorbell that reaches us below another tool, and so may be our own.
    pub fn follow_unless_publishing(&self) {
        if self.was_bypassed()
            && let Some(_publisher) = self.publisher.try_lock()
        {
            self.catch_up();
            launches::note_doorbell(Thread::known(), true);
        }
    }

    /// With the lock. Someone has moved the real index: a tool above us that keeps an index of its
    /// own, or code that does without the API. Those packets are live, so they run as they are.
    #[cold]
    fn catch_up(&self) {
        let (gpu, first) = (self.gpu, self.published.load(Relaxed));
        let real = self.ring.write_index().load(Acquire);
        if real <= first {
            return;
        }
        self.reserved.fetch_max(real, SeqCst);
        self.published.store(real, Release);
        as_guest(|| {
            let mut kernels = 0;
            // Older slots have been written again.
            for index in first.max(real.saturating_sub(self.ring.size()))..real {
                let packet = self.ring.peek(index);
                // The GPU clears only the type of a packet that it has taken.
                let was_kernel = || lock(&gpu.kernels).knows(packet.kernel_object);
                kernels += u64::from(packet.kind().is_kernel() || was_kernel());
                // Its stamps may already be the new packet's.
                gpu.signals.vacate(packet.signal);
            }
            launches::note_producer();
            let is_lapped = real - first > self.ring.size();
            if (kernels > 0 || is_lapped) && gate::is_open() && gpu.records(Domains::GPU) {
                Loss::Bypassed.count(gpu.process, kernels);
            }
            layers::regain_top();
        });
    }

    pub fn has_unpublished(&self) -> bool {
        self.reserved.load(SeqCst) > self.published.load(Acquire)
    }

    /// A producer may ring first and set the header afterwards. A GPU would wait at that header, but
    /// we have stopped there. So the collector publishes what has stood still since its last round.
    pub fn publish_stalled(&self) {
        if !self.has_unpublished() {
            return;
        }
        let Some(mut publisher) = self.publisher.try_lock() else { return };
        let published = self.published.load(Relaxed);
        let now = [published, self.ring.read_index()];
        let Some(before) = publisher.stalled_at.replace(now) else { return };
        if before[0] == published
            && self.ring.packet_type(published) != INVALID
            && !self.was_bypassed()
        {
            // A slot that was freed a round ago has no old header any more.
            self.publish(&mut publisher, before[1] + self.ring.size() - 1);
        }
    }

    /// Keeps doorbells waiting.
    pub fn hold(&self) -> Option<SpinGuard<'_, Publisher>> {
        self.publisher.lock_within(PATIENCE_MS)
    }

    pub fn return_chunk(&self) {
        if let Some(mut publisher) = self.hold() {
            publisher.dispatcher.note_writer.return_chunk();
        }
    }
}
