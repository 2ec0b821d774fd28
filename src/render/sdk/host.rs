//! Calls, markers and allocations, each with a correlation id of its own.

use rocprof_rs::format::events::ID_BITS;
use rustc_hash::FxHashMap;

use crate::trace::rows::{CallRow, EventRow, Query, Row};
use crate::trace::{ApiName, Domain, Trace};

/// The operations of two kinds, in the order of the SDK's numbers.
pub const MARKERS: [&str; 3] = ["roctxMarkA", "roctxThreadRangeA", "roctxProcessRangeA"];
pub const ALLOCATIONS: [&str; 5] = [
    "MEMORY_ALLOCATION_NONE",
    "MEMORY_ALLOCATION_ALLOCATE",
    "MEMORY_ALLOCATION_VMEM_ALLOCATE",
    "MEMORY_ALLOCATION_FREE",
    "MEMORY_ALLOCATION_VMEM_FREE",
];

pub mod kinds {
    pub const KERNEL: &str = "KERNEL_DISPATCH";
    pub const COPY: &str = "MEMORY_COPY";
    pub const ALLOCATION: &str = "MEMORY_ALLOCATION";
    pub const MARKER: &str = "MARKER_CORE_RANGE_API";
}

/// The kinds of the APIs that have several, by the start of a function's name.
const TABLES: [(ApiName, &str, &str); 6] = [
    (ApiName::HIP, "__hip", "HIP_COMPILER_API_EXT"),
    (ApiName::HIP, "", "HIP_RUNTIME_API_EXT"),
    (ApiName::HSA, "hsa_amd_", "HSA_AMD_EXT_API"),
    (ApiName::HSA, "hsa_ext_program_", "HSA_FINALIZE_EXT_API"),
    (ApiName::HSA, "hsa_ext_", "HSA_IMAGE_EXT_API"),
    (ApiName::HSA, "", "HSA_CORE_API"),
];

pub struct HostRecord<'r> {
    pub kind: &'r str,
    pub operation: &'r str,
    pub pid: u32,
    pub tid: u32,
    /// An allocation has that of its call.
    pub id: u64,
    /// The id of the launch that it is part of, or 0.
    pub parent: u64,
    pub start: u64,
    pub end: u64,
    pub detail: Detail<'r>,
}

#[derive(Clone, Copy)]
pub enum Detail<'r> {
    Call(&'r CallRow<'r>),
    Range { message: &'r [u8], id: u64 },
    Mark { message: &'r [u8] },
    Allocation(Allocation),
}

#[derive(Clone, Copy)]
pub struct Allocation {
    pub is_free: bool,
    pub is_virtual: bool,
    /// An index into [`Trace::gpus`].
    pub gpu: Option<usize>,
    pub address: u64,
    /// 0 for a release, as in the SDK.
    pub bytes: u64,
}

impl Allocation {
    fn of(event: &EventRow) -> Option<Self> {
        let is_free =
            ["memory_allocate", "memory_free"].iter().position(|it| *it == event.name)? == 1;
        let fields = event.fields();
        let function = fields.text("function");
        let is_virtual = [&b"hipMemCreate"[..], b"hipMemRelease", b"hipMemUnmap", b"hsa_amd_vmem"]
            .iter()
            .any(|start| function.starts_with(start));
        let bytes = if is_free { 0 } else { fields.unsigned("bytes") };
        Some(Self {
            is_free,
            is_virtual,
            gpu: event.gpu,
            address: fields.unsigned("address"),
            bytes,
        })
    }

    fn operation(self) -> &'static str {
        ALLOCATIONS[1 + 2 * usize::from(self.is_free) + usize::from(self.is_virtual)]
    }
}

/// The trace gives ids only to the calls that queue work. The others get theirs from the upper half
/// of a process's ids, which no run reaches. Each domain counts apart, so that an id does not depend
/// on what else a file holds.
struct MadeIds(FxHashMap<Domain, u64>);

impl MadeIds {
    fn new(trace: &Trace) -> Self {
        let first = |place: u64| 1 << (ID_BITS - 1) | (place % 32) << (ID_BITS - 6);
        Self(trace.domains().into_iter().zip((0..).map(first)).collect())
    }

    fn next(&mut self, domain: Domain) -> u64 {
        let last = self.0.entry(domain).or_default();
        *last += 1;
        *last
    }
}

/// Visits the query's calls, markers and allocations in the order of their starts. What never
/// ended is left out, as the SDK leaves it out.
pub fn host_records<E>(
    trace: &Trace,
    mut query: Query,
    mut visit: impl FnMut(&HostRecord) -> Result<(), E>,
) -> Result<(), E> {
    let wanted = query.domains.clone();
    // An allocation is a point in time, and takes its duration from its call.
    if wanted.contains(&Domain::Memory) {
        query.domains.extend([Domain::HIP, Domain::HSA].iter().filter(|it| !wanted.contains(it)));
    }
    let kind_of = |name: ApiName| (name, format!("{}_API", name.as_str().to_uppercase()));
    let plain_kinds = FxHashMap::from_iter(trace.apis().iter().map(|api| kind_of(api.name)));
    let (mut made, mut outermost) = (MadeIds::new(trace), FxHashMap::<_, [u64; 3]>::default());
    query.by_start(trace, |row| {
        let ((mut start, Some(mut end)), Some(tid)) = (row.times(), row.tid()) else {
            return Ok(());
        };
        let (pid, mut id, mut parent) = (row.pid(), None, 0);
        let around = outermost.get(&(pid, tid)).filter(|[_, _, last]| end <= *last).copied();
        let (kind, operation, detail) = match &row {
            Row::Call(call) => {
                let (api, own) = (call.api.name, call.correlation_id());
                match call.repeats_id {
                    true => parent = own,
                    false => id = Some(own).filter(|&own| own != 0),
                }
                let table = TABLES.iter().find(|it| it.0 == api && call.function.starts_with(it.1));
                (table.map_or(&*plain_kinds[&api], |it| it.2), call.function, Detail::Call(call))
            }
            Row::Range(range) => {
                let detail = Detail::Range { message: &range.message, id: range.id };
                (kinds::MARKER, MARKERS[if range.nested { 1 } else { 2 }], detail)
            }
            Row::Mark(mark) => (kinds::MARKER, MARKERS[0], Detail::Mark { message: &mark.message }),
            Row::Event(event) if let Some(allocation) = Allocation::of(event) => {
                if let Some(call) = around {
                    (id, start, end) = (Some(call[0]), call[1], call[2]);
                }
                (kinds::ALLOCATION, allocation.operation(), Detail::Allocation(allocation))
            }
            _ => return Ok(()),
        };
        let domain = row.domain();
        let id = id.unwrap_or_else(|| made.next(domain));
        if around.is_none() && [Domain::HIP, Domain::HSA].contains(&domain) {
            outermost.insert((pid, tid), [id, start, end]);
        }
        let record = HostRecord { kind, operation, pid, tid, id, parent, start, end, detail };
        if wanted.contains(&domain) { visit(&record) } else { Ok(()) }
    })
}
