//! Turns the calls, kernels and events of a walk into what each rank has exchanged, and when.

use std::ops::Range;

use rocprof_rs::format::exchange::{Exchange, Form, NO_PEER, Pattern};
use rustc_hash::FxHashMap;

use crate::trace::services::ExchangeSlots;
use crate::trace::{ApiName, Call, Class, Event, Item, Operation, Record, Slot, StackId, Trace};

/// A thread that tests again so soon is waiting.
const MAX_POLL_INTERVAL_NS: u64 = 1_000_000;

/// One rank. A process has one for MPI, and one for each GPU that it gives to RCCL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Seat {
    pub pid: u32,
    /// `None` for MPI.
    pub agent: Option<i32>,
}

impl Seat {
    pub fn api(self) -> ApiName {
        if self.agent.is_some() { ApiName::RCCL } else { ApiName::MPI }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// A call that blocks until the exchange is over for this rank.
    Whole,
    /// A call has begun it, or has queued it for a kernel.
    Started,
    /// A wait or a test has seen its end.
    Completed,
    /// A kernel has carried it out.
    Kernel,
}

/// One rank's part in a collective or a message, at one stage.
#[derive(Clone)]
pub struct Part<'t> {
    pub seat: Seat,
    pub tid: u32,
    pub stage: Stage,
    /// A receive has the bytes that arrived, once it is over.
    pub exchange: Exchange,
    /// Counts the starts of a persistent collective or the replays of a captured one; otherwise 0.
    pub repeat: u64,
    /// The function that has begun it.
    pub function: &'t str,
    /// The function whose call this stage is.
    pub within: &'t str,
    /// Of that call, with the tests in vain before it, or of the kernel.
    pub time: Range<u64>,
    /// False if the call has not returned.
    pub has_ended: bool,
    pub has_failed: bool,
    /// The receive of a call that also sends, or a call other than the first that its kernel serves.
    pub is_further: bool,
    pub stack: StackId,
}

impl Part<'_> {
    /// What it has moved, at the one stage of MPI's that tells. RCCL's call and kernel both tell.
    pub fn bytes(&self) -> u64 {
        let is_told = self.stage != Stage::Completed || self.exchange.pattern == Pattern::Receive;
        if is_told && self.has_ended && !self.has_failed { self.exchange.bytes } else { 0 }
    }
}

pub enum Step<'t, 'a> {
    /// The rank has a new communicator. Only those three fields of the exchange are set.
    Joined {
        seat: Seat,
        exchange: Exchange,
        time: u64,
    },
    /// Any call of MPI or RCCL, after its parts. `since` is its start, or that of the tests before it.
    Call {
        call: &'a Call<'t, 'a>,
        since: u64,
    },
    Part(&'a Part<'t>),
    /// Any kernel, after its parts.
    Kernel(&'a Operation<'t>),
}

pub fn is_poll(function: &str) -> bool {
    function.starts_with("MPI_Test") || matches!(function, "MPI_Iprobe" | "MPI_Improbe")
}

#[derive(Clone, Copy)]
struct Function {
    exchange: Option<ExchangeSlots>,
    agent: Slot,
    /// The source and the number of the receive in a call that also sends.
    receive: [Slot; 2],
    /// The status, and a receive's bytes, source and number.
    results: Option<[Slot; 4]>,
    is_poll: bool,
}

#[derive(Clone)]
struct LastCall<'t> {
    name: &'t str,
    time: Range<u64>,
    is_poll: bool,
    stack: StackId,
}

pub struct Steps<'t> {
    trace: &'t Trace,
    /// Of MPI and of RCCL, by number.
    functions: [Vec<Option<Function>>; 2],
    /// Of the two events of requests, with their `repeat` and `cid`.
    requests: FxHashMap<u16, Option<(ExchangeSlots, [Slot; 2])>>,
    /// Each thread's last call of MPI.
    last_calls: FxHashMap<(u32, u32), LastCall<'t>>,
}

impl<'t> Steps<'t> {
    pub fn new(trace: &'t Trace) -> Self {
        let (functions, requests, last_calls) = Default::default();
        Self { trace, functions, requests, last_calls }
    }

    /// The walk must be in step, and keep arguments.
    #[inline]
    pub fn add(&mut self, item: Item<'t, '_>, mut visit: impl FnMut(Step<'t, '_>)) {
        match item {
            Item::Call(call) if call.api.name.communicates() => self.add_call(call, &mut visit),
            Item::Operation(kernel) if kernel.is_kernel() => self.add_kernel(kernel, &mut visit),
            Item::Other(Class::Communication, event) => _ = self.add_event(event, &mut visit),
            _ => {}
        }
    }

    #[inline]
    fn function(&mut self, call: &Call, arguments: Record) -> Function {
        let (all, index) = (
            &mut self.functions[usize::from(call.api.name == ApiName::RCCL)],
            usize::from(call.function),
        );
        all.resize(all.len().max(index + 1), None);
        let function = all[index].get_or_insert_with(|| Function {
            exchange: ExchangeSlots::of(arguments),
            agent: arguments.slot("agent_id"),
            receive: ["source", "receive_sequence"].map(|name| arguments.slot(name)),
            results: None,
            is_poll: is_poll(call.name()),
        });
        if function.results.is_none() {
            let slots = |results: Record| {
                ["retval", "bytes", "source", "receive_sequence"].map(|it| results.slot(it))
            };
            function.results = call.results().map(slots);
        }
        *function
    }

    #[inline]
    fn add_call(&mut self, call: &Call<'t, '_>, visit: &mut impl FnMut(Step<'t, '_>)) {
        let Some(arguments) = call.arguments() else { return };
        let (function, is_mpi) = (self.function(call, arguments), call.api.name == ApiName::MPI);
        let mut time = call.start..call.end.unwrap_or(call.start).max(call.start);
        if is_mpi {
            let (name, is_poll, stack) = (call.name(), function.is_poll, call.stack);
            let new = || LastCall { name, time: time.clone(), is_poll: false, stack };
            let last = self.last_calls.entry((call.pid, call.tid)).or_insert_with(new);
            if is_poll
                && last.is_poll
                && call.start.wrapping_sub(last.time.end) < MAX_POLL_INTERVAL_NS
            {
                time.start = last.time.start;
            }
            *last = LastCall { name, time: time.clone(), is_poll, stack };
        }
        let exchange = function.exchange.map(|slots| slots.read(arguments));
        if let Some(exchange) = exchange.filter(|exchange| exchange.form != Form::Persistent) {
            let results = call.results().zip(function.results);
            let read = |(results, slots): (Record, [Slot; 4])| slots.map(|slot| results.read(slot));
            let [status, arrived, source, number] = results.map(read).unwrap_or_default();
            let agent = function.agent.exists().then(|| arguments.read(function.agent) as i32);
            let mut part = Part {
                seat: Seat { pid: call.pid, agent: (!is_mpi).then_some(agent.unwrap_or(-1)) },
                tid: call.tid,
                stage: if exchange.form == Form::Blocking { Stage::Whole } else { Stage::Started },
                exchange,
                repeat: 0,
                function: call.name(),
                within: call.name(),
                time: time.clone(),
                has_ended: call.end.is_some(),
                // RCCL's 7 means that it goes on.
                has_failed: call.is_abandoned || status != 0 && (is_mpi || status != 7),
                is_further: false,
                stack: call.stack,
            };
            if function.receive[0].exists() {
                visit(Step::Part(&part));
                let [peer, sequence] = function.receive.map(|slot| arguments.read(slot));
                let (pattern, peer) = (Pattern::Receive, peer as i32);
                part.exchange = Exchange { pattern, peer, sequence, bytes: 0, ..exchange };
                part.is_further = true;
            }
            if results.is_some_and(|(_, slots)| slots[1].exists()) {
                (part.exchange.bytes, part.exchange.peer, part.exchange.sequence) =
                    (arrived, source as i32, number);
            }
            visit(Step::Part(&part));
        }
        visit(Step::Call { call, since: time.start });
    }

    fn add_kernel(&self, kernel: &Operation<'t>, visit: &mut impl FnMut(Step<'t, '_>)) {
        let context = &kernel.context;
        let service = context.service.as_ref().filter(|service| !service.is_continued);
        for (index, served) in service.iter().flat_map(|service| &*service.calls).enumerate() {
            let function = self.trace.function_name(ApiName::RCCL, served.function);
            visit(Step::Part(&Part {
                seat: Seat { pid: kernel.pid, agent: Some(kernel.agent as i32) },
                tid: kernel.tid,
                stage: Stage::Kernel,
                exchange: served.exchange,
                repeat: context.graph.map_or(0, |run| run.replay),
                function,
                within: function,
                time: kernel.start..kernel.end,
                has_ended: true,
                has_failed: false,
                is_further: index > 0,
                stack: context.stack().exactly().unwrap_or_default(),
            }));
        }
        visit(Step::Kernel(kernel));
    }

    fn add_event(&mut self, event: &Event, visit: &mut impl FnMut(Step<'t, '_>)) -> Option<()> {
        let (fields, pid, tid) = (event.fields, event.packet.pid, event.packet.tid);
        let stage = match event.class.name.as_str() {
            "request_complete" => Stage::Completed,
            "request_start" => Stage::Started,
            "communicator_create" => {
                let [communicator, rank, size, agent] =
                    ["communicator", "comm_rank", "comm_size", "agent_id"]
                        .map(|it| fields.unsigned(it));
                let seat =
                    Seat { pid, agent: (fields.text("api") != b"mpi").then_some(agent as i32) };
                let blank = Exchange::of_unknown(Pattern::Create, Form::Blocking, NO_PEER);
                let exchange =
                    Exchange { communicator, rank: rank as i32, size: size as i32, ..blank };
                visit(Step::Joined { seat, exchange, time: event.time });
                return None;
            }
            _ => return None,
        };
        let find =
            || Some((ExchangeSlots::of(fields)?, ["repeat", "cid"].map(|it| fields.slot(it))));
        let (exchange, [repeat, cid]) = (*self.requests.entry(event.id).or_insert_with(find))?;
        let function = self.trace.function_name(ApiName::MPI, fields.read(cid) as u16);
        let last = self.last_calls.get_mut(&(pid, tid));
        // The wait is not in the trace if `--exclude` names it.
        let is_wait = |last: &&mut LastCall| {
            if stage == Stage::Started {
                last.name == function
            } else {
                last.is_poll || last.name.starts_with("MPI_Wait")
            }
        };
        let last = last.filter(is_wait).map(|last| {
            let before = last.clone();
            // Tests after this one are for something else.
            last.time.start = if last.is_poll { last.time.end } else { last.time.start };
            before
        });
        visit(Step::Part(&Part {
            seat: Seat { pid, agent: None },
            tid,
            stage,
            exchange: exchange.read(fields),
            repeat: fields.read(repeat),
            function,
            within: last.as_ref().map_or(function, |last| last.name),
            time: last.as_ref().map_or(event.time..event.time, |last| last.time.clone()),
            has_ended: true,
            has_failed: false,
            is_further: false,
            stack: last.map(|last| last.stack).unwrap_or_default(),
        }));
        None
    }
}
