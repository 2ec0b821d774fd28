//! A value that a cell holds for the length of a call.

use std::cell::Cell;

/// Gives a cell a value for a while. An exception of the program's may unwind through it.
pub struct Scoped<'a, T: Copy>(pub &'a Cell<T>, pub T);

impl<'a, T: Copy> Scoped<'a, T> {
    #[inline]
    pub fn new(cell: &'a Cell<T>, value: T) -> Self {
        Self(cell, cell.replace(value))
    }
}

impl<T: Copy> Drop for Scoped<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}
