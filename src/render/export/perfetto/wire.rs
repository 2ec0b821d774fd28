//! Writes protobuf field by field. Building a prost message for each event takes several times as
//! long, since it owns its texts and is measured before it is written.

use std::fmt::Display;
use std::io::{self, Write};

use prost::Message;
use prost::encoding::WireType;

/// Of a field's key and a number.
const MAX_SIZE: usize = 16;

#[derive(Default)]
pub struct Wire(Vec<u8>);

impl Wire {
    /// Writes out what it holds, if that is more than `size` bytes.
    #[inline]
    pub fn flush_past(&mut self, size: usize, out: &mut impl Write) -> io::Result<()> {
        if self.0.len() > size {
            out.write_all(&self.0)?;
            self.0.clear();
        }
        Ok(())
    }

    #[inline(always)]
    pub fn number(&mut self, field: u32, number: u64) {
        self.varints([key(field, WireType::Varint), number]);
    }

    /// A `fixed64`, or the bits of a `double`.
    #[inline]
    pub fn fixed(&mut self, field: u32, bits: u64) {
        self.varints([key(field, WireType::SixtyFourBit)]);
        self.0.extend_from_slice(&bits.to_le_bytes());
    }

    #[inline(always)]
    pub fn text(&mut self, field: u32, text: &str) {
        self.varints([key(field, WireType::LengthDelimited), text.len() as u64]);
        self.append(text);
    }

    pub fn shown(&mut self, field: u32, value: &impl Display) {
        self.nested(field, |wire| write!(wire.0, "{value}").expect("a Vec takes everything"));
    }

    pub fn message(&mut self, field: u32, message: &impl Message) {
        prost::encoding::message::encode(field, message, &mut self.0);
    }

    /// A message or a text, whose content `fill` writes.
    #[inline(always)]
    pub fn nested(&mut self, field: u32, fill: impl FnOnce(&mut Self)) {
        // Most lengths take one byte.
        self.varints([key(field, WireType::LengthDelimited), 0]);
        let start = self.0.len();
        fill(self);
        match self.0.len() - start {
            length @ ..0x80 => self.0[start - 1] = length as u8,
            length => self.insert_length(start, length),
        }
    }

    /// A piece of a text inside [`Self::nested`], or a result of [`Self::copying`].
    #[inline(always)]
    pub fn append(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.extend_from_slice(bytes.as_ref());
    }

    /// Returns the fields that `fill` has written.
    #[inline]
    pub fn copying(&mut self, fill: impl FnOnce(&mut Self)) -> &[u8] {
        let start = self.0.len();
        fill(self);
        &self.0[start..]
    }

    /// In place of the byte before `start`.
    fn insert_length(&mut self, start: usize, length: usize) {
        let mut bytes = [0; MAX_SIZE];
        let size = put_varint(&mut bytes, 0, length as u64);
        self.0.resize(self.0.len() + size - 1, 0);
        self.0.copy_within(start..start + length, start + size - 1);
        self.0[start - 1..][..size].copy_from_slice(&bytes[..size]);
    }

    /// Making room once is much faster than pushing each byte.
    #[inline(always)]
    fn varints<const N: usize>(&mut self, numbers: [u64; N]) {
        let start = self.0.len();
        self.0.extend_from_slice(&[0; MAX_SIZE]);
        let room = &mut self.0[start..start + MAX_SIZE];
        let size = numbers.into_iter().fold(0, |at, number| put_varint(room, at, number));
        self.0.truncate(start + size);
    }
}

#[inline(always)]
fn key(field: u32, wire_type: WireType) -> u64 {
    u64::from(field) << 3 | wire_type as u64
}

/// Returns where it ends.
#[inline(always)]
fn put_varint(room: &mut [u8], mut at: usize, mut number: u64) -> usize {
    while number >= 0x80 {
        room[at] = number as u8 | 0x80;
        (at, number) = (at + 1, number >> 7);
    }
    room[at] = number as u8;
    at + 1
}

#[test]
fn numbers_and_lengths_of_every_size_are_written_as_prost_writes_them() {
    use prost::encoding::{string, uint64};
    let (mut ours, mut theirs) = (Wire::default(), Vec::new());
    for field in [1, 15, 16, 69] {
        for number in (0..64).flat_map(|bit| [(1 << bit) - 1, 1 << bit]).chain([u64::MAX]) {
            ours.number(field, number);
            uint64::encode(field, &number, &mut theirs);
        }
        for length in [0, 127, 128, 16383, 16384, 1 << 21] {
            let text = String::from_iter(('a'..='z').cycle().take(length));
            ours.text(field, &text);
            ours.shown(field, &text);
            (0..2).for_each(|_| string::encode(field, &text, &mut theirs));
        }
    }
    assert!(ours.0 == theirs);
}
