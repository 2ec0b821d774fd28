//! The HIP calls that matter to a GPU's time, and whether each has stopped the host.
//!
//! That follows from a call's arguments, the memory that they point to and HIP's release, and never
//! from a time. Where the trace cannot tell, a call is not said to stop the host.

mod blocking;
mod function;
mod memory;

use std::collections::{BTreeMap, BTreeSet};

use rocprof_rs::format::events::PER_THREAD_STREAM;

use self::blocking::Release;
use self::function::{Function, Role};
use self::memory::AddressSpace;
pub use self::memory::{Block, Memory, Origin};
use super::tally::Spot;
use crate::trace::memory::lacking_events;
use crate::trace::{Call, Class, Event, Record, Streams, Trace};

/// Far more than any program has open at once.
const MAX_CAPTURES: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Launch,
    GraphLaunch,
    Copy,
    Fill,
    Wait,
    /// It orders or times GPU work by an event, and so is a part of feeding the GPU.
    Event,
    /// It asks whether GPU work has finished.
    Query {
        is_ready: bool,
    },
    Allocate,
    Free,
}

/// What a call has copied.
#[derive(Clone, Copy)]
pub struct Transfer {
    /// Of the source and the destination, as are the addresses.
    pub ends: [Memory; 2],
    /// 0 for an array or a symbol, and where the arguments lie behind a pointer.
    pub addresses: [u64; 2],
    /// Where the allocations around those begin, or else the addresses themselves.
    pub bases: [u64; 2],
    pub bytes: Option<u64>,
    /// The function's name says so, whatever it does.
    pub is_asynchronous: bool,
}

#[derive(Clone)]
pub struct HostCall<'t> {
    pub function: &'t str,
    pub kind: Kind,
    pub pid: u32,
    pub tid: u32,
    pub start: u64,
    pub end: u64,
    /// It does not return before GPU work has finished.
    pub stops_host: bool,
    /// `None` also for a copy that has failed, was captured or had no bytes.
    pub transfer: Option<Transfer>,
    pub freed: Option<Block>,
    pub spot: Spot<'t>,
}

#[derive(Default)]
struct Process {
    release: Release,
    memory: AddressSpace,
    streams: Streams,
    /// The streams on which a capture has begun, and the threads that began them.
    captures: Vec<(u64, u32)>,
}

/// Those of one trace.
pub struct HostCalls<'t> {
    trace: &'t Trace,
    /// By the number of the function, once it has been seen.
    functions: Vec<Option<Function<'t>>>,
    processes: BTreeMap<u32, Process>,
    /// Of all processes.
    blocks: usize,
}

impl<'t> HostCalls<'t> {
    pub fn new(trace: &'t Trace) -> Self {
        let incomplete = BTreeSet::from_iter(lacking_events(trace));
        let processes = trace.processes().iter().map(|process| {
            let memory = AddressSpace::new(!incomplete.contains(&process.pid));
            (process.pid, Process { release: Release::of(process), memory, ..Process::default() })
        });
        Self { trace, functions: Vec::new(), processes: processes.collect(), blocks: 0 }
    }

    pub fn add_event(&mut self, class: Class, event: &Event) {
        let Event { fields, packet, .. } = *event;
        if class == Class::Memory {
            let process = self.processes.entry(packet.pid).or_default();
            process.memory.add_event(self.trace, event, &mut self.blocks);
        } else if event.class.name == "stream_create" {
            let process = self.processes.entry(packet.pid).or_default();
            process.streams.create(fields.unsigned("stream"), fields.unsigned("correlation_id"));
        }
    }

    pub fn describes(function: &str, arguments: Record) -> bool {
        Function::new(function, arguments).role.is_some()
    }

    /// Every call that queues GPU work has a description, since gaps look for their launch among them.
    #[inline]
    pub fn describe(&mut self, call: &Call<'t, '_>) -> Option<HostCall<'t>> {
        let index = usize::from(call.function);
        if index >= self.functions.len() {
            self.functions.resize_with(index + 1, || None);
        }
        let (&Call { pid, tid, start, end, .. }, arguments) = (call, call.arguments()?);
        let function =
            self.functions[index].get_or_insert_with(|| Function::new(call.name(), arguments));
        let role = function.role?;
        let has_effect =
            !matches!(role, Role::Described(Kind::Launch | Kind::GraphLaunch | Kind::Event))
                && call.results().is_some_and(|results| results.unsigned("retval") == 0);
        let process = has_effect.then(|| self.processes.entry(pid).or_default());
        let Role::Described(kind) = role else {
            process?.follow(role, function.stream(arguments), tid);
            return None;
        };
        let mut described = HostCall {
            function: function.name,
            kind,
            pid,
            tid,
            start,
            end: end?,
            stops_host: false,
            transfer: None,
            freed: None,
            spot: Spot::of_call(call),
        };
        if let Some(process) = process {
            process.complete(&mut described, function, arguments);
        }
        Some(described)
    }
}

impl Process {
    fn follow(&mut self, role: Role, stream: u64, tid: u32) {
        match role {
            Role::BeginCapture if self.captures.len() < MAX_CAPTURES => {
                self.captures.push((stream, tid));
            }
            Role::EndCapture => self.captures.retain(|&capture| !is_of(capture, stream, tid)),
            Role::Import => self.memory.has_imports = true,
            Role::BeginCapture | Role::Described(_) => {}
        }
    }

    /// Adds what a successful call has done.
    fn complete(&mut self, call: &mut HostCall, function: &Function, arguments: Record) {
        let (tid, stream) = (call.tid, function.stream(arguments));
        // A capture draws in other streams, so all that its thread queues may be a part of it.
        let is_captured = function.is_asynchronous
            && self.captures.iter().any(|&capture| capture.1 == tid || is_of(capture, stream, tid));
        let addresses = function.addresses(arguments);
        match call.kind {
            Kind::Wait => call.stops_host = true,
            Kind::Query { .. } => call.kind = Kind::Query { is_ready: true },
            Kind::Allocate => self.memory.expect_allocation(),
            Kind::Free => {
                call.freed = self.memory.take_freed(tid);
                call.stops_host =
                    addresses[1] != 0 && self.release.free_waits(function, call.freed);
            }
            Kind::Copy | Kind::Fill => {
                let (bytes, id) = (function.bytes(arguments), function.correlation_id(arguments));
                call.spot.stream = self.streams.find(stream, tid, id);
                if is_captured || bytes == Some(0) {
                    return;
                }
                let stated = function.stated_ends(arguments);
                let [(from, source), (to, destination)] =
                    [0, 1].map(|end| self.memory.locate(addresses[end], stated[end]));
                let (ends, bases) = ([from, to], [source, destination]);
                let is_asynchronous = function.is_asynchronous;
                let transfer = Transfer { ends, addresses, bases, bytes, is_asynchronous };
                call.spot.gpu = to.gpu().or(from.gpu());
                call.transfer = (call.kind == Kind::Copy).then_some(transfer);
                call.stops_host = match call.kind {
                    Kind::Copy => self.release.copy_waits(function, &transfer, stated),
                    _ => self.release.fill_waits(&transfer),
                };
            }
            Kind::Launch | Kind::GraphLaunch | Kind::Event => {}
        }
    }
}

fn is_of((captured, owner): (u64, u32), stream: u64, tid: u32) -> bool {
    captured == stream && (stream != PER_THREAD_STREAM || owner == tid)
}
