//! Writes one stream's events into its staging buffer. [`Writer::try_append`] is the fast path.

mod live;
mod unsheltered;

use std::io;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::compiler_fence;
use std::sync::{Arc, Mutex, MutexGuard};

use self::unsheltered::Privacy;
use super::staging::Slot;
use super::stream_file::{SLACK, StreamFile};
use crate::format::packet::{self, EVENT_HEADER, MAX_GAP, Owner, PAGE, Packer};
use crate::format::payload::{Out, Payload};
use crate::format::schema::{Class, Event};
use crate::sys::mapping::Mapping;
use crate::sys::{self, lock};

/// The end of a buffer is left for the ends of open calls, in case the rest cannot be written.
const SPARE: usize = 3 * PAGE;
pub const SMALL_BUFFER: usize = (64 << 10) + SPARE;
pub const LARGE_BUFFER: usize = (256 << 10) + SPARE;
/// How long events are dropped after a failure, before the next attempt.
const RETRY_NS: u64 = 50_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Priority {
    Normal,
    /// Completes something that is recorded already, so it may use the last of the space.
    Closing,
}

/// The side of a stream that other threads can reach.
pub struct StreamHandle {
    slot: Mapping<Slot>,
    class: Class,
    /// `None` once the stream is closed. The writer holds it to change anything that is committed,
    /// unless no other thread has ever looked.
    file: Mutex<Option<StreamFile>>,
    privacy: Privacy,
}

impl StreamHandle {
    pub(super) fn new(slot: Mapping<Slot>, file: StreamFile, class: Class, owner: Owner) -> Self {
        slot.class.store(class.id().into(), Relaxed);
        slot.owner.iter().zip(owner).for_each(|(place, word)| place.store(word, Relaxed));
        slot.set_name(file.name());
        Self { slot, class, file: Mutex::new(Some(file)), privacy: Privacy::default() }
    }

    /// Keeps the writer off what is committed, unless that takes too long.
    fn hold(&self) -> Option<MutexGuard<'_, Option<StreamFile>>> {
        self.privacy.end()?;
        sys::lock_soon(&self.file)
    }

    /// Stops all writing to the file, so that the stream can be salvaged while its writer lives.
    pub fn close(&self) {
        self.hold().map(|mut file| file.take());
    }

    /// Written or discarded.
    pub fn events_offered(&self) -> u64 {
        self.slot.events.load(Relaxed) + self.slot.discarded.load(Relaxed)
    }
}

/// The committed content of a slot and its offset in the file; `None` if the slot is damaged.
/// `now` dates a stream that has no events.
#[expect(unsafe_code)]
pub(super) fn staged(slot: &Mapping<Slot>, class: Class, now: u64) -> Option<(u64, Packer)> {
    let (committed, base) = (slot.committed.load(Acquire), slot.base.load(Relaxed));
    let length = usize::try_from(committed.checked_sub(base)?)
        .ok()
        .filter(|&length| length <= slot.tail().len())?;
    // SAFETY: the range is inside the mapping. Its writer is dead, or appends only past it until it
    // gets the handle's lock, which the caller then holds.
    let bytes = unsafe { std::slice::from_raw_parts(slot.tail().cast::<u8>(), length) }.to_vec();
    let time = if committed == 0 { now } else { slot.time.load(Relaxed) };
    let owner = slot.owner.each_ref().map(|word| word.load(Relaxed));
    Some((base, Packer::resume(class, owner, time, bytes, base, slot.discarded.load(Relaxed))?))
}

pub struct Writer {
    /// Of the handle's slot, kept here to save the fast path a load.
    head: NonNull<Slot>,
    buffer: *mut u8,
    /// The offsets in the buffer of the next event, and of the first byte that it may not use.
    cursor: usize,
    limit: usize,
    /// The offset of the buffer in the file.
    base: u64,
    /// Where the open packet starts; equal to `cursor` if none is open.
    packet: usize,
    /// A packet that ends by here needs no more space on the disk, and no emptying of the buffer.
    clear_until: usize,
    owner: Owner,
    retry_at: u64,
    handle: Arc<StreamHandle>,
}

#[expect(unsafe_code)]
// SAFETY: the pointers lead into the handle's mapping, which `handle` keeps alive on any thread.
unsafe impl Send for Writer {}

impl Writer {
    pub(super) fn new(handle: Arc<StreamHandle>, owner: Owner) -> Self {
        let (head, buffer) = (handle.slot.head(), handle.slot.tail().cast());
        Self {
            head,
            buffer,
            cursor: 0,
            limit: 0,
            base: 0,
            packet: 0,
            clear_until: 0,
            owner,
            retry_at: 0,
            handle,
        }
    }

    /// The time of the last event.
    #[inline(always)]
    pub fn time(&self) -> u64 {
        self.head().time.load(Relaxed)
    }

    /// Ends the open packet if an event at `latest` would be too long after its last one.
    #[inline]
    pub fn expire(&mut self, latest: u64) {
        if latest.wrapping_sub(self.time()) > MAX_GAP {
            self.limit = 0;
        }
    }

    /// Hands the stream to another thread or queue, from the next event on.
    pub fn set_owner(&mut self, owner: Owner) {
        if self.owner != owner {
            self.owner = owner;
            self.limit = 0;
        }
    }

    /// Writes and commits the event if the open packet can take it. No lock, allocation or system call.
    /// [`Writer::expire`] must have been called with `time` or a later one.
    #[inline(always)]
    pub fn try_append(&mut self, id: u16, time: u64, payload: &(impl Payload + ?Sized)) -> bool {
        self.try_append_and(id, time, payload, || ())
    }

    /// The same. `on_commit` runs while [`Writer::resume`] can still tell that the event is new.
    #[inline(always)]
    #[expect(unsafe_code)]
    pub fn try_append_and(
        &mut self,
        id: u16,
        time: u64,
        payload: &(impl Payload + ?Sized),
        on_commit: impl FnOnce(),
    ) -> bool {
        let (start, size) = (self.cursor, EVENT_HEADER + payload.size());
        if start + size > self.limit {
            return false;
        }
        // SAFETY: `limit` is inside the buffer, and nobody else touches what is not committed.
        packet::put_event(
            unsafe { std::slice::from_raw_parts_mut(self.buffer.add(start), size) },
            id,
            time,
            payload,
        );
        self.commit(start + size, time, 1);
        compiler_fence(SeqCst);
        on_commit();
        compiler_fence(SeqCst);
        // SAFETY: it is a field. The compiler could move a plain store to it across the fences.
        unsafe { (&raw mut self.cursor).write_volatile(start + size) };
        true
    }

    /// Writes `count` events, which have their headers, and commits them in one step. `times` are
    /// those of the first and the last. `announce` runs just before the commit, and from then on
    /// [`Slot::has_last_group`] tells whether that has happened. A failure counts as one discard.
    #[inline(always)]
    #[expect(unsafe_code)]
    pub fn append_group(
        &mut self,
        [first, last]: [u64; 2],
        count: u64,
        events: &impl Payload,
        priority: Priority,
        announce: impl FnOnce(&Slot),
    ) -> bool {
        let size = events.size();
        let fits = self.cursor + size <= self.limit && first.wrapping_sub(self.time()) <= MAX_GAP;
        if !fits && !self.turn(size, first, priority) {
            return false;
        }
        let start = self.cursor;
        // SAFETY: as in `try_append`.
        events
            .put(&mut Out(unsafe { std::slice::from_raw_parts_mut(self.buffer.add(start), size) }));
        let head = self.head();
        head.before_group.store(head.committed.load(Relaxed), Release);
        announce(head);
        self.commit(start + size, last, count);
        self.cursor = start + size;
        true
    }

    #[inline(always)]
    #[expect(unsafe_code)]
    fn head(&self) -> &Slot {
        // SAFETY: `handle` keeps the mapping alive.
        unsafe { self.head.as_ref() }
    }

    #[inline(always)]
    fn commit(&self, end: usize, time: u64, count: u64) {
        let (head, committed) = (self.head(), self.base + end as u64);
        head.time.store(time, Relaxed);
        head.committed.store(committed, Release);
        head.events.store(head.events.load(Relaxed) + count, Relaxed);
    }

    /// Writes the event, no earlier than the last one, or counts it as discarded and returns false.
    #[inline]
    pub fn append(
        &mut self,
        id: u16,
        time: u64,
        payload: &(impl Payload + ?Sized),
        priority: Priority,
    ) -> bool {
        let time = time.max(self.time());
        self.expire(time);
        self.try_append(id, time, payload)
            || (self.turn(EVENT_HEADER + payload.size(), time, priority)
                && self.try_append(id, time, payload))
    }

    #[inline]
    pub fn write<E: Event>(&mut self, time: u64, event: &E, priority: Priority) -> bool {
        self.append(E::CLASS.id, time, event, priority)
    }

    pub fn discard(&self, events: u64) {
        self.handle.slot.discarded.fetch_add(events, Relaxed);
    }

    /// Opens a packet that has room for an event of `size` bytes.
    #[inline(never)]
    fn turn(&mut self, size: usize, time: u64, priority: Priority) -> bool {
        let handle = Arc::clone(&self.handle);
        let needed = packet::header_size(handle.class) + size;
        let mut file = lock(&handle.file);
        let room = file.as_mut().and_then(|file| self.find_room(file, needed, priority));
        let Some(room) = room else {
            self.limit = 0;
            self.discard(1);
            return false;
        };
        self.open_packet(room, time);
        true
    }

    fn open_packet(&mut self, room: Range<usize>, time: u64) {
        self.close_packet(room.start);
        let (class, owner) = (self.handle.class, self.owner);
        let header = room.start..room.start + packet::header_size(class);
        packet::open(self.bytes(header.clone()), class, owner, time);
        // The header is committed with its first event, so no packet is ever found empty.
        (self.cursor, self.limit) = (header.end, room.end);
        self.head().time.store(time, Relaxed);
    }

    /// The place of the next packet, after reserving its space and emptying the buffer if need be.
    fn find_room(
        &mut self,
        file: &mut StreamFile,
        needed: usize,
        priority: Priority,
    ) -> Option<Range<usize>> {
        let capacity = self.handle.slot.tail().len();
        if needed > SMALL_BUFFER - SPARE {
            return None;
        }
        if self.retry_at == 0 || sys::boot_time() >= self.retry_at {
            let room = self.next_place(needed);
            let prepared = file.reserve(self.base + room.end as u64 + SLACK).and_then(|()| {
                if room.end <= capacity - SPARE {
                    return Ok(room);
                }
                self.flush(file).map(|()| packet::place(0..0, needed))
            });
            match prepared {
                Ok(room) => {
                    let reserved = (file.reserved - self.base).saturating_sub(SLACK) as usize;
                    (self.retry_at, self.clear_until) = (0, reserved.min(capacity - SPARE));
                    return Some(room);
                }
                Err(error) => {
                    self.handle
                        .slot
                        .error
                        .store(error.raw_os_error().unwrap_or(libc::ENOENT), Relaxed);
                    (self.retry_at, self.clear_until) = (sys::boot_time() + RETRY_NS, 0);
                }
            }
        }
        // Room for this one event only, or new calls would use up what their ends need.
        let room = self.next_place(needed);
        let fits = room.end <= capacity && self.base + ((room.end + PAGE) as u64) <= file.reserved;
        (priority == Priority::Closing && fits).then_some(room.start..room.start + needed)
    }

    fn next_place(&mut self, needed: usize) -> Range<usize> {
        let used = self.packet..self.cursor;
        packet::place(packet::extent(self.bytes(0..used.end), used), needed)
    }

    /// Appends the buffer to the file. After a failure it stays staged.
    fn flush(&mut self, file: &StreamFile) -> io::Result<()> {
        let end = self.cursor.next_multiple_of(PAGE);
        self.close_packet(end);
        let (class, base) = (self.handle.class, self.base);
        file.write(class, base, self.bytes(0..end))?;
        (self.base, self.cursor, self.packet) = (base + end as u64, 0, 0);
        self.handle.slot.base.store(self.base, Release);
        Ok(())
    }

    /// Closes the open packet, if any, padding it up to `end`.
    fn close_packet(&mut self, end: usize) {
        if self.packet < self.cursor {
            // babeltrace2 2.1 says nothing of a loss that a file's first packet reports.
            let first = self.base == 0 && self.packet == 0;
            let discarded = if first { 0 } else { self.handle.slot.discarded.load(Relaxed) };
            let (content, time) = (self.cursor - self.packet, self.time());
            packet::close(self.bytes(self.packet..end), content, time, discarded);
            self.handle.slot.committed.store(self.base + end as u64, Release);
        }
        (self.packet, self.cursor, self.limit) = (end, end, 0);
    }

    #[expect(unsafe_code)]
    fn bytes(&mut self, range: Range<usize>) -> &mut [u8] {
        assert!(range.start <= range.end && range.end <= self.handle.slot.tail().len());
        // SAFETY: the range is inside the buffer, and the handle's lock keeps readers of it out.
        unsafe { std::slice::from_raw_parts_mut(self.buffer.add(range.start), range.len()) }
    }
}
