//! Calls, markers and allocations, each with a correlation id of its own.

use std::collections::BTreeMap;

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

#[derive(Clone, Copy)]
pub struct HostRecord<'r> {
    pub kind: &'r str,
    pub operation: &'r str,
    pub pid: u32,
    pub tid: u32,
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

/// An allocation or a release is a point in time, just after its call or just before it. It takes
/// the id and the times of that call, if that is recorded.
#[derive(Default)]
struct Thread<'t> {
    /// The end of its latest call of HIP or HSA that lies in no other.
    busy_until: u64,
    /// That call's function, and its id and times, until an allocation has taken them.
    call: Option<(&'t str, [u64; 3])>,
    /// A release that waits for its call, with that call's function.
    release: Option<(Box<[u8]>, HostRecord<'static>)>,
}

impl HostRecord<'_> {
    fn within(self, [id, start, end]: [u64; 3]) -> Self {
        Self { id, start, end, ..self }
    }
}

/// Visits the query's calls, markers and allocations in the order of their starts. What never
/// ended is left out, as the SDK leaves it out.
pub fn host_records<E>(
    trace: &Trace,
    mut query: Query,
    mut visit: impl FnMut(&HostRecord) -> Result<(), E>,
) -> Result<(), E> {
    const RUNTIMES: [Domain; 2] = [Domain::HIP, Domain::HSA];
    let wanted = query.domains.clone();
    let has_memory = wanted.contains(&Domain::Memory);
    // Only the calls of HIP show that one of HSA has merely its launch's id.
    let needs_both = has_memory || wanted.contains(&Domain::HSA);
    query.domains.extend(RUNTIMES.iter().filter(|it| needs_both && !wanted.contains(it)));
    let kind_of = |name: ApiName| (name, format!("{}_API", name.as_str().to_uppercase()));
    let plain_kinds = FxHashMap::from_iter(trace.apis().iter().map(|api| kind_of(api.name)));
    let (mut made, mut threads) = (MadeIds::new(trace), BTreeMap::<_, Thread>::new());
    query.by_start(trace, |row| {
        let ((start, Some(end)), Some(tid)) = (row.times(), row.tid()) else { return Ok(()) };
        let (pid, domain) = (row.pid(), row.domain());
        let mut record = |kind, operation, detail, id: u64| {
            let id = if id == 0 { made.next(domain) } else { id };
            HostRecord { kind, operation, pid, tid, id, parent: 0, start, end, detail }
        };
        let record = match &row {
            Row::Call(call) => {
                let (api, own) = (call.api.name, call.correlation_id());
                let table = TABLES.iter().find(|it| it.0 == api && call.function.starts_with(it.1));
                let kind = table.map_or_else(|| &*plain_kinds[&api], |it| it.2);
                let (id, parent) = if call.repeats_id { (0, own) } else { (own, 0) };
                HostRecord { parent, ..record(kind, call.function, Detail::Call(call), id) }
            }
            Row::Range(range) => {
                let detail = Detail::Range { message: &range.message, id: range.id };
                record(kinds::MARKER, MARKERS[if range.nested { 1 } else { 2 }], detail, 0)
            }
            Row::Mark(mark) => {
                record(kinds::MARKER, MARKERS[0], Detail::Mark { message: &mark.message }, 0)
            }
            Row::Event(event) if let Some(it) = Allocation::of(event) => {
                let (kind, operation, detail) =
                    (kinds::ALLOCATION, it.operation(), Detail::Allocation(it));
                let id = made.next(domain);
                let point =
                    HostRecord { kind, operation, pid, tid, id, parent: 0, start, end, detail };
                let (thread, function) =
                    (threads.entry((pid, tid)).or_default(), event.fields().text("function"));
                thread.release.take().map_or(Ok(()), |(_, earlier)| visit(&earlier))?;
                if it.is_free {
                    thread.release = Some((function.into(), point));
                    return Ok(());
                }
                let call = thread.call.take_if(|(name, _)| name.as_bytes() == function);
                call.map_or(point, |(_, call)| point.within(call))
            }
            _ => return Ok(()),
        };
        if let Row::Call(call) = &row
            && has_memory
            && RUNTIMES.contains(&domain)
            && let thread = threads.entry((pid, tid)).or_default()
            && end > thread.busy_until
        {
            let own = [record.id, start, end];
            (thread.busy_until, thread.call) = (end, Some((call.function, own)));
            if let Some((function, release)) = thread.release.take() {
                let is_its = *function == *call.function.as_bytes();
                visit(&if is_its { release.within(own) } else { release })?;
            }
        }
        if wanted.contains(&domain) { visit(&record) } else { Ok(()) }
    })?;
    threads.into_values().filter_map(|thread| thread.release).try_for_each(|(_, last)| visit(&last))
}
