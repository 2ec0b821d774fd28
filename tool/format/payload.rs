//! How values become the bytes of an event.

/// The longest string that a traced process writes. Every staging buffer has room for it.
pub const MAX_STRING: usize = 60_000;

/// How the metadata declares a field.
#[derive(Clone, Copy, Debug)]
pub enum Type {
    /// A type that the metadata declares at its top, by that name.
    Named(&'static str),
    Bytes(usize),
    /// As many elements as the earlier field `count` says.
    Sequence(&'static str),
    /// These fields in its place.
    Group(&'static [(&'static str, Type)]),
}

/// The part of an event that is still to be written.
pub struct Out<'a>(pub &'a mut [u8]);

impl Out<'_> {
    /// For fixed-size events the compiler proves the bound, and this is a plain store.
    #[inline(always)]
    pub fn bytes(&mut self, bytes: &[u8]) -> &mut [u8] {
        let room = std::mem::take(&mut self.0);
        let (place, rest) = room.split_at_mut(bytes.len().min(room.len()));
        place.copy_from_slice(&bytes[..place.len()]);
        self.0 = rest;
        place
    }
}

pub trait Payload {
    fn size(&self) -> usize;
    /// Writes exactly [`Payload::size`] bytes.
    fn put(&self, out: &mut Out);

    /// The size of any value, for a type that is made of numbers.
    fn fixed_size() -> usize
    where
        Self: Sized,
    {
        size_of::<Self>()
    }
}

/// A payload that is one field of the metadata.
pub trait Field: Payload {
    const TYPE: Type;
}

macro_rules! numbers {
    ($($type:ident)*) => {$(
        impl Payload for $type {
            #[inline(always)]
            fn size(&self) -> usize {
                size_of::<Self>()
            }

            #[inline(always)]
            fn put(&self, out: &mut Out) {
                out.bytes(&self.to_le_bytes());
            }
        }

        impl Field for $type {
            const TYPE: Type = Type::Named(stringify!($type));
        }
    )*};
}
numbers!(u8 u16 u32 u64 i8 i16 i32 i64 f32 f64);

macro_rules! named_numbers {
    ($($(#[$doc:meta])* $type:ident($inner:ty) = $name:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct $type(pub $inner);

        impl Payload for $type {
            #[inline(always)]
            fn size(&self) -> usize {
                self.0.size()
            }

            #[inline(always)]
            fn put(&self, out: &mut Out) {
                self.0.put(out);
            }
        }

        impl Field for $type {
            const TYPE: Type = Type::Named($name);
        }
    )*};
}
named_numbers! {
    /// Shown in hexadecimal.
    Address(u64) = "x64";
    /// The name of a kernel, by its number in the ledger.
    KernelLabel(u32) = "label_t";
    /// One of [`super::labels::Transfer`].
    TransferLabel(u32) = "transfer_t";
}

/// A string. It is cut to [`MAX_STRING`].
impl Payload for &[u8] {
    #[inline]
    fn size(&self) -> usize {
        self.len().min(MAX_STRING) + 1
    }

    #[inline]
    fn put(&self, out: &mut Out) {
        LongString(&self[..self.size() - 1]).put(out);
    }
}

impl Field for &[u8] {
    const TYPE: Type = Type::Named("string");
}

/// A string of any length.
pub struct LongString<'a>(pub &'a [u8]);

impl Payload for LongString<'_> {
    fn size(&self) -> usize {
        self.0.len() + 1
    }

    #[inline]
    fn put(&self, out: &mut Out) {
        // The program can change the text after we measured it, and a NUL inside would derail readers.
        for byte in out.bytes(self.0) {
            *byte = if *byte == 0 { b'?' } else { *byte };
        }
        out.bytes(&[0]);
    }
}

impl Field for LongString<'_> {
    const TYPE: Type = Type::Named("string");
}

/// A sequence. The event's field `count` must hold its length.
pub struct Sequence<'a, T>(pub &'a [T]);

impl<T: Payload> Payload for Sequence<'_, T> {
    fn size(&self) -> usize {
        self.0.iter().map(Payload::size).sum()
    }

    fn put(&self, out: &mut Out) {
        self.0.iter().for_each(|element| element.put(out));
    }
}

impl<T: Field> Field for Sequence<'_, T> {
    const TYPE: Type = match T::TYPE {
        Type::Named(element) => Type::Sequence(element),
        _ => panic!("the elements of a sequence must have a named type"),
    };
}

/// A sequence of so many zero bytes.
pub struct Zeros(pub usize);

impl Payload for Zeros {
    fn size(&self) -> usize {
        self.0
    }

    fn put(&self, out: &mut Out) {
        (0..self.0).for_each(|_| 0u8.put(out));
    }
}

impl Field for Zeros {
    const TYPE: Type = Sequence::<u8>::TYPE;
}

impl<const N: usize> Payload for [u8; N] {
    #[inline(always)]
    fn size(&self) -> usize {
        N
    }

    #[inline(always)]
    fn put(&self, out: &mut Out) {
        out.bytes(self);
    }
}

impl Payload for () {
    #[inline(always)]
    fn size(&self) -> usize {
        0
    }

    #[inline(always)]
    fn put(&self, _: &mut Out) {}
}

/// Nested pairs make a list of any length.
impl<A: Payload, B: Payload> Payload for (A, B) {
    #[inline(always)]
    fn size(&self) -> usize {
        self.0.size() + self.1.size()
    }

    #[inline(always)]
    fn put(&self, out: &mut Out) {
        self.0.put(out);
        self.1.put(out);
    }

    #[inline(always)]
    fn fixed_size() -> usize {
        A::fixed_size() + B::fixed_size()
    }
}
