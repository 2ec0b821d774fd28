//! Pairs the begin and end events of API calls.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::record::Record;
use super::role::Role;
use super::schema::EventClass;
use super::{Class, Event};

/// Calls left by `longjmp` or an exception never end. Past this depth the oldest is given up.
const MAX_DEPTH: usize = 256;

pub struct Call<'a> {
    /// `Hip`, `Hsa` or `Kfd`.
    pub api: Class,
    /// The same for all calls of one function of one API, within a trace.
    pub function: u16,
    pub pid: u32,
    pub tid: u32,
    pub start: u64,
    /// `None` if the call never returned.
    pub end: Option<u64>,
    /// How many calls of the same API are around it.
    pub depth: usize,
    /// The ROCTx range in which it began, if the walk asked for it.
    pub range: Option<&'a [u8]>,
    /// Empty unless the walk asked for arguments.
    pub arguments: Option<Record<'a>>,
    pub results: Option<Record<'a>>,
    class: &'a EventClass,
}

impl<'a> Call<'a> {
    pub fn name(&self) -> &'a str {
        let suffix = if let Role::CallBegin { suffix_length, .. } = self.class.role {
            suffix_length
        } else {
            0
        };
        &self.class.name[..self.class.name.len() - suffix]
    }
}

struct Open<'t> {
    class: &'t EventClass,
    id: u16,
    start: u64,
    depth: u16,
    range: Option<Rc<[u8]>>,
    arguments: Option<Box<[u8]>>,
}

/// The open calls of one file.
pub struct CallStacks<'t> {
    api: Class,
    keep_arguments: bool,
    thread: (u32, u32),
    stack: Vec<Open<'t>>,
    /// Threads that have handed the file on with calls still open.
    parked: FxHashMap<(u32, u32), Vec<Open<'t>>>,
}

impl<'t> CallStacks<'t> {
    pub fn new(api: Class, keep_arguments: bool) -> Self {
        Self {
            api,
            keep_arguments,
            thread: (0, 0),
            stack: Vec::new(),
            parked: FxHashMap::default(),
        }
    }

    #[inline]
    pub fn begin<E>(
        &mut self,
        event: &Event<'t, '_>,
        range: Option<Rc<[u8]>>,
        visit: impl FnOnce(&Call) -> Result<(), E>,
    ) -> Result<(), E> {
        self.follow_thread(event);
        if self.stack.len() == MAX_DEPTH {
            let oldest = self.stack.remove(0);
            visit(&self.call(&oldest, None))?;
        }
        let arguments = self.keep_arguments.then(|| event.fields.data.into());
        let depth = self.stack.len() as u16;
        self.stack.push(Open {
            class: event.class,
            id: event.id,
            start: event.time,
            depth,
            range,
            arguments,
        });
        Ok(())
    }

    /// An end whose begin was lost is dropped: the loss is counted where it happened.
    #[inline]
    pub fn end<E>(
        &mut self,
        event: &Event,
        mut visit: impl FnMut(&Call) -> Result<(), E>,
    ) -> Result<(), E> {
        self.follow_thread(event);
        let Some(depth) = self.stack.iter().rposition(|open| open.id == event.id.wrapping_sub(1))
        else {
            return Ok(());
        };
        while self.stack.len() > depth
            && let Some(open) = self.stack.pop()
        {
            visit(&self.call(&open, (self.stack.len() == depth).then_some(event)))?;
        }
        Ok(())
    }

    /// Visits the calls that never returned.
    pub fn finish<E>(&mut self, mut visit: impl FnMut(&Call) -> Result<(), E>) -> Result<(), E> {
        let mut stacks: Vec<_> =
            self.parked.drain().chain([(self.thread, std::mem::take(&mut self.stack))]).collect();
        stacks.sort_by_key(|(thread, _)| *thread);
        for (thread, stack) in stacks {
            self.thread = thread;
            stack.iter().rev().try_for_each(|open| visit(&self.call(open, None)))?;
        }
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
        if !previous.is_empty() {
            self.parked.insert(self.thread, previous);
        }
        self.thread = thread;
    }

    #[inline]
    fn call<'a>(&self, open: &'a Open, end: Option<&Event<'a, 'a>>) -> Call<'a> {
        Call {
            api: self.api,
            function: open.id / 2,
            pid: self.thread.0,
            tid: self.thread.1,
            start: open.start,
            end: end.map(|event| event.time),
            depth: open.depth.into(),
            range: open.range.as_deref(),
            arguments: open
                .arguments
                .as_deref()
                .map(|data| Record { layout: &open.class.layout, data }),
            results: end.map(|event| event.fields),
            class: open.class,
        }
    }
}
