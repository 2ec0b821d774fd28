//! The ROCTx ranges around a call or a launch.

use std::ops::Deref;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::trace::operators::Operator;

/// So many pushed and so many started ranges around the innermost one are known.
pub const MAX_OUTER: usize = 256;
const MAX_SHARED: usize = 1 << 14;

/// It stands for the whole message of the innermost range.
#[derive(Clone)]
pub struct Enclosing {
    /// That of the innermost range.
    pub id: u64,
    pub(super) message: Rc<[u8]>,
    pub(super) innermost: Rc<Level>,
    /// The ranges of `roctxRangeStart`, which lie around all threads.
    pub(super) started: Option<Rc<Level>>,
}

impl Enclosing {
    /// The message without the fields that PyTorch adds to an operator's name.
    pub fn name(&self) -> &[u8] {
        &self.innermost.name
    }

    /// The names of all of them. One can come several times.
    pub fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.levels().flat_map(|level| {
            std::iter::successors(Some(level), |it| it.outer.as_deref()).map(|it| &*it.name)
        })
    }

    /// The limit, if [`Self::names`] lacks some because of it.
    pub fn cut_at(&self) -> Option<usize> {
        self.levels().any(|level| level.depth > MAX_OUTER).then_some(MAX_OUTER)
    }

    pub fn operator(&self) -> Option<&Operator> {
        self.innermost.operator.as_ref()
    }

    fn levels(&self) -> impl Iterator<Item = &Level> {
        [&*self.innermost].into_iter().chain(self.started.as_deref())
    }
}

impl Deref for Enclosing {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.message
    }
}

pub struct Level {
    name: Rc<[u8]>,
    outer: Option<Rc<Level>>,
    /// How many lie around it, up to one more than are kept.
    depth: usize,
    pub operator: Option<Operator>,
}

/// The outer level is known by its address, which the level in the table keeps from being reused.
type Key = (Rc<[u8]>, Option<*const Level>, Option<Operator>, usize);

/// Shares equal levels, since each launch is remembered with its own for long.
#[derive(Default)]
pub struct Levels(FxHashMap<Key, Rc<Level>>);

impl Levels {
    pub fn inside(
        &mut self,
        parent: Option<&Rc<Level>>,
        name: Rc<[u8]>,
        operator: Option<Operator>,
    ) -> Rc<Level> {
        let (outer, depth) = match parent {
            Some(parent) if parent.depth >= MAX_OUTER => (parent.outer.clone(), MAX_OUTER + 1),
            _ => (parent.cloned(), parent.map_or(0, |parent| parent.depth + 1)),
        };
        self.share(Level { name, outer, depth, operator })
    }

    pub fn with_operator(&mut self, level: &Level, operator: Option<Operator>) -> Rc<Level> {
        let (name, outer) = (Rc::clone(&level.name), level.outer.clone());
        self.share(Level { name, outer, depth: level.depth, operator })
    }

    fn share(&mut self, level: Level) -> Rc<Level> {
        if self.0.len() == MAX_SHARED {
            self.0.clear();
        }
        let outer = level.outer.as_ref().map(Rc::as_ptr);
        let key = (Rc::clone(&level.name), outer, level.operator.clone(), level.depth);
        Rc::clone(self.0.entry(key).or_insert_with(|| level.into()))
    }
}
