//! The header and context of a packet.

use super::layout::{Layout, Slot};

pub const MAGIC: u64 = 0xC1FC_1FC1;
pub const CUT_HEADER: &str = "the file ends inside a packet header";
/// The tracer starts packets at multiples of this, so reading can resume there after damage.
pub const BLOCK: u64 = 4096;
/// A larger size is taken for corruption, and never allocated.
const MAX_PACKET: u64 = 16 << 20;

/// What a packet says of all its events. A field that its stream class lacks is 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct Packet {
    pub pid: u32,
    pub tid: u32,
    pub agent: u32,
    pub queue: u32,
    /// The file's running total.
    pub discarded: u64,
    pub(super) stream_id: u64,
    pub(super) begin: u64,
    pub(super) end: u64,
    /// In bytes from the packet's start, like the next two.
    pub(super) events_start: usize,
    pub(super) events_end: usize,
    pub(super) size: u64,
}

/// The places of the context fields of one stream class.
pub struct Framing {
    context: Layout,
    required: [Slot; 4],
    discarded: Slot,
    owner: [Slot; 4],
}

impl Framing {
    pub fn new(context: Layout) -> Option<Self> {
        let required = ["packet_size", "content_size", "timestamp_begin", "timestamp_end"]
            .map(|name| context.slot(name));
        let owner = ["pid", "thread_id", "agent_id", "queue_id"].map(|name| context.slot(name));
        let discarded = context.slot("events_discarded");
        let usable = context.fixed_size().is_some() && required.iter().all(|slot| slot.exists());
        usable.then_some(Self { context, required, discarded, owner })
    }

    /// `context` is what follows the packet's header.
    pub fn packet(
        &self,
        stream_id: u64,
        header_size: usize,
        context: &[u8],
    ) -> Result<Packet, String> {
        let events_start = header_size + self.context.measure(context).ok_or(CUT_HEADER)?;
        let read = |slot| self.context.integer(slot, context);
        let [size_bits, content_bits, begin, end] = self.required.map(read);
        let (size, content) = (size_bits / 8, content_bits / 8);
        if (size_bits | content_bits) % 8 != 0
            || content < events_start as u64
            || content > size
            || size > MAX_PACKET
        {
            return Err(format!(
                "impossible packet: {content_bits} bits of content in {size_bits}"
            ));
        }
        let [pid, tid, agent, queue] = self.owner.map(|slot| read(slot) as u32);
        let (discarded, events_end) = (read(self.discarded), content as usize);
        Ok(Packet {
            pid,
            tid,
            agent,
            queue,
            discarded,
            stream_id,
            begin,
            end,
            events_start,
            events_end,
            size,
        })
    }
}
