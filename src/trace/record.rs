//! The fields of one event, decoded on demand.

use super::layout::{Layout, Length, Scalar, Slot, read_integer};

#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Unsigned(u64),
    Signed(i64),
    /// An unsigned integer that the metadata shows in hexadecimal.
    Address(u64),
    Float(f64),
    Text(&'a [u8]),
    /// A value of an enumeration, with its name.
    Label(i128, &'a [u8]),
    List(Vec<Value<'a>>),
}

impl<'a> Value<'a> {
    pub fn integer(&self) -> Option<i128> {
        match *self {
            Self::Unsigned(number) | Self::Address(number) => Some(number.into()),
            Self::Signed(number) => Some(number.into()),
            Self::Label(number, _) => Some(number),
            _ => None,
        }
    }

    pub fn float(&self) -> Option<f64> {
        if let Self::Float(number) = self {
            Some(*number)
        } else {
            self.integer().map(|number| number as f64)
        }
    }

    pub fn text(&self) -> Option<&'a [u8]> {
        if let Self::Text(text) | Self::Label(_, text) = self { Some(text) } else { None }
    }
}

/// An event's context and payload as one list of fields. A field that the trace lacks reads as
/// zero or empty, which is how older traces keep opening.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub(super) layout: &'a Layout,
    pub(super) data: &'a [u8],
}

impl<'a> Record<'a> {
    /// By its name without the leading underscore, as in `correlation_id`.
    pub fn get(&self, name: &str) -> Option<Value<'a>> {
        self.at(self.layout.position(name)?)
    }

    pub fn unsigned(&self, name: &str) -> u64 {
        self.read(self.layout.slot(name))
    }

    /// A string, or the label of an enumeration.
    pub fn text(&self, name: &str) -> &'a [u8] {
        self.get(name).and_then(|value| value.text()).unwrap_or_default()
    }

    pub fn list(&self, name: &str) -> Vec<Value<'a>> {
        if let Some(Value::List(values)) = self.get(name) { values } else { Vec::new() }
    }

    /// Every field, in order.
    #[inline]
    pub fn fields(self) -> impl Iterator<Item = (&'a str, Value<'a>)> {
        let fields = self.layout.fields.iter().enumerate();
        fields.filter_map(move |(index, field)| Some((&*field.name, self.at(index)?)))
    }

    /// Holds for every event of this one's class.
    pub fn slot(&self, name: &str) -> Slot {
        self.layout.slot(name)
    }

    #[inline(always)]
    pub fn read(&self, slot: Slot) -> u64 {
        self.layout.integer(slot, self.data)
    }

    #[inline]
    pub(super) fn at(&self, index: usize) -> Option<Value<'a>> {
        let field = self.layout.fields.get(index)?;
        match field.fixed_place() {
            Some(place) => Some(decode(&field.scalar, self.data.get(place)?)),
            None => self.search(index),
        }
    }

    fn search(&self, index: usize) -> Option<Value<'a>> {
        let (mut data, count) = self.layout.locate(index, self.data)?;
        let field = &self.layout.fields[index];
        let mut next = || {
            let (bytes, rest) = data.split_at(field.scalar.measure(1, data)?);
            data = rest;
            Some(decode(&field.scalar, bytes))
        };
        match field.length {
            Length::Single => next(),
            _ => (0..count).map(|_| next()).collect::<Option<_>>().map(Value::List),
        }
    }
}

#[inline]
fn decode<'a>(scalar: &'a Scalar, data: &'a [u8]) -> Value<'a> {
    match scalar {
        Scalar::Text => Value::Text(&data[..data.len() - 1]),
        Scalar::Float { bytes: 4 } => {
            Value::Float(f32::from_bits(read_integer(data, 0, 4) as u32).into())
        }
        Scalar::Float { .. } => Value::Float(f64::from_bits(read_integer(data, 0, 8))),
        Scalar::Integer { bytes, signed, hex, labels } => {
            let raw = match data.as_array() {
                Some(word) => u32::from_le_bytes(*word).into(),
                None => read_integer(data, 0, *bytes),
            };
            let unused_bits = 64 - 8 * u32::from(*bytes);
            let extended = (raw << unused_bits).cast_signed() >> unused_bits;
            let number = if *signed { extended.into() } else { raw.into() };
            match labels.as_ref().and_then(|labels| labels.name(number)) {
                Some(name) => Value::Label(number, name),
                None if *signed => Value::Signed(extended),
                None if *hex => Value::Address(raw),
                None => Value::Unsigned(raw),
            }
        }
    }
}
