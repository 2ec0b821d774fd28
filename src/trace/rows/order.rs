//! Puts items in the order of their starts, in bounded memory.
//!
//! A walk finds an item when it ends. Most are short, and sorting a few blocks of them is enough.
//! A first pass collects the few that last longer than that.

use std::cmp::Reverse;
use std::collections::VecDeque;

use crate::trace::{Extras, Item, Trace, Walk};

const BLOCK: u64 = 4096;
/// Past this, long items come where they end. None is dropped.
const MAX_LONG: usize = 65536;

/// Of two items that start together, the outer one is first: it ends later, or is found later.
type Key = (u64, Reverse<u64>, Reverse<u64>);

/// Counts items, and knows the time up to which they have been given out.
#[derive(Default)]
struct Horizon {
    count: u64,
    latest_end: u64,
    next: Option<u64>,
    time: Option<u64>,
}

impl Horizon {
    /// The item's key, and whether it starts too early to be sorted in.
    #[inline]
    fn place(&mut self, item: Item) -> (Key, bool) {
        let (start, end) = item.times();
        let long = Some(start) <= self.time;
        self.count += 1;
        self.latest_end = self.latest_end.max(end.unwrap_or(start));
        if self.has_moved() {
            self.time = self.next.replace(self.latest_end);
        }
        ((start, Reverse(end.unwrap_or(u64::MAX)), Reverse(self.count)), long)
    }

    fn has_moved(&self) -> bool {
        self.count.is_multiple_of(BLOCK)
    }
}

/// The items that wait for their turn.
struct Pending<T> {
    /// Those that started after all that were found before them, as most do. They need no sorting.
    in_order: VecDeque<(Key, T)>,
    others: Vec<(Key, Box<T>)>,
}

impl<T> Pending<T> {
    #[inline]
    fn add(&mut self, key: Key, make: impl FnOnce() -> T) {
        if self.in_order.back().is_none_or(|(last, _)| *last < key) {
            self.in_order.push_back((key, make()));
        } else {
            self.others.push((key, Box::new(make())));
        }
    }

    /// Gives out those that start no later than `until`.
    fn release<E>(
        &mut self,
        until: Option<u64>,
        emit: &mut impl FnMut(T) -> Result<(), E>,
    ) -> Result<(), E> {
        self.others.sort_by_key(|(key, _)| *key);
        let ready = self.others.partition_point(|(key, _)| Some(key.0) <= until);
        let mut others = self.others.drain(..ready).peekable();
        let ready = self.in_order.partition_point(|(key, _)| Some(key.0) <= until);
        for (key, made) in self.in_order.drain(..ready) {
            while let Some((_, earlier)) = others.next_if(|(other, _)| *other < key) {
                emit(*earlier)?;
            }
            emit(made)?;
        }
        others.try_for_each(|(_, made)| emit(*made))
    }
}

/// Gives `emit` what `make` makes of each item that `keep` accepts.
pub fn by_start<'t, T, E>(
    trace: &'t Trace,
    walk: Walk,
    keep: impl Fn(Item<'t, '_>) -> bool,
    make: impl Fn(Item<'t, '_>) -> T,
    mut emit: impl FnMut(T) -> Result<(), E>,
) -> Result<(), E> {
    let walk = &walk.with(Extras::IN_STEP);
    let mut long_items = Vec::new();
    let mut horizon = Horizon::default();
    trace.for_each(walk, |item| {
        if keep(item)
            && let (key, true) = horizon.place(item)
            && long_items.len() < MAX_LONG
        {
            long_items.push((key, Box::new(make(item))));
        }
    });
    let mut to_skip = long_items.len();
    long_items.sort_unstable_by_key(|(key, _)| *key);
    let mut long_items = VecDeque::from(long_items);

    let mut pending = Pending { in_order: VecDeque::new(), others: Vec::new() };
    let mut release = |pending: &mut Pending<T>, until: Option<u64>| {
        let ready = long_items.partition_point(|(key, _)| Some(key.0) <= until);
        pending.others.extend(long_items.drain(..ready));
        pending.release(until, &mut emit)
    };
    let mut horizon = Horizon::default();
    trace.walk(walk, |item| {
        if !keep(item) {
            return Ok(());
        }
        match horizon.place(item) {
            (_, true) if to_skip > 0 => to_skip -= 1,
            (key, _) => pending.add(key, || make(item)),
        }
        if horizon.has_moved() { release(&mut pending, horizon.time) } else { Ok(()) }
    })?;
    release(&mut pending, Some(u64::MAX))
}
