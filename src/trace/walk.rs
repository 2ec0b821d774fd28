//! One pass over a trace that turns its events into calls, operations, ranges and samples.

use rustc_hash::FxHashMap;

use super::calls::{Call, CallStacks, Surroundings};
use super::contexts::Contexts;
use super::launches::{Launch, Launches};
use super::merge::merge;
use super::operations::{Activity, OpenOperations, Operation};
use super::ranges::{Enclosing, OpenRanges, Range};
use super::role::Role;
use super::samples::{LastSamples, Sample};
use super::{ApiName, Class, Damage, Domain, Event, Extras, StreamFile, Trace, Walk};

/// What a walk finds. Whatever has a duration is visited when it ends, and last if it never does.
#[derive(Clone, Copy)]
pub enum Item<'t, 'a> {
    Call(&'a Call<'t, 'a>),
    Operation(&'a Operation<'t>),
    Range(&'a Range),
    Mark(&'a Event<'t, 'a>),
    Sample(&'a Sample),
    /// An event of memory, the process or the driver, or of a kind that this version does not know.
    Other(Class, &'a Event<'t, 'a>),
}

impl Item<'_, '_> {
    /// The start, and the end unless there was none. A point in time has both.
    #[inline]
    pub fn times(&self) -> (u64, Option<u64>) {
        match self {
            Self::Call(call) => (call.start, call.end),
            Self::Operation(operation) => (operation.start, Some(operation.end)),
            Self::Range(range) => (range.start, range.end),
            Self::Mark(event) | Self::Other(_, event) => (event.time, Some(event.time)),
            Self::Sample(sample) => (sample.time, Some(sample.time)),
        }
    }

    #[inline]
    pub fn domain(&self) -> Domain {
        match self {
            Self::Call(call) => Domain::Api(call.api.name),
            Self::Operation(operation) if operation.is_kernel() => Domain::Kernel,
            Self::Operation(_) => Domain::Copy,
            Self::Range(_) | Self::Mark(_) => Domain::Roctx,
            Self::Sample(_) => Domain::Counter,
            Self::Other(Class::Memory, _) => Domain::Memory,
            Self::Other(Class::Driver, _) => Domain::Driver,
            Self::Other(..) => Domain::Process,
        }
    }

    pub fn pid(&self) -> u32 {
        match self {
            Self::Call(call) => call.pid,
            Self::Operation(operation) => operation.pid,
            Self::Range(range) => range.pid,
            Self::Mark(event) | Self::Other(_, event) => event.packet.pid,
            Self::Sample(sample) => sample.pid,
        }
    }
}

struct FileState<'t> {
    class: Class,
    events: u64,
    /// Its events say which calls a kernel carries out.
    has_batches: bool,
    /// `None` unless the file holds calls that are to be visited.
    calls: Option<CallStacks<'t>>,
    operations: OpenOperations<'t>,
    samples: LastSamples,
}

struct Walker<'t> {
    trace: &'t Trace,
    files: Vec<FileState<'t>>,
    /// `None` if no operation will ask.
    launches: Option<Launches>,
    /// `None` unless they were asked for.
    contexts: Option<Contexts>,
    /// Whether their events are visited too.
    shows_contexts: bool,
    attribute_stacks: bool,
    ranges: FxHashMap<u32, OpenRanges>,
    attribute_ranges: bool,
    /// The thread that asked last and its range, until a range begins or ends.
    last_range: Option<((u32, u32), Option<Enclosing>)>,
    /// Each thread's last correlation id.
    last_ids: FxHashMap<(u32, u32), u64>,
    activity: Activity,
}

pub fn walk<'t, E>(
    trace: &'t Trace,
    walk: &Walk,
    mut visit: impl FnMut(Item<'t, '_>) -> Result<(), E>,
) -> Result<(), E> {
    let in_step = walk.extras.contains(Extras::IN_STEP);
    let mut classes = walk.classes.clone();
    if walk.extras.contains(Extras::LAUNCHES) {
        let launching = trace.apis().iter().filter(|api| api.launches);
        classes.extend(launching.map(|api| Class::Calls(api.name)));
    }
    let has_work =
        walk.classes.iter().any(|&class| class == Class::Operations || class.holds_calls());
    let wants_contexts = walk.extras.contains(Extras::CONTEXTS) && has_work;
    classes.extend(wants_contexts.then_some(Class::Context));
    let wants_batches = wants_contexts && walk.classes.contains(&Class::Operations);
    classes.extend(wants_batches.then_some(Class::Calls(ApiName::RCCL)));
    let files = trace.files_of(&classes);
    let has = |class| files.iter().any(|file| file.class == class);
    let state = |file: &&StreamFile| FileState {
        class: file.class,
        events: 0,
        has_batches: wants_batches && file.class == Class::Calls(ApiName::RCCL),
        calls: match file.class {
            Class::Calls(name) if walk.classes.contains(&file.class) => {
                trace.api(name).map(|api| CallStacks::new(api, walk))
            }
            _ => None,
        },
        operations: OpenOperations::default(),
        samples: LastSamples::default(),
    };
    let mut walker = Walker {
        trace,
        files: files.iter().map(state).collect(),
        launches: has(Class::Operations).then(Launches::default),
        contexts: (wants_contexts && (has(Class::Context) || has(Class::Calls(ApiName::RCCL))))
            .then(|| Contexts::new(trace)),
        shows_contexts: walk.classes.contains(&Class::Context),
        attribute_stacks: in_step && trace.has_stacks(),
        ranges: FxHashMap::default(),
        attribute_ranges: in_step && has_work && has(Class::Roctx),
        last_range: None,
        last_ids: FxHashMap::default(),
        activity: Activity::default(),
    };
    let hurried = |file: &StreamFile| file.class.holds_calls() && !in_step;
    trace.progress.during(files.iter().map(|file| file.size).sum(), || {
        merge(trace, &files, hurried, |file, event| walker.event(file, &event, &mut visit))
    })?;

    for (state, file) in walker.files.iter_mut().zip(&files) {
        if let Some(calls) = &mut state.calls {
            calls.finish(|call| visit(Item::Call(call)))?;
        }
        if state.operations.unmatched() > 0 && file.discarded == 0 {
            trace.report(Damage::new(
                &file.path,
                file.size,
                "the file ends before the end of an operation",
            ));
        }
    }
    compare_counts(trace, &classes, &files, &walker.files);
    walker
        .ranges
        .into_values()
        .flat_map(OpenRanges::never_closed)
        .try_for_each(|range| visit(Item::Range(&range)))
}

/// Only the tracer's own count shows a file that is gone, or cut between two packets.
fn compare_counts(trace: &Trace, classes: &[Class], files: &[&StreamFile], states: &[FileState]) {
    let calls = trace.apis().iter().map(|api| (Class::Calls(api.name), api.count_name()));
    let others = [
        (Class::Roctx, "roctx"),
        (Class::Operations, "gpu"),
        (Class::Context, "context"),
        (Class::Memory, "memory"),
        (Class::Stacks, "stacks"),
        (Class::Communication, "communication"),
    ];
    let others = others.map(|(class, name)| (class, format!("{name}_events")));
    for (class, count) in calls.chain(others).filter(|(class, _)| classes.contains(class)) {
        let mut read = FxHashMap::<u32, u64>::default();
        for (file, state) in files.iter().zip(states).filter(|(file, _)| file.class == class) {
            *read.entry(file.pid).or_default() += state.events;
        }
        for process in trace.processes() {
            let (found, written) =
                (read.get(&process.pid).copied().unwrap_or(0), process.count(&count));
            if found.saturating_add(process.lost) < written {
                let reason = format!(
                    "process {} wrote {written} {count}, and {found} are here",
                    process.pid
                );
                trace.report(Damage::whole(trace.folder(), reason));
            }
        }
    }
}

impl<'t> Walker<'t> {
    #[inline]
    fn event<E>(
        &mut self,
        file: usize,
        event: &Event<'t, '_>,
        visit: &mut impl FnMut(Item<'t, '_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let state = &mut self.files[file];
        state.events += 1;
        if state.has_batches {
            self.contexts.iter_mut().for_each(|contexts| contexts.batches.add(event));
        }
        let class = state.class;
        let (pid, tid) = (event.packet.pid, event.packet.tid);
        let mut range_of = |tid| {
            if !self.attribute_ranges {
                return None;
            }
            self.last_range.take_if(|(thread, _)| *thread != (pid, tid));
            let find = || ((pid, tid), self.ranges.get(&pid).and_then(|all| all.current(tid)));
            self.last_range.get_or_insert_with(find).1.clone()
        };
        if let Role::CallBegin { correlation_id, .. } | Role::Launch { correlation_id } =
            &event.class.role
            && correlation_id.exists()
            && let Some(launches) = &mut self.launches
            && let correlation_id @ 1.. = event.fields.read(*correlation_id)
        {
            launches
                .add((pid, tid), Launch { correlation_id, time: event.time, range: range_of(tid) });
        }
        match &event.class.role {
            Role::CallBegin { correlation_id, .. } => {
                state.calls.as_mut().map_or(Ok(()), |calls| {
                    let surroundings = || {
                        let contexts = self.contexts.as_mut().filter(|_| self.attribute_stacks);
                        let id = event.fields.read(*correlation_id);
                        let stack = contexts.map(|all| match class {
                            Class::Calls(api) if api.communicates() => {
                                all.stack_of_communication((pid, tid))
                            }
                            _ => all.stack_of_call((pid, tid), id),
                        });
                        let repeats_id =
                            id != 0 && self.last_ids.insert((pid, tid), id) == Some(id);
                        Surroundings {
                            range: range_of(tid),
                            stack: stack.unwrap_or_default(),
                            repeats_id,
                        }
                    };
                    calls.begin(event, surroundings, |call| visit(Item::Call(call)))
                })
            }
            Role::CallEnd => state
                .calls
                .as_mut()
                .map_or(Ok(()), |calls| calls.end(event, |call| visit(Item::Call(call)))),
            Role::CallAbandoned => {
                state.calls.iter_mut().for_each(|calls| calls.abandon(event));
                Ok(())
            }
            Role::LaneLabel | Role::Launch { .. } => Ok(()),
            Role::OperationBegin(slots) => {
                state.operations.begin(self.trace, slots, event, &mut self.activity);
                Ok(())
            }
            Role::OperationEnd { correlation_id, op } => {
                let key = (event.fields.read(*correlation_id), event.fields.read(*op));
                state.operations.end(key, event.time, &mut self.activity, |operation| {
                    if let Some(launch) =
                        self.launches.as_ref().and_then(|all| all.get((pid, operation.tid), key.0))
                    {
                        operation.launched = Some(launch.time);
                        operation.range.clone_from(&launch.range);
                    }
                    if let Some(contexts) = &mut self.contexts {
                        operation.context = contexts.of_operation(self.trace, operation);
                    }
                    visit(Item::Operation(operation))
                })
            }
            _ => self.rarer_event(file, event, visit),
        }
    }

    #[inline(never)]
    fn rarer_event<E>(
        &mut self,
        file: usize,
        event: &Event<'t, '_>,
        visit: &mut impl FnMut(Item<'t, '_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let pid = event.packet.pid;
        let range = match event.class.role {
            Role::RangeBegin => {
                self.last_range = None;
                self.ranges.entry(pid).or_default().begin(event, self.attribute_ranges)
            }
            Role::RangeEnd => {
                self.last_range = None;
                self.ranges.entry(pid).or_default().end(event)
            }
            Role::Counters => {
                self.files[file].operations.add_counters(event);
                None
            }
            Role::Context => {
                self.ranges.get(&pid).into_iter().for_each(|ranges| ranges.note_context(event));
                self.contexts.iter_mut().for_each(|contexts| contexts.add(event));
                let item = self.shows_contexts.then_some(Item::Other(Class::Context, event));
                return item.map_or(Ok(()), visit);
            }
            Role::Mark => return visit(Item::Mark(event)),
            Role::Sample => {
                return visit(Item::Sample(&self.files[file].samples.next(self.trace, event)));
            }
            _ => return visit(Item::Other(self.files[file].class, event)),
        };
        range.map_or(Ok(()), |range| visit(Item::Range(&range)))
    }
}
