//! The vocabulary in which streams and events are described.

use std::borrow::Cow;

use super::payload::Type;
use crate::apis::ApiId;

/// A stream class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Strings,
    MetricNames,
    Api(ApiId),
    Kfd,
    Roctx,
    Gpu,
    Process,
    KfdEvents,
    Samples,
    Context,
    Memory,
    Stacks,
    Communication,
}

impl Class {
    /// Its CTF id.
    pub const fn id(self) -> u8 {
        match self {
            Self::Strings => 0,
            Self::MetricNames => 1,
            Self::Api(api) => api.row().stream_class,
            Self::Kfd => 4,
            Self::Roctx => 5,
            Self::Gpu => 6,
            Self::Process => 7,
            Self::KfdEvents => 8,
            Self::Samples => 9,
            Self::Context => 10,
            Self::Memory => 11,
            Self::Stacks => 12,
            Self::Communication => 15,
        }
    }

    /// In the order of their ids.
    pub fn all() -> Vec<Self> {
        use Class::*;
        let mut all = vec![Strings, MetricNames, Kfd, Roctx, Gpu, Process, KfdEvents, Samples];
        all.extend([Context, Memory, Stacks, Communication]);
        all.extend(ApiId::all().map(Api));
        all.sort_by_key(|class| class.id());
        all
    }

    pub fn from_id(id: u64) -> Option<Self> {
        Self::all().into_iter().find(|class| u64::from(class.id()) == id)
    }

    /// A process's files of this class are `<pid>_<this>_<n>`. Those of operations are named by their
    /// [`Stream`](super::operation::Stream), and the two tables of names belong to no process.
    pub fn stream_name(self) -> Option<Cow<'static, str>> {
        Some(match self {
            Self::Strings | Self::MetricNames | Self::Gpu => return None,
            Self::Api(api) => api.stream_name().into(),
            Self::Kfd => "kfd_api".into(),
            Self::Roctx => "roctx".into(),
            Self::Process => "process".into(),
            Self::KfdEvents => "kfd_events".into(),
            Self::Samples => "metrics".into(),
            Self::Context => "context".into(),
            Self::Memory => "memory".into(),
            Self::Stacks => "stacks".into(),
            Self::Communication => "communication".into(),
        })
    }

    /// The `u32` fields that this class adds to the packet context. Trace Compass looks up the
    /// underscored ones by exactly these names.
    pub fn owner_fields(self) -> &'static [&'static str] {
        match self {
            Self::Strings | Self::MetricNames => &[],
            Self::Api(_)
            | Self::Kfd
            | Self::Roctx
            | Self::Context
            | Self::Memory
            | Self::Communication => &["pid", "_thread_id"],
            Self::Gpu => &["pid", "_agent_id", "_queue_id"],
            Self::Process | Self::KfdEvents | Self::Stacks => &["pid"],
            Self::Samples => &["pid", "_agent_id"],
        }
    }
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
        pub(super) const $list: &[$crate::format::schema::EventClass] = &[$(<$type as $crate::format::schema::Event>::CLASS),*];
    };
}
pub(crate) use events;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_stream_classes_share_an_id() {
        for pair in Class::all().windows(2) {
            assert_ne!(pair[0].id(), pair[1].id(), "{pair:?}");
        }
    }
}
