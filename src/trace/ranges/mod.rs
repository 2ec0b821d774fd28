//! Pairs ROCTx ranges, and knows which ones a thread is in.

mod enclosing;

use std::cell::OnceCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use rustc_hash::FxHashMap;

pub use self::enclosing::Enclosing;
use self::enclosing::{Level, Levels, MAX_OUTER};
use super::operators::{Activation, Label, Sequence};
use super::{Event, StackId};

/// A program can open ranges and never close them. Past this many, the oldest is given up.
const MAX_OPEN: usize = 16384;

#[derive(Clone)]
pub struct Range {
    pub message: Rc<[u8]>,
    pub pid: u32,
    /// The thread that opened it.
    pub tid: u32,
    /// Made by push and pop, and not by start and stop.
    pub nested: bool,
    /// How many ranges of the same kind were open before it.
    pub depth: usize,
    pub start: u64,
    /// `None` if it was never closed.
    pub end: Option<u64>,
    pub id: u64,
}

impl Range {
    /// The message without the fields that PyTorch adds to an operator's name.
    pub fn name(&self) -> &[u8] {
        Label::name_of(&self.message)
    }
}

struct Pushed {
    range: Range,
    /// `None` if nobody will ask what a thread is in.
    inside: Option<(Rc<Level>, Activation)>,
}

/// The open ranges of one process.
#[derive(Default)]
pub struct OpenRanges {
    pushed: FxHashMap<u32, VecDeque<Pushed>>,
    started: BTreeMap<u64, Range>,
    /// Those of `started`, if anybody has asked since it changed.
    started_levels: OnceCell<Option<Rc<Level>>>,
    levels: Levels,
    sequence: Sequence,
}

impl OpenRanges {
    /// Returns a range that had to be given up. [`Self::current`] needs `will_be_asked`.
    pub fn begin(&mut self, event: &Event, will_be_asked: bool) -> Option<Range> {
        let mut range = Range {
            message: event.fields.text("message").into(),
            pid: event.packet.pid,
            tid: event.packet.tid,
            nested: event.fields.get("nested").and_then(|flag| flag.integer()) != Some(0),
            depth: self.started.len(),
            start: event.time,
            end: None,
            id: event.fields.unsigned("range_id"),
        };
        if range.nested {
            let inside = will_be_asked.then(|| self.enter(&range));
            let stack = self.pushed.entry(range.tid).or_default();
            range.depth = stack.len();
            stack.push_back(Pushed { range, inside });
            return if stack.len() > MAX_OPEN { Some(stack.pop_front()?.range) } else { None };
        }
        self.started_levels.take();
        if let Some(replaced) = self.started.insert(range.id, range) {
            Some(replaced)
        } else if self.started.len() > MAX_OPEN {
            self.started.pop_first().map(|(_, range)| range)
        } else {
            None
        }
    }

    fn enter(&mut self, range: &Range) -> (Rc<Level>, Activation) {
        let label = Label::parse(&range.message);
        let name = label.as_ref().map_or_else(|| Rc::clone(&range.message), |it| it.name.into());
        let top = self.pushed.get_mut(&range.tid).and_then(VecDeque::back_mut);
        let (outer, activation) = match top.and_then(|top| top.inside.as_mut()) {
            Some((outer, parent)) => {
                let activation = self.sequence.enter(range.tid, &name, label, parent);
                if outer.operator != parent.operator {
                    *outer = self.levels.with_operator(outer, parent.operator.clone());
                }
                (Some(&*outer), activation)
            }
            None => {
                (None, self.sequence.enter(range.tid, &name, label, &mut Activation::default()))
            }
        };
        (self.levels.inside(outer, name, activation.operator.clone()), activation)
    }

    pub fn end(&mut self, event: &Event) -> Option<Range> {
        let (id, tid) = (event.fields.unsigned("range_id"), event.packet.tid);
        let popped =
            self.pushed.get_mut(&tid).and_then(|stack| stack.pop_back_if(|top| top.range.id == id));
        let range = popped.map(|top| top.range).or_else(|| self.stop(id)).or_else(|| {
            let stack = self.pushed.get_mut(&tid)?;
            Some(stack.remove(stack.iter().rposition(|open| open.range.id == id)?)?.range)
        })?;
        Some(Range { end: Some(event.time), ..range })
    }

    fn stop(&mut self, id: u64) -> Option<Range> {
        self.started_levels.take();
        self.started.remove(&id)
    }

    /// Takes each event of the context streams, for the stacks of forward operators.
    pub fn note_context(&self, event: &Event) {
        let stack = (event.class.name == "launch_context").then(|| StackId::of(event.fields));
        if let Some(stack) = stack.filter(|stack| stack.exists()) {
            let open = self.pushed.get(&event.packet.tid).into_iter().flatten().rev();
            let activations = open.take(MAX_OUTER).filter_map(|open| open.inside.as_ref());
            activations.for_each(|(_, activation)| activation.note_launch(stack));
        }
    }

    /// The innermost is the thread's last pushed range, or else the latest that the process has started.
    pub fn current(&self, tid: u32) -> Option<Enclosing> {
        let started = self.started_levels.get_or_init(|| {
            // The first ones are enough to fill a level, and to show that there are more.
            let mut ranges = self.started.values();
            let (latest, mut levels) = (ranges.next_back(), Levels::default());
            ranges.take(MAX_OUTER + 1).chain(latest).fold(None, |outer, range| {
                Some(levels.inside(outer.as_ref(), range.name().into(), None))
            })
        });
        let (range, innermost, started) = match self.pushed.get(&tid).and_then(VecDeque::back) {
            Some(Pushed { range, inside: Some((level, _)) }) => (range, level, started.clone()),
            _ => (self.started.values().next_back()?, started.as_ref()?, None),
        };
        let message = Rc::clone(&range.message);
        Some(Enclosing { id: range.id, message, innermost: Rc::clone(innermost), started })
    }

    pub fn never_closed(self) -> impl Iterator<Item = Range> {
        let pushed = self.pushed.into_values().flatten().map(|open| open.range);
        pushed.chain(self.started.into_values())
    }
}
