//! The vocabulary in which streams and events are described.

/// A stream class; the value is its CTF id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Strings,
    MetricNames,
    Hip,
    Hsa,
    Kfd,
    Roctx,
    Gpu,
    Process,
    KfdEvents,
    Samples,
}

impl Class {
    pub const ALL: [Self; 10] = [
        Self::Strings,
        Self::MetricNames,
        Self::Hip,
        Self::Hsa,
        Self::Kfd,
        Self::Roctx,
        Self::Gpu,
        Self::Process,
        Self::KfdEvents,
        Self::Samples,
    ];

    /// The `u32` fields that this class adds to the packet context. Trace Compass looks up the
    /// underscored ones by exactly these names.
    pub fn owner_fields(self) -> &'static [&'static str] {
        match self {
            Self::Strings | Self::MetricNames => &[],
            Self::Hip | Self::Hsa | Self::Kfd | Self::Roctx => &["pid", "_thread_id"],
            Self::Gpu => &["pid", "_agent_id", "_queue_id"],
            Self::Process | Self::KfdEvents => &["pid"],
            Self::Samples => &["pid", "_agent_id"],
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Type {
    /// A type that the metadata declares at its top, by that name.
    Named(&'static str),
    Bytes(usize),
    /// As many elements as the earlier field `count` says.
    Sequence(&'static str),
}

pub type Fields<'a> = &'a [(&'a str, Type)];

pub struct EventClass {
    pub class: Class,
    pub id: u16,
    pub name: &'static str,
    pub context: Fields<'static>,
    pub fields: Fields<'static>,
}

/// An event with a fixed description. Its bytes are its context, then its fields.
pub trait Event: super::payload::Payload {
    const CLASS: EventClass;
}

/// Declares events: a structure that writes each one, and the description that the metadata is made from.
macro_rules! events {
    ($list:ident: $(
        $(#[$doc:meta])*
        $type:ident $(<$life:lifetime>)? = $class:ident $id:literal $name:literal
        $([$($context:ident: $context_type:ty),*])? { $($field:ident: $field_type:ty),* $(,)? }
    )*) => {
        $(
            $(#[$doc])*
            pub struct $type $(<$life>)? {
                $($(pub $context: $context_type,)*)?
                $(pub $field: $field_type,)*
            }

            impl $(<$life>)? $crate::format::payload::Payload for $type $(<$life>)? {
                #[inline(always)]
                fn size(&self) -> usize {
                    0 $($(+ self.$context.size())*)? $(+ self.$field.size())*
                }

                #[inline(always)]
                fn put(&self, out: &mut $crate::format::payload::Out) {
                    $($(self.$context.put(out);)*)?
                    $(self.$field.put(out);)*
                }
            }

            impl $(<$life>)? $crate::format::schema::Event for $type $(<$life>)? {
                const CLASS: $crate::format::schema::EventClass = $crate::format::schema::EventClass {
                    class: $crate::format::schema::Class::$class,
                    id: $id,
                    name: $name,
                    context: &[$($((stringify!($context), <$context_type as $crate::format::payload::Field>::TYPE)),*)?],
                    fields: &[$((stringify!($field), <$field_type as $crate::format::payload::Field>::TYPE)),*],
                };
            }
        )*
        pub const $list: &[$crate::format::schema::EventClass] = &[$(<$type as $crate::format::schema::Event>::CLASS),*];
    };
}
pub(crate) use events;
