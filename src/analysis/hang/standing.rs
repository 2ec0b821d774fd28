//! Where each process of one host stands: its open call, its kernel in flight, and what it waits for.

use std::collections::BTreeMap;
use std::rc::Rc;

use rocprof_rs::format::exchange::NOBODY;
use rocprof_rs::store::salvage::roster::Env;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::seats::{Entry, Seats};
use crate::analysis::lines::Lines;
use crate::analysis::meeting::Jobs;
use crate::analysis::unfinished::{self, Stuck};
use crate::folder::glimpse::{Glimpse, Sighting};
use crate::folder::signals;
use crate::trace::communication::{Exchange, Seat, Step, WORLD, is_poll};
use crate::trace::{
    ApiName, Call, Class, Context, Ending, Item, KernelNames, Process, StackId, Trace, Walk,
};
use crate::util::format::text;

/// A rank whose last test is more recent than this is still testing.
const POLLING_NS: u64 = 1_000_000_000;
/// A rank that probes less often than this on average has other work.
const PROBING_NS: u64 = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Life {
    Running,
    /// It is on another host, which gives no sign.
    Unknown,
    /// It has ended without running its exit handlers.
    Killed,
    Exited,
}

/// How a rank has left MPI, if not as it should.
#[derive(Clone, Copy, PartialEq)]
pub enum Parting {
    Aborted,
    Unfinalized,
}

/// A call that has not returned, or a kernel that has not finished.
#[derive(Clone, Serialize)]
pub struct Open {
    pub name: Rc<str>,
    pub line: Option<Rc<str>>,
    /// At least. Of a process that has ended, it counts only up to its last event.
    #[serde(rename = "for_ns")]
    pub age: u64,
    /// The function of RCCL that a kernel carries out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub serves: Option<Rc<str>>,
}

pub struct Wait {
    pub entry: Entry,
    pub age: u64,
    /// The trace does not show that its wait includes this, only that it may.
    pub is_guessed: bool,
}

pub struct Standing {
    pub host: Rc<str>,
    pub pid: u32,
    pub rank: Option<u32>,
    pub life: Life,
    /// The signal that has ended its rank's program, if the launcher lived to note it.
    pub signal: Option<i32>,
    pub parting: Option<Parting>,
    /// Its last events are within reach.
    pub is_seen: bool,
    /// It may have made calls that were not recorded.
    pub has_gaps: bool,
    pub call: Option<Open>,
    pub kernel: Option<Open>,
    /// Since its last collective or message.
    pub quiet: u64,
    pub seats: Seats,
    pub waits: Vec<Wait>,
}

/// What the hosts of one look have in common.
#[derive(Default)]
pub struct Survey {
    jobs: Jobs,
    names: FxHashSet<Rc<str>>,
    /// The kernels in flight, by host, pid and correlation id.
    pub in_flight: FxHashSet<(Rc<str>, u32, u64)>,
    /// The same of an earlier look, and how long ago that was.
    earlier: (FxHashSet<(Rc<str>, u32, u64)>, u64),
}

#[derive(Clone, Copy)]
struct OpenCall<'t> {
    name: &'t str,
    api: ApiName,
    tid: u32,
    start: u64,
    stack: StackId,
}

#[derive(Default)]
struct Seen<'t> {
    seats: Seats,
    open: Vec<OpenCall<'t>>,
    /// The first of the tests since MPI last got on, and the end of the latest.
    polling: Option<(OpenCall<'t>, u64)>,
    polls: u64,
    has_aborted: bool,
    last_event: u64,
    last_exchange: u64,
}

impl<'t> Seen<'t> {
    fn add_call(&mut self, call: &Call<'t, '_>) {
        let Call { tid, start, stack, .. } = *call;
        let described = OpenCall { name: call.name(), api: call.api.name, tid, start, stack };
        self.last_event = self.last_event.max(call.end.unwrap_or(start));
        if call.api.name == ApiName::MPI {
            self.has_aborted |= described.name == "MPI_Abort";
            self.polls = self.polling.map_or(0, |_| self.polls) + 1;
            let first = self.polling.map_or(start, |(first, _)| first.start);
            let polling = (OpenCall { start: first, ..described }, call.end.unwrap_or(u64::MAX));
            self.polling = Some(polling).filter(|_| is_poll(described.name));
        }
        if call.end.is_none() && !is_poll(described.name) {
            self.open.push(described);
        }
    }
}

impl Survey {
    pub fn after(earlier: (FxHashSet<(Rc<str>, u32, u64)>, u64)) -> Self {
        Self { earlier, ..Self::default() }
    }

    /// Ranks by the thousand have the same few names and lines.
    fn shared(&mut self, name: &str) -> Rc<str> {
        self.names.get(name).cloned().unwrap_or_else(|| {
            self.names.insert(name.into());
            self.shared(name)
        })
    }

    fn entry(
        &mut self,
        function: &str,
        seat: Seat,
        exchange: &Exchange,
        repeat: u64,
    ) -> Option<Entry> {
        let communicator =
            self.jobs.communicator(seat, exchange).filter(|_| exchange.peer != NOBODY)?;
        let exchange = Exchange { communicator, ..*exchange };
        Some(Entry { function: self.shared(function), exchange, repeat, agent: seat.agent })
    }

    pub fn standings(
        &mut self,
        trace: &Trace,
        glimpse: &Glimpse,
        lines: &mut Lines,
    ) -> Vec<Standing> {
        let (mut seen, env) = (self.read(trace), Env::read(trace.folder()).unwrap_or_default());
        let mut in_flight = FxHashMap::<u32, Vec<Stuck>>::default();
        for work in
            unfinished::find(trace, KernelNames::Full).into_iter().filter(|it| it.behind == 0)
        {
            in_flight.entry(work.pid).or_default().push(work);
        }
        let host = self.shared(&text(trace.hostname()));
        let stand = |process: &Process| {
            let Seen { seats, mut open, polling, polls, has_aborted, last_event, last_exchange } =
                seen.remove(&process.pid).unwrap_or_default();
            let Sighting { is_running, seen_until } =
                glimpse.processes.get(&process.pid).copied().unwrap_or_default();
            let life = match (process.ending, is_running) {
                (Ending::Clean, _) => Life::Exited,
                (Ending::Abrupt, _) | (_, Some(false)) => Life::Killed,
                (_, Some(true)) => Life::Running,
                (_, None) => Life::Unknown,
            };
            // The beat of a host that has gone silent says how long the process was seen to stand.
            let now = seen_until.filter(|_| {
                life == Life::Running || life == Life::Unknown && glimpse.beat.is_some()
            });
            let now = now.unwrap_or(0).max(last_event);
            let is_seen = process.ending != Ending::Open || seen_until.is_some();
            let rank = seats.first_ranks.get(&None).copied().or(process.rank);
            let only_gpu =
                seats.first_ranks.values().next().filter(|_| seats.first_ranks.len() == 1);
            let has_gaps = process.lost > 0
                || process.pauses().last().is_some_and(|it| it.end > last_exchange);
            let is_in_mpi =
                !seats.has_finalized && seats.memberships.keys().any(|it| it.1.is_none());
            let parting = match life {
                _ if has_aborted => Some(Parting::Aborted),
                Life::Exited if is_in_mpi && !has_gaps => Some(Parting::Unfinalized),
                _ => None,
            };
            let mut standing = Standing {
                parting,
                host: Rc::clone(&host),
                pid: process.pid,
                rank: rank.or(only_gpu.copied()),
                life,
                signal: process
                    .rank
                    .and_then(|rank| signals::of_rank(&env, rank))
                    .filter(|_| life == Life::Killed),
                is_seen,
                has_gaps,
                call: None,
                kernel: None,
                quiet: now.saturating_sub(last_exchange),
                seats,
                waits: Vec::new(),
            };
            if is_seen && life != Life::Exited {
                let waits = |(first, end): &(OpenCall, u64)| {
                    let is_dense = now.saturating_sub(first.start) / polls < PROBING_NS;
                    now.saturating_sub(*end) < POLLING_NS
                        && (is_dense || !first.name.ends_with("probe"))
                };
                open.extend(polling.filter(waits).map(|it| it.0));
                let mut place = Place { survey: self, trace, lines, standing: &mut standing, now };
                place.add_call(&open);
                place.add_kernels(process, in_flight.remove(&process.pid).unwrap_or_default());
            }
            standing
        };
        trace.processes().iter().map(stand).collect()
    }

    fn read<'t>(&mut self, trace: &'t Trace) -> BTreeMap<u32, Seen<'t>> {
        let mut all = BTreeMap::<u32, Seen>::new();
        self.jobs.begin_trace();
        trace.steps(|step| {
            self.jobs.add(&step);
            match step {
                Step::Joined { seat, exchange, time } => {
                    let seen = all.entry(seat.pid).or_default();
                    if seat.agent.is_some() || exchange.communicator == WORLD {
                        seen.seats.first_ranks.entry(seat.agent).or_insert(exchange.rank as u32);
                    }
                    seen.last_exchange = time;
                    self.entry("", seat, &exchange, 0)
                        .into_iter()
                        .for_each(|it| seen.seats.join(seat, &it.exchange, time));
                }
                Step::Part(part) if !part.has_failed && !is_poll(part.function) => {
                    let seen = all.entry(part.seat.pid).or_default();
                    (seen.polling, seen.last_exchange) =
                        (None, part.time.end.max(seen.last_exchange));
                    let entry = self.entry(part.function, part.seat, &part.exchange, part.repeat);
                    entry.into_iter().for_each(|entry| seen.seats.add(part, entry));
                }
                Step::Call { call, .. } => all.entry(call.pid).or_default().add_call(call),
                Step::Part(_) | Step::Kernel(_) => {}
            }
        });
        // The runtime's own threads are always waiting in HSA and in the driver.
        let has_hip = trace.has_calls(ApiName::HIP);
        let is_wanted = |api: &ApiName| {
            !api.communicates() && (!api.is_below_the_program() || *api == ApiName::HSA && !has_hip)
        };
        let others = Vec::from_iter(
            trace.apis().iter().map(|api| api.name).filter(is_wanted).map(Class::Calls),
        );
        trace.for_each(&unfinished::with_stacks(Walk::of_classes(&others), trace), |item| {
            if let Item::Call(call) = item
                && (call.api.name != ApiName::HSA || call.tid == call.pid)
            {
                all.entry(call.pid).or_default().add_call(call);
            }
        });
        all
    }
}

/// Fills in one standing.
struct Place<'a> {
    survey: &'a mut Survey,
    trace: &'a Trace,
    lines: &'a mut Lines,
    standing: &'a mut Standing,
    now: u64,
}

impl Place<'_> {
    fn open(&mut self, name: &str, stack: StackId, age: u64) -> Open {
        let line = stack.exists().then(|| self.lines.name(self.trace, stack));
        Open {
            name: self.survey.shared(name),
            line: line.map(|it| self.survey.shared(&it)),
            age,
            serves: None,
        }
    }

    fn add_call(&mut self, open: &[OpenCall]) {
        let age = |call: &OpenCall| self.now.saturating_sub(call.start);
        let Standing { seats, waits, .. } = self.standing;
        for call in open.iter().filter(|call| call.api.communicates()) {
            let wait = |entry: &Entry, is_guessed| Wait {
                entry: entry.clone(),
                age: age(call),
                is_guessed,
            };
            let entered = seats.entered.iter().filter(|(tid, _)| *tid == call.tid);
            waits.extend(entered.map(|(_, entry)| wait(entry, false)));
            if call.api == ApiName::RCCL {
                let unmade = seats.memberships.values().filter(|it| !it.is_joined);
                waits.extend(unmade.flat_map(|it| &it.recent).map(|entry| wait(entry, false)));
            } else if call.name.starts_with("MPI_Wait") || call.name.starts_with("MPI_Test") {
                waits.extend(seats.requests.iter().map(|entry| wait(entry, false)));
                waits.extend(seats.sends.iter().map(|entry| wait(entry, true)));
            }
        }
        (seats.entered, seats.requests, seats.sends) = Default::default();
        let shown = open.iter().min_by_key(|call| (!call.api.communicates(), call.start));
        let shown = shown.map(|call| (call, age(call)));
        self.standing.call = shown.map(|(call, age)| self.open(call.name, call.stack, age));
    }

    /// `fronts` are the oldest unfinished work of each queue.
    fn add_kernels(&mut self, process: &Process, mut fronts: Vec<Stuck>) {
        let contexts =
            if fronts.is_empty() { Vec::new() } else { self.trace.contexts_of_unfinished(process) };
        fronts.sort_by_key(|work| work.correlation_id);
        let mut held_up = FxHashSet::default();
        for work in fronts {
            let found =
                process.unfinished.iter().zip(&contexts).find(|(it, _)| it.queue == work.queue);
            let Some((unfinished, context @ Context { service, .. })) = found else { continue };
            let key = (Rc::clone(&self.standing.host), process.pid, work.correlation_id);
            let (earlier, since_then) = &self.survey.earlier;
            let age = work.launched.map_or(0, |_| self.now.saturating_sub(work.since));
            let age = age.max(if earlier.contains(&key) { *since_then } else { 0 });
            self.survey.in_flight.insert(key);
            let stack = context.stack().exactly().unwrap_or(context.launch_stack);
            let mut open = self.open(&text(&work.name), stack, age);
            let seat = Seat { pid: process.pid, agent: Some(unfinished.agent as i32) };
            // It may well wait for the event of an older kernel that is still running, and not have started.
            if service.is_none() || held_up.contains(&work.gpu) {
                held_up.insert(work.gpu);
            } else {
                for served in service.iter().flat_map(|service| &*service.calls) {
                    let function = self.trace.function_name(ApiName::RCCL, served.function);
                    let repeat = context.graph.map_or(0, |run| run.replay);
                    let Some(entry) = self.survey.entry(function, seat, &served.exchange, repeat)
                    else {
                        continue;
                    };
                    open.serves.get_or_insert(Rc::clone(&entry.function));
                    if entry.exchange.pattern.is_collective() {
                        self.standing
                            .seats
                            .membership(seat, &entry.exchange, self.now)
                            .reach(entry.meeting());
                    }
                    self.standing.waits.push(Wait { entry, age, is_guessed: false });
                }
            }
            self.standing.kernel.get_or_insert(open);
        }
    }
}
