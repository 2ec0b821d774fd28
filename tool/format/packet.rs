//! The framing of packets and events, and where in a file packets go.
//!
//! When a process is killed in `write`, the kernel stops at a page boundary of the file. Readers
//! refuse a whole trace over one cut packet, so packets end at those boundaries.

use std::ops::Range;

use super::payload::{Out, Payload};
use super::schema::{Class, Event};

pub const PAGE: usize = 4096;
pub const EVENT_HEADER: usize = 6;
/// An event has only the low half of the clock, so a longer pause needs a new packet.
pub const MAX_GAP: u64 = u32::MAX as u64;

const MAGIC: u32 = 0xC1FC_1FC1;
pub const FIXED_HEADER: usize = 52;

/// The offsets of the packet context's fields.
#[derive(Clone, Copy)]
enum Word {
    PacketBits = 12,
    ContentBits = 20,
    Begin = 28,
    End = 36,
    Discarded = 44,
}

fn get(packet: &[u8], word: Word) -> u64 {
    packet
        .get(word as usize..)
        .and_then(<[u8]>::first_chunk)
        .map_or(0, |bytes| u64::from_le_bytes(*bytes))
}

fn set(packet: &mut [u8], word: Word, value: u64) {
    packet[word as usize..][..8].copy_from_slice(&value.to_le_bytes());
}

/// The values of [`Class::owner_fields`]; those that the class lacks are ignored.
pub type Owner = [u32; 3];

pub fn header_size(class: Class) -> usize {
    FIXED_HEADER + 4 * class.owner_fields().len()
}

/// Starts a packet. Its size stays 0 until it is closed.
pub fn open(packet: &mut [u8], class: Class, owner: Owner, time: u64) {
    let out = &mut Out(&mut packet[..header_size(class)]);
    (MAGIC, u64::from(class.id())).put(out);
    [0, 0, time, time, 0].iter().for_each(|word: &u64| word.put(out));
    owner.iter().take(class.owner_fields().len()).for_each(|word| word.put(out));
}

/// Ends the packet that fills `packet`, of which the first `content` bytes are in use.
pub fn close(packet: &mut [u8], content: usize, time: u64, discarded: u64) {
    packet[content..].fill(0);
    set(packet, Word::ContentBits, content as u64 * 8);
    set(packet, Word::End, time);
    set(packet, Word::Discarded, discarded);
    // Last, because recovery takes a packet that has a size for a closed one.
    std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::Release);
    set(packet, Word::PacketBits, packet.len() as u64 * 8);
}

/// The size of the packet that starts `bytes`, or 0 if it is open.
pub fn size(bytes: &[u8]) -> usize {
    (get(bytes, Word::PacketBits) / 8) as usize
}

/// Notes in an open packet that a file shows it already, padded to the end of its page. Readers
/// index a file by the sizes of its packets, so it must keep that size.
pub fn mark_published(packet: &mut [u8]) {
    set(packet, Word::ContentBits, FIXED_HEADER as u64 * 8);
}

/// What the open packet at `used` in `bytes` takes up, if it is closed now.
pub fn extent(bytes: &[u8], used: Range<usize>) -> Range<usize> {
    let is_published = get(&bytes[used.clone()], Word::ContentBits) != 0;
    if is_published { used.start..used.end.next_multiple_of(PAGE) } else { used }
}

/// The parts of a closed packet, in the order in which they can replace those of an earlier state
/// of it. A reader finds a valid packet between any two.
pub fn update_steps(size: usize) -> [Range<usize>; 3] {
    [
        FIXED_HEADER..size,
        Word::End as usize..FIXED_HEADER,
        Word::ContentBits as usize..Word::Begin as usize,
    ]
}

/// The header of a packet of `size` bytes that has no events, with the owner and start of `like`.
pub fn empty_like(like: &[u8], class: Class, size: usize) -> Vec<u8> {
    let mut header = like[..header_size(class)].to_vec();
    set(&mut header, Word::PacketBits, size as u64 * 8);
    set(&mut header, Word::ContentBits, header_size(class) as u64 * 8);
    set(&mut header, Word::End, get(like, Word::Begin));
    header
}

#[inline(always)]
pub fn put_event(place: &mut [u8], id: u16, time: u64, payload: &(impl Payload + ?Sized)) {
    let out = &mut Out(place);
    (id, time as u32).put(out);
    payload.put(out);
}

/// Where a packet of at least `needed` bytes goes, and how far it may grow, after the packet that
/// occupies `previous`. Offsets count from a page boundary of the file.
pub fn place(previous: Range<usize>, needed: usize) -> Range<usize> {
    let boundary = previous.end.next_multiple_of(PAGE);
    let shares_page = previous.len() <= PAGE && previous.end + needed <= boundary;
    let start = if shares_page { previous.end } else { boundary };
    start..(start + needed).next_multiple_of(PAGE)
}

/// Builds the packets of a stream in memory: the name tables, and the ends of salvaged streams.
pub struct Packer {
    class: Class,
    owner: Owner,
    bytes: Vec<u8>,
    /// Where the last packet starts; that packet is open if it is not at the end.
    packet: usize,
    time: u64,
    discarded: u64,
    /// Whether `bytes` begin their file. Its first packet must show no loss, or babeltrace2 2.1 hides it.
    starts_file: bool,
    /// The events that were added as a [`Sink`].
    pub grouped_events: u64,
}

impl Packer {
    /// Starts a file whose events all have the same `time`.
    pub fn new(class: Class, owner: Owner, time: u64) -> Self {
        let (bytes, starts_file) = (Vec::new(), true);
        Self { class, owner, bytes, packet: 0, time, discarded: 0, starts_file, grouped_events: 0 }
    }

    /// Continues after the committed bytes of a staging buffer, which belong at `offset` in their
    /// file and hold no event later than `time`. Fails if they are not packets.
    pub fn resume(
        class: Class,
        owner: Owner,
        time: u64,
        bytes: Vec<u8>,
        offset: u64,
        discarded: u64,
    ) -> Option<Self> {
        let mut packet = 0;
        while packet < bytes.len() {
            let rest = &bytes[packet..];
            if rest.len() < header_size(class) || !rest.starts_with(&MAGIC.to_le_bytes()) {
                return None;
            }
            // A packet that reaches past the commit was closed, but its padding was not committed.
            match size(rest) {
                size if size == 0 || size > rest.len() => break,
                size if size < header_size(class) => return None,
                size => packet += size,
            }
        }
        let starts_file = offset == 0;
        Some(Self { class, owner, bytes, packet, time, discarded, starts_file, grouped_events: 0 })
    }

    pub fn time(&self) -> u64 {
        self.time
    }

    /// Dates the further events no earlier than `time`.
    pub fn advance(&mut self, time: u64) {
        if time.saturating_sub(self.time) > MAX_GAP {
            self.close(self.bytes.len().next_multiple_of(PAGE));
        }
        self.time = self.time.max(time);
    }

    pub fn push<E: Event>(&mut self, event: &E) {
        self.push_as(E::CLASS.id, event);
    }

    /// For an event whose structure stands for several.
    pub fn push_as(&mut self, id: u16, event: &impl Payload) {
        let time = self.time;
        put_event(self.grow(EVENT_HEADER + event.size()), id, time, event);
    }

    /// Makes room for `size` bytes of events.
    fn grow(&mut self, size: usize) -> &mut [u8] {
        let end = self.bytes.len();
        if self.packet == end || end + size > end.next_multiple_of(PAGE) {
            self.turn(size);
        }
        let start = self.bytes.len();
        self.bytes.resize(start + size, 0);
        &mut self.bytes[start..]
    }

    /// The closed packets. If events were lost, they end with an empty packet that has the total.
    pub fn finish(mut self) -> Vec<u8> {
        if self.discarded > 0 {
            if self.starts_file && self.bytes.is_empty() {
                self.turn(0);
            }
            self.turn(0);
        }
        // That table is replaced while readers have it indexed, so its packets keep their sizes.
        if self.class == Class::Strings {
            return self.pause();
        }
        self.close(place(self.last_extent(), 0).start);
        self.bytes
    }

    /// Where the packet starts that can take further events, if there is one.
    pub fn open_packet(&self) -> Option<usize> {
        (self.packet < self.bytes.len()).then_some(self.packet)
    }

    /// The closed packets of a stream that goes on. The last has the rest of its page to grow in.
    pub fn pause(mut self) -> Vec<u8> {
        self.close(self.bytes.len().next_multiple_of(PAGE));
        self.bytes
    }

    fn last_extent(&self) -> Range<usize> {
        extent(&self.bytes, self.packet..self.bytes.len())
    }

    fn turn(&mut self, event_size: usize) {
        let header = header_size(self.class);
        self.close(place(self.last_extent(), header + event_size).start);
        self.bytes.resize(self.packet + header, 0);
        open(&mut self.bytes[self.packet..], self.class, self.owner, self.time);
    }

    fn close(&mut self, end: usize) {
        let content = self.bytes.len() - self.packet;
        if content > 0 {
            let discarded = if self.starts_file && self.packet == 0 { 0 } else { self.discarded };
            self.bytes.resize(end, 0);
            close(&mut self.bytes[self.packet..], content, self.time, discarded);
        }
        self.packet = self.bytes.len();
    }
}

/// Takes several events of one stream in one step.
pub trait Sink {
    /// `times` are those of the first and the last of the `count` events.
    fn put(&mut self, times: [u64; 2], count: u64, events: &impl Payload) -> bool;
}

impl Sink for Packer {
    fn put(&mut self, [first, last]: [u64; 2], count: u64, events: &impl Payload) -> bool {
        self.advance(first);
        events.put(&mut Out(self.grow(events.size())));
        self.time = last;
        self.grouped_events += count;
        true
    }
}
