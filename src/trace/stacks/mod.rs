//! The stacks that calls, GPU work and allocations name by their ids.

mod frame;
mod halves;
mod libraries;
mod modules;
#[cfg(test)]
mod tests;
mod user_code;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use rocprof_rs::text::printable;
use rustc_hash::FxHashMap;

pub use self::frame::Frame;
use self::halves::Halves;
use self::libraries::Author;
pub use self::libraries::is_librarys_kernel;
pub use self::modules::{Build, Module, Modules, Source};
pub use self::user_code::UserCode;
use super::{Class, Record, Trace};

/// How many frames the stacks that were asked for may have together before they are forgotten.
const MAX_REMEMBERED: usize = 1 << 22;

/// The two halves of a stack, each 0 if it was not recorded. They are unique within a trace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct StackId {
    python: u64,
    native: u64,
}

impl StackId {
    /// Of an event that has the two fields.
    pub fn of(fields: Record) -> Self {
        Self { python: fields.unsigned("python_stack"), native: fields.unsigned("native_stack") }
    }

    pub fn exists(self) -> bool {
        self != Self::default()
    }
}

#[derive(Default)]
pub struct Stack {
    /// From the innermost on. A function that was inlined has a frame of its own.
    pub frames: Vec<Rc<Frame>>,
    /// Its outer frames are missing.
    pub is_truncated: bool,
}

impl Stack {
    /// It was called from Python, but has only the native frames of the interpreter.
    pub fn lacks_python(&self) -> bool {
        self.frames.iter().any(|frame| frame.author == Author::Interpreter)
            && !self.frames.iter().any(|frame| frame.is_python)
    }

    /// Puts the Python frames in place of the interpreter's. Native frames between two of those are
    /// left out, since nothing says between which Python frames they belong.
    fn join(native: Self, python: Self) -> Self {
        if python.frames.is_empty() {
            return native;
        }
        let is_interpreter = |frame: &Rc<Frame>| frame.author == Author::Interpreter;
        let first = native.frames.iter().position(is_interpreter);
        let last = native.frames.iter().rposition(is_interpreter);
        let inner = &native.frames[..first.unwrap_or(native.frames.len())];
        let outer = match last {
            Some(last) if !native.is_truncated && !python.is_truncated => {
                &native.frames[last + 1..]
            }
            _ => &[],
        };
        Self {
            frames: [inner, &python.frames, outer].concat(),
            is_truncated: python.is_truncated || native.is_truncated && first.is_none(),
        }
    }
}

pub struct Stacks {
    halves: Halves,
    /// With the number of their frames.
    joined: RefCell<(FxHashMap<StackId, Rc<Stack>>, usize)>,
}

/// The end of a message that says that these traces have no stacks.
pub fn how_to_get(traces: &[Trace]) -> String {
    let reasons = BTreeSet::from_iter(traces.iter().flat_map(Trace::why_stacks_are_absent));
    if reasons.is_empty() {
        return "record them with --stacks=python, --stacks=native or --stacks=all".to_owned();
    }
    Vec::from_iter(reasons).join("; ")
}

impl Trace {
    pub fn has_stacks(&self) -> bool {
        self.files().iter().any(|file| file.class == Class::Stacks)
    }

    /// What its processes have said about a kind of stack that was asked for and could not be had.
    pub fn why_stacks_are_absent(&self) -> BTreeSet<String> {
        let notices = self.processes().iter().flat_map(|process| &process.notices);
        let reasons = notices.filter(|notice| notice.source == b"stacks" && !notice.missing);
        reasons.map(|notice| printable(&notice.text)).collect()
    }

    /// It has no frames if it was not recorded.
    pub fn stack(&self, id: StackId) -> Rc<Stack> {
        let read = || {
            let halves = Halves::read(self);
            self.lasting.notes_on_stacks.get_or_init(|| halves.notes.clone());
            Stacks { halves, joined: RefCell::default() }
        };
        let Stacks { halves, joined } = self.stacks.get_or_init(read);
        let (known, size) = &mut *joined.borrow_mut();
        if *size > MAX_REMEMBERED {
            (*known, *size) = Default::default();
        }
        Rc::clone(known.entry(id).or_insert_with(|| {
            let stack = Stack::join(halves.get(id.native), halves.get(id.python));
            *size += stack.frames.len() + 1;
            stack.into()
        }))
    }

    /// Why frames lack their lines. Empty as long as nobody has asked for a stack.
    pub fn notes_on_stacks(&self) -> Vec<String> {
        self.lasting.notes_on_stacks.get().cloned().unwrap_or_default()
    }
}
