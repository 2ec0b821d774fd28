//! What kind of memory a process has at an address, from its allocations.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::trace::memory::Space;
use crate::trace::{Event, Trace};

/// For a whole trace. A process that allocates past this has blocks that are not known.
const MAX_BLOCKS: usize = 1 << 18;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Memory {
    /// With its index into the trace's GPUs, if that is known.
    Device(Option<u16>),
    Pinned,
    Managed,
    Pageable,
    /// One of the last three.
    Host,
    Unknown,
}

impl Memory {
    /// HIP counts managed memory as the host's, wherever its pages are.
    pub fn is_on_host(self) -> bool {
        !matches!(self, Self::Device(_) | Self::Unknown)
    }

    pub fn gpu(self) -> Option<usize> {
        if let Self::Device(gpu) = self { gpu.map(usize::from) } else { None }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Plain,
    /// A stream's or a graph's.
    Pool,
    /// The program's own memory, which it has pinned.
    Registered,
    /// For this and the next, the address is a handle.
    Array,
    Mapped,
}

#[derive(Clone, Copy)]
pub struct Block {
    pub address: u64,
    pub bytes: u64,
    pub memory: Memory,
    pub origin: Origin,
}

impl Block {
    /// `None` for one of HSA's, of which HIP knows nothing. A release does not tell every origin.
    pub fn of(trace: &Trace, event: &Event) -> Option<Self> {
        let memory = match Space::of(trace, event)? {
            Space::Gpu(gpu) => Memory::Device(gpu.try_into().ok()),
            Space::UnknownGpu => Memory::Device(None),
            Space::Pinned => Memory::Pinned,
            Space::Managed => Memory::Managed,
        };
        let function = str::from_utf8(event.fields.text("function")).unwrap_or_default();
        let origin = match function {
            "hipMalloc" | "hipFree" => Origin::Plain,
            "hipHostRegister" => Origin::Registered,
            "hipMemCreate" => Origin::Mapped,
            _ if function.starts_with("hsa") => return None,
            _ if function.ends_with("Async") || function.contains("Graph") => Origin::Pool,
            _ if function.contains("Array") => Origin::Array,
            _ => Origin::Plain,
        };
        let [address, bytes] = ["address", "bytes"].map(|name| event.fields.unsigned(name));
        Some(Self { address, bytes, memory, origin })
    }
}

#[derive(Default)]
pub struct AddressSpace {
    /// By their addresses.
    blocks: BTreeMap<u64, Block>,
    /// A release is recorded just before its call. This has each thread's last one.
    freed: FxHashMap<u32, Block>,
    /// Whether events of memory are recorded at all shows only when the first one comes.
    has_events: bool,
    is_complete: bool,
    /// It may have GPU memory that it has not allocated: a symbol's, another process's, or a mapping.
    pub has_imports: bool,
    /// Calls that have allocated, and whose events are yet to come.
    expected: u64,
}

impl AddressSpace {
    pub fn new(is_complete: bool) -> Self {
        Self { is_complete, ..Self::default() }
    }

    pub fn expect_allocation(&mut self) {
        self.expected += 1;
    }

    /// `total` counts the blocks of all processes.
    pub fn add_event(&mut self, trace: &Trace, event: &Event, total: &mut usize) {
        let (tid, before) = (event.packet.tid, self.blocks.len());
        self.has_events = true;
        let new = match event.class.name.as_str() {
            "memory_allocate" => {
                // Where calls are not recorded, as in a pause, an import would not be either.
                self.has_imports |= self.expected == 0;
                self.expected = self.expected.saturating_sub(1);
                Block::of(trace, event)
            }
            "memory_free_failed" => self.freed.remove(&tid),
            "memory_free" => {
                let known = self.blocks.remove(&event.fields.unsigned("address"));
                let array = || Block::of(trace, event).filter(|it| it.origin == Origin::Array);
                self.freed.extend(known.or_else(array).map(|block| (tid, block)));
                None
            }
            _ => None,
        };
        // Its addresses will look like pageable memory.
        self.is_complete &=
            new.is_none_or(|it| (it.memory, it.origin) != (Memory::Pinned, Origin::Mapped));
        if let Some(block) = new.filter(|it| !matches!(it.origin, Origin::Array | Origin::Mapped)) {
            self.is_complete &= *total < MAX_BLOCKS;
            self.blocks.extend((*total < MAX_BLOCKS).then_some((block.address, block)));
        }
        *total = *total + self.blocks.len() - before;
    }

    pub fn take_freed(&mut self, tid: u32) -> Option<Block> {
        self.freed.remove(&tid)
    }

    /// Also returns where the block begins, or else the address. `stated` is the program's word.
    pub fn locate(&self, address: u64, stated: Memory) -> (Memory, u64) {
        let below = self.blocks.range(..=address).next_back();
        let block = below.filter(|&(start, block)| address - start < block.bytes);
        match (block, stated) {
            _ if address == 0 || !self.has_events || !self.is_complete => (stated, address),
            (Some((&start, block)), _) => (block.memory, start),
            (None, Memory::Host) => (Memory::Pageable, address),
            (None, Memory::Unknown) if !self.has_imports => (Memory::Pageable, address),
            (None, _) => (stated, address),
        }
    }
}
