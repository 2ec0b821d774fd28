//! Where the fields of a structure lie, worked out once per event class.

use std::ops::{Range, RangeInclusive};
use std::rc::Rc;

/// The names of an enumeration's values.
#[derive(Debug)]
pub struct Labels(Vec<(RangeInclusive<i128>, Vec<u8>)>);

impl Labels {
    pub fn new(mut labels: Vec<(RangeInclusive<i128>, Vec<u8>)>) -> Self {
        labels.sort_by_key(|(values, _)| *values.start());
        Self(labels)
    }

    pub fn name(&self, value: i128) -> Option<&[u8]> {
        let below = &self.0[..self.0.partition_point(|(values, _)| *values.start() <= value)];
        // Ranges may overlap, so the nearest start is only the likeliest.
        below
            .iter()
            .rev()
            .find(|(values, _)| values.contains(&value))
            .map(|(_, name)| name.as_slice())
    }
}

#[derive(Clone, Debug)]
pub enum Scalar {
    Integer { bytes: u8, signed: bool, hex: bool, labels: Option<Rc<Labels>> },
    Float { bytes: u8 },
    Text,
}

impl Scalar {
    #[inline]
    fn width(&self) -> Option<usize> {
        match self {
            Self::Integer { bytes, .. } | Self::Float { bytes } => Some(usize::from(*bytes)),
            Self::Text => None,
        }
    }

    /// The size of `count` values at the start of `data`, if they are all there.
    #[inline]
    pub fn measure(&self, count: usize, data: &[u8]) -> Option<usize> {
        match self.width() {
            Some(width) => width.checked_mul(count).filter(|&size| size <= data.len()),
            None => (0..count).try_fold(0, |at, _| match data.get(at)? {
                0 => Some(at + 1),
                _ => Some(at + memchr::memchr(0, &data[at..])? + 1),
            }),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Length {
    Single,
    Fixed(usize),
    /// A sequence, whose length is in an earlier field.
    Counted {
        fields_back: usize,
    },
}

#[derive(Clone, Debug)]
pub struct Field {
    /// Without the underscore that the metadata puts before keywords.
    pub name: Rc<str>,
    pub scalar: Scalar,
    pub length: Length,
    /// How many fields of varying size come before this one.
    run: usize,
    /// From the end of the last of those.
    offset: usize,
}

impl Field {
    pub fn new(name: &str, scalar: Scalar, length: Length) -> Self {
        Self {
            name: name.strip_prefix('_').unwrap_or(name).into(),
            scalar,
            length,
            run: 0,
            offset: 0,
        }
    }

    pub fn is_count_named(&self, name: &str) -> bool {
        *self.name == *name.strip_prefix('_').unwrap_or(name) && self.integer_width().is_some()
    }

    /// The bytes of a single number that no field of varying size comes before.
    #[inline]
    pub fn fixed_place(&self) -> Option<Range<usize>> {
        let width =
            self.scalar.width().filter(|_| self.run == 0 && self.length == Length::Single)?;
        Some(self.offset..self.offset + width)
    }

    fn integer_width(&self) -> Option<u8> {
        match (&self.scalar, self.length) {
            (Scalar::Integer { bytes, .. }, Length::Single) => Some(*bytes),
            _ => None,
        }
    }

    fn fixed_size(&self) -> Option<usize> {
        match self.length {
            Length::Single => self.scalar.width(),
            Length::Fixed(count) => Some(self.scalar.width()? * count),
            Length::Counted { .. } => None,
        }
    }
}

/// The place of an integer field, for reading it without a search. The default reads as 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct Slot {
    offset: u32,
    run: u16,
    bytes: u8,
}

impl Slot {
    pub fn exists(self) -> bool {
        self.bytes != 0
    }

    pub fn bytes(self) -> u8 {
        self.bytes
    }
}

/// Each field of varying size multiplies the work of finding those after it.
const MAX_VARYING: usize = 64;

#[derive(Debug, Default)]
pub struct Layout {
    pub fields: Vec<Field>,
    /// The indexes of the fields of varying size.
    varying: Vec<usize>,
    /// The size of the fields after the last of those: of all fields, in most layouts.
    tail: usize,
}

impl Layout {
    pub fn new<'a>(parts: impl Iterator<Item = &'a [Field]>) -> Self {
        let mut layout = Self::default();
        for field in parts.flatten() {
            let placed = Field { run: layout.varying.len(), offset: layout.tail, ..field.clone() };
            match field.fixed_size() {
                Some(size) => layout.tail += size,
                None => {
                    layout.varying.push(layout.fields.len());
                    layout.tail = 0;
                }
            }
            layout.fields.push(placed);
        }
        layout
    }

    pub fn is_too_complex(&self) -> bool {
        self.varying.len() > MAX_VARYING
    }

    pub fn fixed_size(&self) -> Option<usize> {
        self.varying.is_empty().then_some(self.tail)
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| *field.name == *name)
    }

    pub fn slot(&self, name: &str) -> Slot {
        self.position(name).map_or_else(Slot::default, |index| self.slot_at(index))
    }

    fn slot_at(&self, index: usize) -> Slot {
        let field = &self.fields[index];
        Slot {
            offset: field.offset as u32,
            run: field.run as u16,
            bytes: field.integer_width().unwrap_or(0),
        }
    }

    /// The size of the structure at the start of `data`, if all of it is there.
    #[inline]
    pub fn measure(&self, data: &[u8]) -> Option<usize> {
        Some(self.run_start(self.varying.len(), data)? + self.tail)
            .filter(|&size| size <= data.len())
    }

    #[inline(always)]
    pub fn integer(&self, slot: Slot, data: &[u8]) -> u64 {
        let start = if slot.run == 0 {
            0
        } else {
            self.run_start(slot.run.into(), data).unwrap_or(data.len())
        };
        read_integer(data, start + slot.offset as usize, slot.bytes)
    }

    /// The bytes from a field's start onwards, and its number of elements.
    pub fn locate<'a>(&self, index: usize, data: &'a [u8]) -> Option<(&'a [u8], usize)> {
        let field = self.fields.get(index)?;
        let count = match field.length {
            Length::Single => 1,
            Length::Fixed(count) => count,
            Length::Counted { fields_back } => {
                self.integer(self.slot_at(index - fields_back), data) as usize
            }
        };
        Some((data.get(self.run_start(field.run, data)? + field.offset..)?, count))
    }

    /// Where the fields begin that follow the first `run` fields of varying size.
    #[inline(never)]
    fn run_start(&self, run: usize, data: &[u8]) -> Option<usize> {
        if run == 0 {
            return Some(0);
        }
        let first = &self.fields[self.varying[0]];
        if run == 1 && first.length == Length::Single {
            return Some(first.offset + first.scalar.measure(1, data.get(first.offset..)?)?);
        }
        self.walk_runs(run, data)
    }

    fn walk_runs(&self, runs: usize, data: &[u8]) -> Option<usize> {
        let mut starts = [0; MAX_VARYING + 1];
        for (run, &index) in self.varying[..runs].iter().enumerate() {
            let field = &self.fields[index];
            let count = match field.length {
                Length::Single => 1,
                Length::Fixed(count) => count,
                Length::Counted { fields_back } => {
                    let count = &self.fields[index - fields_back];
                    read_integer(data, starts[count.run] + count.offset, count.integer_width()?)
                        as usize
                }
            };
            let at = starts[run] + field.offset;
            *starts.get_mut(run + 1)? = at + field.scalar.measure(count, data.get(at..)?)?;
        }
        Some(starts[runs])
    }
}

/// An unsigned little-endian integer; 0 if it is not all there.
#[inline(always)]
pub fn read_integer(data: &[u8], at: usize, bytes: u8) -> u64 {
    let rest = data.get(at..).unwrap_or_default();
    // One load and a mask, wherever eight bytes are left, costs less than a branch on the width.
    if let Some(word) = rest.first_chunk() {
        return u64::from_le_bytes(*word) & !u64::MAX.unbounded_shl(8 * u32::from(bytes));
    }
    let field = rest.get(..bytes.into()).unwrap_or_default();
    field.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}
