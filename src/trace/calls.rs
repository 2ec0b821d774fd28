//! Pairs the begin and end events of API calls.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::ranges::Enclosing;
use super::schema::EventClass;
use super::scope::FunctionChoice;
use super::{Api, Event, Extras, Record, StackId, Walk};

/// In layout 1, calls left by `longjmp` or an exception never end. Past this depth the oldest is given up.
const MAX_DEPTH: usize = 256;

/// `'t` is the life of the trace, and `'a` that of the bytes.
pub struct Call<'t, 'a> {
    pub api: &'t Api,
    /// The same for all calls of one function of one API, within a trace.
    pub function: u16,
    pub pid: u32,
    pub tid: u32,
    pub start: u64,
    /// `None` if the call never returned.
    pub end: Option<u64>,
    /// The program left it by a jump, an exception or the end of its thread, and `end` is that time.
    pub is_abandoned: bool,
    /// How many calls of the same API are around it.
    pub depth: usize,
    /// The ROCTx range in which it began, if the walk asked for it.
    pub range: Option<&'a Enclosing>,
    /// Empty unless the walk asked for it.
    pub stack: StackId,
    /// It has the correlation id of a call around it, as an HSA call has inside a HIP call. False
    /// unless the walk is in step.
    pub repeats_id: bool,
    pub(super) class: &'t EventClass,
    pub(super) arguments: Option<&'a [u8]>,
    pub(super) end_event: Option<&'a Event<'t, 'a>>,
}

impl<'t> Call<'t, '_> {
    /// The fields of the begin event, if the walk asked for them.
    pub fn arguments(&self) -> Option<Record<'_>> {
        self.arguments.map(|data| Record { layout: &self.class.layout, data })
    }

    /// The return value, and what the function wrote through its pointers.
    pub fn results(&self) -> Option<Record<'_>> {
        self.end_event.filter(|_| !self.is_abandoned).map(|event| event.fields)
    }

    pub fn name(&self) -> &'t str {
        self.class.function()
    }
}

struct Open<'t> {
    class: &'t EventClass,
    id: u16,
    is_abandoned: bool,
    start: u64,
}

/// What the rest of the trace says of a call when it begins.
pub struct Surroundings {
    pub range: Option<Enclosing>,
    pub stack: StackId,
    pub repeats_id: bool,
}

/// What only some walks keep of an open call. Apart from `Open`, so that the others stay fast.
struct Details {
    surroundings: Surroundings,
    /// Where in the stack's `arguments`.
    arguments: Range<usize>,
}

#[derive(Default)]
struct Stack<'t> {
    open: Vec<Open<'t>>,
    /// As long as `open`, or always empty.
    details: Vec<Details>,
    arguments: Vec<u8>,
}

/// The open calls of one file.
pub struct CallStacks<'t> {
    api: &'t Api,
    keep_arguments: bool,
    keep_details: bool,
    functions: Option<FunctionChoice>,
    /// Its answers, by the id of the begin event.
    chosen: Vec<Option<bool>>,
    thread: (u32, u32),
    stack: Stack<'t>,
    /// Threads that have handed the file on with calls still open.
    parked: FxHashMap<(u32, u32), Stack<'t>>,
}

impl<'t> CallStacks<'t> {
    pub fn new(api: &'t Api, &Walk { extras, functions, .. }: &Walk) -> Self {
        Self {
            api,
            keep_arguments: extras.contains(Extras::ARGUMENTS),
            keep_details: extras.intersects(Extras::ARGUMENTS | Extras::IN_STEP),
            functions,
            chosen: Vec::new(),
            thread: (0, 0),
            stack: Stack::default(),
            parked: FxHashMap::default(),
        }
    }

    #[inline(always)]
    pub fn begin<E>(
        &mut self,
        event: &Event<'t, '_>,
        surroundings: impl FnOnce() -> Surroundings,
        mut visit: impl FnMut(&Call<'t, '_>) -> Result<(), E>,
    ) -> Result<(), E> {
        if self.functions.is_some_and(|choice| !self.is_chosen(choice, event)) {
            return Ok(());
        }
        self.follow_thread(event);
        if self.stack.open.len() == MAX_DEPTH {
            self.give_up(0..1, &mut visit)?;
        }
        self.stack.open.push(Open {
            class: event.class,
            id: event.id,
            is_abandoned: false,
            start: event.time,
        });
        if self.keep_details {
            let Stack { details, arguments: kept, .. } = &mut self.stack;
            let start = details.last().map_or(0, |outer| outer.arguments.end);
            if self.keep_arguments {
                kept.truncate(start);
                kept.extend_from_slice(event.fields.data);
            }
            details.push(Details { surroundings: surroundings(), arguments: start..kept.len() });
        }
        Ok(())
    }

    #[inline]
    fn is_chosen(&mut self, choice: FunctionChoice, begin: &Event) -> bool {
        let id = usize::from(begin.id);
        if id >= self.chosen.len() {
            self.chosen.resize(id + 1, None);
        }
        *self.chosen[id].get_or_insert_with(|| choice(begin.class.function(), begin.fields))
    }

    #[cold]
    pub fn abandon(&mut self, event: &Event) {
        self.follow_thread(event);
        self.stack.open.last_mut().into_iter().for_each(|open| open.is_abandoned = true);
    }

    /// An end whose begin was lost is dropped: the loss is counted where it happened.
    #[inline(always)]
    pub fn end<E>(
        &mut self,
        event: &Event<'t, '_>,
        mut visit: impl FnMut(&Call<'t, '_>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.follow_thread(event);
        let Some(depth) =
            self.stack.open.iter().rposition(|open| open.id == event.id.wrapping_sub(1))
        else {
            return Ok(());
        };
        if depth + 1 < self.stack.open.len() {
            self.give_up(depth + 1..self.stack.open.len(), &mut visit)?;
        }
        visit(&self.call(depth, Some(event)))?;
        self.stack.open.pop();
        self.stack.details.pop();
        Ok(())
    }

    /// Visits the calls that never returned.
    pub fn finish<E>(
        &mut self,
        mut visit: impl FnMut(&Call<'t, '_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut threads: Vec<_> = self.parked.keys().copied().chain([self.thread]).collect();
        threads.sort_unstable();
        threads.into_iter().try_for_each(|thread| {
            if thread != self.thread {
                self.switch_to(thread);
            }
            self.give_up(0..self.stack.open.len(), &mut visit)
        })
    }

    #[cold]
    fn give_up<E>(
        &mut self,
        depths: Range<usize>,
        visit: &mut impl FnMut(&Call<'t, '_>) -> Result<(), E>,
    ) -> Result<(), E> {
        depths.clone().rev().try_for_each(|depth| visit(&self.call(depth, None)))?;
        if self.keep_details {
            let Stack { details, arguments, .. } = &mut self.stack;
            let gone = details[depths.clone()].iter().map(|it| it.arguments.len()).sum::<usize>();
            let start = details.get(depths.start).map_or(0, |first| first.arguments.start);
            arguments.drain(start..start + gone);
            details.drain(depths.clone());
            for Details { arguments, .. } in &mut details[depths.start..] {
                *arguments = arguments.start - gone..arguments.end - gone;
            }
        }
        self.stack.open.drain(depths);
        Ok(())
    }

    #[inline]
    fn follow_thread(&mut self, event: &Event) {
        let thread = (event.packet.pid, event.packet.tid);
        if thread != self.thread {
            self.switch_to(thread);
        }
    }

    #[cold]
    fn switch_to(&mut self, thread: (u32, u32)) {
        let previous =
            std::mem::replace(&mut self.stack, self.parked.remove(&thread).unwrap_or_default());
        if !previous.open.is_empty() {
            self.parked.insert(self.thread, previous);
        }
        self.thread = thread;
    }

    #[inline(always)]
    fn call<'a>(&'a self, depth: usize, end: Option<&'a Event<'t, 'a>>) -> Call<'t, 'a> {
        let (open, details) = (&self.stack.open[depth], self.stack.details.get(depth));
        let kept = details.filter(|_| self.keep_arguments);
        let arguments = kept.map(|details| &self.stack.arguments[details.arguments.clone()]);
        let surroundings = details.map(|details| &details.surroundings);
        Call {
            api: self.api,
            function: open.id / 2,
            pid: self.thread.0,
            tid: self.thread.1,
            start: open.start,
            end: end.map(|event| event.time),
            is_abandoned: open.is_abandoned,
            depth,
            range: surroundings.and_then(|it| it.range.as_ref()),
            stack: surroundings.map(|it| it.stack).unwrap_or_default(),
            repeats_id: surroundings.is_some_and(|it| it.repeats_id),
            arguments,
            end_event: end,
            class: open.class,
        }
    }
}
