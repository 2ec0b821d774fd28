//! Decodes the events of one stream file through a small window.

use super::packet::{BLOCK, Packet};
use super::record::Record;
use super::schema::{EventClass, StreamClass};
use super::{Damage, StreamFile, Trace};

const EVENT_HEADER: usize = 6;
/// Enough for any packet's header and context.
const PACKET_HEAD: usize = 512;

/// One event. `'t` is the life of the trace, and `'a` that of the bytes.
#[derive(Clone, Copy)]
pub struct Event<'t, 'a> {
    pub class: &'t EventClass,
    pub id: u16,
    /// Nanoseconds of the recording host's boot clock.
    pub time: u64,
    pub packet: &'a Packet,
    pub fields: Record<'a>,
}

/// How far one call of [`Cursor::drain`] goes.
#[derive(Clone, Copy)]
pub enum Until {
    Time(u64),
    PacketEnd,
}

pub struct Cursor<'t> {
    trace: &'t Trace,
    file: &'t StreamFile,
    stream: &'t StreamClass,
    window_size: usize,
    window: Vec<u8>,
    /// Where in the file the window starts.
    window_offset: u64,
    next_packet: u64,
    packet: Packet,
    /// The part of the window that holds the packet's remaining events.
    at: usize,
    end: usize,
    clock: u64,
    /// Set while looking for an intact packet, so that one damaged stretch is reported once.
    searching: bool,
}

impl<'t> Cursor<'t> {
    pub fn new(trace: &'t Trace, file: &'t StreamFile, window_size: usize) -> Self {
        Self {
            trace,
            file,
            stream: &trace.schema.vocabulary.streams[&file.first.stream_id],
            window_size,
            window: Vec::new(),
            window_offset: 0,
            next_packet: 0,
            packet: Packet::default(),
            at: 0,
            end: 0,
            clock: 0,
            searching: false,
        }
    }

    /// Visits events, and returns a time that the next one does not precede; `None` at the end.
    #[inline]
    pub fn drain<E>(
        &mut self,
        until: Until,
        mut visit: impl FnMut(Event<'t, '_>) -> Result<(), E>,
    ) -> Result<Option<u64>, E> {
        let limit = if let Until::Time(limit) = until { limit } else { u64::MAX };
        let stream = self.stream;
        let mut rest = &self.window[self.at..self.end];
        let mut clock = self.clock;
        let fault = loop {
            let Some((header, body)) = rest.split_first_chunk::<EVENT_HEADER>() else {
                break (!rest.is_empty()).then_some("the packet ends inside an event");
            };
            let id = u16::from_le_bytes([header[0], header[1]]);
            let low_half = u32::from_le_bytes([header[2], header[3], header[4], header[5]]);
            let time = clock.saturating_add(low_half.wrapping_sub(clock as u32).into());
            if time > self.packet.end {
                break Some("an event is later than the end of its packet");
            }
            if time > limit {
                (self.at, self.clock) = (self.end - rest.len(), clock);
                return Ok(Some(time));
            }
            let Some(Some((class, size))) = stream.events.get(usize::from(id)) else {
                break Some("an event has an id that the metadata lacks");
            };
            let size = size.map(|size| size as usize).or_else(|| class.layout.measure(body));
            let Some((data, after)) = size.and_then(|size| body.split_at_checked(size)) else {
                break Some("the packet ends inside an event");
            };
            visit(Event {
                class,
                id,
                time,
                packet: &self.packet,
                fields: Record { layout: &class.layout, data },
            })?;
            (rest, clock) = (after, time);
        };
        if let Some(reason) = fault {
            self.report(self.window_offset + (self.end - rest.len()) as u64, reason);
        }
        self.clock = clock;
        Ok(self.load_packet())
    }

    fn report(&self, offset: u64, reason: impl ToString) {
        self.trace.report(Damage::new(&self.file.path, offset, reason));
    }

    /// Moves to the next intact packet and returns its start time.
    #[inline(never)]
    fn load_packet(&mut self) -> Option<u64> {
        (self.at, self.end) = (0, 0);
        while self.next_packet < self.file.size {
            let offset = self.next_packet;
            match self.read_packet(offset) {
                Ok(false) => break,
                Ok(true) => {
                    self.searching = false;
                    self.trace.progress.advance(self.packet.size);
                    return Some(self.clock);
                }
                Err(reason) => {
                    if !std::mem::replace(&mut self.searching, true) {
                        self.report(offset, reason);
                    }
                    self.next_packet = self.next_packet.max((offset / BLOCK + 1) * BLOCK);
                }
            }
        }
        (self.window, self.next_packet) = (Vec::new(), self.file.size);
        None
    }

    /// False for a packet that was being appended when the trace was opened.
    fn read_packet(&mut self, offset: u64) -> Result<bool, String> {
        let start = self.fill(offset, PACKET_HEAD)?;
        let packet = match self.file.last {
            Some((last, packet)) if last == offset => packet,
            _ => self.trace.schema.vocabulary.packet(&self.window[start..])?,
        };
        if packet.stream_id != self.file.first.stream_id {
            return Err("the packet belongs to another kind of stream".to_owned());
        }
        let present = self.file.size - offset;
        if packet.size > present {
            if self.file.path.metadata().is_ok_and(|now| now.len() >= offset + packet.size) {
                return Ok(false);
            }
            self.report(
                offset,
                format!(
                    "the file is cut short: {present} bytes are left of a packet of {}",
                    packet.size
                ),
            );
        }
        if packet.begin < self.clock {
            self.report(offset, "time steps back");
        }
        let start = self.fill(offset, packet.events_end)?;
        self.end = self.window.len().min(start + packet.events_end);
        self.at = self.end.min(start + packet.events_start);
        (self.packet, self.clock, self.next_packet) = (packet, packet.begin, offset + packet.size);
        Ok(true)
    }

    /// Brings `length` bytes at `offset` into the window, as far as the file has them, and returns
    /// their place in it.
    fn fill(&mut self, offset: u64, length: usize) -> Result<usize, String> {
        let wanted_end = self.file.size.min(offset + length as u64);
        if offset < self.window_offset || wanted_end > self.window_offset + self.window.len() as u64
        {
            let size = (self.file.size - offset).min(length.max(self.window_size) as u64);
            self.window.resize(size as usize, 0);
            self.window_offset = offset;
            if let Err(error) = self.file.read_at(&mut self.window, offset) {
                self.next_packet = self.file.size;
                return Err(format!("cannot read: {error}"));
            }
        }
        Ok((offset - self.window_offset) as usize)
    }
}
