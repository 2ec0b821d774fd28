//! Chooses the rows that are never joined: those around each target, around the first piece of GPU
//! work and around the middle one.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use super::{Target, since};
use crate::analysis::axis::Axis;
use crate::trace::rows::Row;

/// The rows of all stretches together. As many again are kept for reaching into a stretch.
const MAX_ROWS: usize = 8000;
/// A stretch is so many times as long as its core.
const CORE_PART: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Zone {
    Outside,
    Stretch,
    /// The middle of a stretch, where the page jumps to.
    Core,
}

pub struct Stretches<'a> {
    targets: &'a [Target],
    /// How many rows a stretch has on each side of its moment.
    reach: usize,
    operations_seen: u64,
    middle_operation: u64,
}

/// Holds a trace's rows back, so that those before a moment can be kept when it comes.
pub struct Delay<'a, 's, 't> {
    all: &'s mut Stretches<'a>,
    zero: Axis<'s>,
    /// The latest first.
    moments: Vec<u64>,
    rows: VecDeque<Row<'t>>,
    /// How many rows have left, and the numbers of those at which a moment came.
    released: usize,
    centres: Vec<usize>,
    /// How many of the next rows to leave belong to a stretch.
    due: usize,
    /// How many more may be kept for having begun, or been launched, in a stretch.
    spare: usize,
    /// The end of the last row that left, and whether it belonged to a stretch.
    last: (u64, bool),
    found: Vec<RangeInclusive<u64>>,
}

impl<'a> Stretches<'a> {
    pub fn new(targets: &'a [Target], operations: u64) -> Self {
        let reach = MAX_ROWS / 2 / (targets.len() + 2);
        Self { targets, reach, operations_seen: 0, middle_operation: operations / 2 }
    }

    pub fn of_trace<'s, 't>(&'s mut self, trace: usize, zero: Axis<'s>) -> Delay<'a, 's, 't> {
        let targets = self.targets.iter().filter(|target| target.trace == trace);
        let mut moments = Vec::from_iter(targets.map(|target| target.time));
        moments.sort_by(|a, b| b.cmp(a));
        let (rows, released, centres, found) = Default::default();
        Delay {
            all: self,
            zero,
            moments,
            rows,
            released,
            centres,
            due: 0,
            spare: 0,
            last: (0, false),
            found,
        }
    }
}

impl<'t> Delay<'_, '_, 't> {
    /// Takes rows in the order of their ends, and later visits each with its zone.
    pub fn pass(&mut self, row: Row<'t>, visit: impl FnOnce(&Row<'t>, Zone)) {
        let end = self.end_of(&row);
        let mut is_moment = false;
        while self.moments.pop_if(|moment| *moment <= end).is_some() {
            is_moment = true;
        }
        if row.run().is_some() {
            is_moment |= [0, self.all.middle_operation].contains(&self.all.operations_seen);
            self.all.operations_seen += 1;
        }
        if is_moment {
            self.due = self.rows.len() + self.all.reach;
            self.centres.push(self.released + self.rows.len());
            self.spare += 2 * self.all.reach;
        }
        self.rows.push_back(row);
        if self.rows.len() > self.all.reach {
            self.release(visit);
        }
    }

    /// Returns the times of the stretches.
    pub fn finish(mut self, mut visit: impl FnMut(&Row<'t>, Zone)) -> Vec<RangeInclusive<u64>> {
        while !self.rows.is_empty() {
            self.release(&mut visit);
        }
        self.found
    }

    fn release(&mut self, visit: impl FnOnce(&Row<'t>, Zone)) {
        let Some(row) = self.rows.front() else { return };
        let (before, was_due) = self.last;
        let (end, is_due) = (self.end_of(row).max(before), self.due > 0);
        if is_due {
            let continued = self.found.pop_if(|_| was_due);
            self.found.push(continued.map_or(before, |stretch| *stretch.start())..=end);
            self.due -= 1;
        }
        let is_spare = !is_due && self.spare > 0 && self.reaches_into_a_stretch(row);
        self.spare -= usize::from(is_spare);
        self.last = (end, is_due);
        let is_near = |centre: &usize| centre.abs_diff(self.released) <= self.all.reach / CORE_PART;
        let zone = match is_due || is_spare {
            true if self.centres.iter().any(is_near) => Zone::Core,
            true => Zone::Stretch,
            false => Zone::Outside,
        };
        visit(row, zone);
        self.released += 1;
        self.rows.pop_front();
    }

    fn reaches_into_a_stretch(&self, row: &Row) -> bool {
        let start = since(self.zero, row.times().0);
        let launched = row.run().and_then(|run| Some(since(self.zero, run.launched?)));
        self.found.last().is_some_and(|stretch| start <= *stretch.end())
            || launched.is_some_and(|time| self.found.iter().any(|it| it.contains(&time)))
    }

    fn end_of(&self, row: &Row) -> u64 {
        let (start, end) = row.times();
        since(self.zero, end.unwrap_or(start))
    }
}
