//! What a HIP function does, and where its arguments are, worked out once from their names.

use rocprof_rs::format::events::{LEGACY_STREAM, NULL_STREAM, PER_THREAD_STREAM};

use super::Kind;
use super::memory::Memory;
use crate::trace::{Record, Slot};

const DEVICE: Memory = Memory::Device(None);
/// They give the program an address that is no allocation of its own.
const IMPORTS: [&str; 8] = [
    "IpcOpenMem",
    "ImportPointer",
    "GetMapped",
    "GetDevicePointer",
    "GetSymbolAddress",
    "GetGlobal",
    "GetManaged",
    "MemMap",
];

#[derive(Clone, Copy)]
pub enum Role {
    Described(Kind),
    BeginCapture,
    EndCapture,
    Import,
}

pub struct Function<'t> {
    pub name: &'t str,
    pub role: Option<Role>,
    pub is_asynchronous: bool,
    /// HIP has a path of its own for copies of rows and of arrays.
    pub has_rows: bool,
    pub is_between_peers: bool,
    is_per_thread: bool,
    /// What the name says of the source and the destination.
    named_ends: [Option<Memory>; 2],
    direction: Slot,
    addresses: [Slot; 2],
    /// Their product is the size. For a fill it counts elements.
    size: [Slot; 3],
    stream: Slot,
    correlation_id: Slot,
}

impl<'t> Function<'t> {
    pub fn new(name: &'t str, arguments: Record) -> Self {
        let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        let slot = |names: &[&str]| {
            let mut slots = names.iter().map(|name| arguments.slot(name));
            slots.find(|slot| slot.exists()).unwrap_or_default()
        };
        let correlation_id = slot(&["correlation_id"]);
        let kind = |kind| Some(Role::Described(kind));
        let role = match correlation_id.exists() {
            true if has(&["Memcpy"]) => kind(Kind::Copy),
            true if has(&["Memset"]) => kind(Kind::Fill),
            true if has(&["Graph"]) => kind(Kind::GraphLaunch),
            true => kind(Kind::Launch),
            _ if has(&["Synchronize"]) => kind(Kind::Wait),
            _ if has(&["hipEventRecord", "EventElapsedTime", "StreamWaitEvent"]) => {
                kind(Kind::Event)
            }
            _ if has(&["StreamQuery", "EventQuery"]) => kind(Kind::Query { is_ready: false }),
            _ if has(&["BeginCapture"]) => Some(Role::BeginCapture),
            _ if has(&["EndCapture"]) => Some(Role::EndCapture),
            _ if has(&IMPORTS) => Some(Role::Import),
            _ if has(&["Malloc", "HostAlloc", "AllocHost", "AllocPitch", "HostRegister"])
                || has(&["ArrayCreate", "Array3DCreate"]) =>
            {
                kind(Kind::Allocate)
            }
            _ if has(&["hipFree", "HostFree", "HostUnregister", "ArrayDestroy", "MemUnmap"]) => {
                kind(Kind::Free)
            }
            _ => None,
        };
        let named = |device: &[&str], host: &str| {
            has(device).then_some(DEVICE).or(name.contains(host).then_some(Memory::Host))
        };
        // An array's handle is no address.
        let unless = |is_array: bool, names| if is_array { Slot::default() } else { slot(names) };
        let [from_array, to_array] = [has(&["FromArray", "ArrayTo"]), has(&["ToArray"])];
        let freed = ["ptr", "dev_ptr", "hostPtr", "array", "mipmappedArray", "hMipmappedArray"];
        Self {
            name,
            role,
            is_asynchronous: has(&["Async"]),
            has_rows: has(&["2D", "3D", "Array", "Ato", "toA"]),
            is_between_peers: has(&["Peer"]),
            is_per_thread: has(&["_spt"]),
            named_ends: [
                named(&["Dto", "Ato", "FromArray", "ArrayTo", "FromSymbol", "Peer"], "Hto"),
                named(&["toD", "toA", "ToArray", "ToSymbol", "Peer"], "toH"),
            ],
            direction: slot(&["kind"]),
            addresses: [
                unless(from_array, &["src", "srcHost", "srcDevice"]),
                match role {
                    Some(Role::Described(Kind::Free)) => slot(&freed),
                    _ => unless(
                        to_array,
                        &["dst", "dest", "dstHost", "dstDevice", "pitchedDevPtr_ptr"],
                    ),
                },
            ],
            size: match has(&["Batch"]) {
                true => Default::default(),
                false => [
                    slot(&["sizeBytes", "count", "ByteCount", "width", "extent_width"]),
                    slot(&["height", "extent_height"]),
                    slot(&["extent_depth"]),
                ],
            },
            stream: slot(&["stream"]),
            correlation_id,
        }
    }

    /// Of the source, and of what is written or freed.
    pub fn addresses(&self, arguments: Record) -> [u64; 2] {
        self.addresses.map(|slot| arguments.read(slot))
    }

    /// What the program says of the source and the destination. HIP goes by the addresses.
    pub fn stated_ends(&self, arguments: Record) -> [Memory; 2] {
        let by_kind = match self.direction.exists().then(|| arguments.read(self.direction)) {
            Some(0) => [Memory::Host; 2],
            Some(1) => [Memory::Host, DEVICE],
            Some(2) => [DEVICE, Memory::Host],
            Some(3 | 1024) => [DEVICE; 2],
            _ => [Memory::Unknown; 2],
        };
        [0, 1].map(|end| self.named_ends[end].unwrap_or(by_kind[end]))
    }

    pub fn bytes(&self, arguments: Record) -> Option<u64> {
        let factors = self.size.iter().filter(|slot| slot.exists());
        factors.map(|&slot| arguments.read(slot)).reduce(u64::saturating_mul)
    }

    pub fn stream(&self, arguments: Record) -> u64 {
        match arguments.read(self.stream) {
            NULL_STREAM | LEGACY_STREAM if self.is_per_thread => PER_THREAD_STREAM,
            handle => handle,
        }
    }

    pub fn correlation_id(&self, arguments: Record) -> u64 {
        arguments.read(self.correlation_id)
    }
}
