//! The HIP calls that matter to a GPU's time, and whether each has stopped the host.

use super::tally::Spot;
use crate::trace::{Call, Class, Event, Operation, Trace};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Launch,
    GraphLaunch,
    Copy,
    Fill,
    Wait,
    Allocate,
    Free,
}

pub struct HostCall<'t> {
    pub function: &'t str,
    pub kind: Kind,
    pub pid: u32,
    pub tid: u32,
    pub start: u64,
    pub end: u64,
    /// It does not return before GPU work has finished.
    pub stops_host: bool,
    pub spot: Spot<'t>,
}

/// Those of one trace.
pub struct HostCalls<'t> {
    _trace: &'t Trace,
    /// By the number of the function, once it has been seen.
    kinds: Vec<Option<Option<Kind>>>,
}

impl<'t> HostCalls<'t> {
    pub fn new(trace: &'t Trace) -> Self {
        Self { _trace: trace, kinds: Vec::new() }
    }

    pub fn add_operation(&mut self, _: &Operation) {}

    pub fn add_event(&mut self, _: Class, _: &Event) {}

    /// Every call that queues GPU work has a description, since gaps look for their launch among them.
    #[inline]
    pub fn describe(&mut self, call: &Call<'t, '_>) -> Option<HostCall<'t>> {
        let index = usize::from(call.function);
        if index >= self.kinds.len() {
            self.kinds.resize(index + 1, None);
        }
        let kind = (*self.kinds[index].get_or_insert_with(|| kind_of(call)))?;
        let (function, &Call { pid, tid, start, end, .. }) = (call.name(), call);
        let stops_host = kind == Kind::Wait
            || matches!(kind, Kind::Copy | Kind::Free) && !function.contains("Async");
        let spot = Spot::of_call(call);
        Some(HostCall { function, kind, pid, tid, start, end: end?, stops_host, spot })
    }
}

fn kind_of(call: &Call) -> Option<Kind> {
    let (name, queues) = (call.name(), call.arguments()?.get("correlation_id").is_some());
    Some(match name {
        _ if queues && name.contains("Memcpy") => Kind::Copy,
        _ if queues && name.contains("Memset") => Kind::Fill,
        _ if queues && name.contains("Graph") => Kind::GraphLaunch,
        _ if queues => Kind::Launch,
        _ if name.contains("Synchronize") => Kind::Wait,
        "hipMalloc" | "hipHostMalloc" => Kind::Allocate,
        "hipFree" | "hipHostFree" => Kind::Free,
        _ => return None,
    })
}
