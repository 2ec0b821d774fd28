//! What the events of MPI and RCCL say of one rank's part in a collective or a message.

use super::payload::{Address, Field, Out, Payload, Type};

/// The id of `MPI_COMM_WORLD`. One that we have not seen being made has 0.
pub const WORLD: u64 = 1;
pub const UNKNOWN_COMMUNICATOR: u64 = 0;
/// The `peer` of a collective without a root, and of a receive from any source.
pub const NO_PEER: i32 = -1;
/// That of a message to or from `MPI_PROC_NULL`.
pub const NOBODY: i32 = -2;

/// Defines an enumeration of one byte, which the metadata declares as `$alias`.
macro_rules! enumeration {
    ($(#[$doc:meta])* $type:ident = $alias:literal { $($(#[$note:meta])* $variant:ident $label:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $type {
            $($(#[$note])* $variant,)*
        }

        impl $type {
            /// In the order of their numbers, which are part of the trace format.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn label(self) -> &'static str {
                [$($label),*][self as usize]
            }

            pub(super) fn declaration() -> String {
                let labels = Self::ALL.iter().map(|&it| format!("\"{}\" = {}", it.label(), it as u8));
                format!("typealias enum : u8 {{ {} }} := {};\n", Vec::from_iter(labels).join(", "), $alias)
            }
        }

        impl Payload for $type {
            #[inline(always)]
            fn size(&self) -> usize {
                1
            }

            #[inline(always)]
            fn put(&self, out: &mut Out) {
                (*self as u8).put(out);
            }
        }

        impl Field for $type {
            const TYPE: Type = Type::Named($alias);
        }
    };
}

enumeration! {
    /// How the data moves. Where the name ends in `V`, each rank or pair has its own size.
    Pattern = "operation_t" {
        None "none",
        Send "send",
        Receive "receive",
        Probe "probe",
        Barrier "barrier",
        AllReduce "all_reduce",
        AllGather "all_gather",
        ReduceScatter "reduce_scatter",
        AllToAll "all_to_all",
        Broadcast "broadcast",
        Scatter "scatter",
        Reduce "reduce",
        Gather "gather",
        Scan "scan",
        AllGatherV "all_gather_v",
        ReduceScatterV "reduce_scatter_v",
        AllToAllV "all_to_all_v",
        ScatterV "scatter_v",
        GatherV "gather_v",
        Neighbors "neighbors",
        /// Any collective of an intercommunicator.
        TwoGroups "two_groups",
        /// It makes a communicator.
        Create "create",
        Finalize "finalize",
    }
}

enumeration! {
    /// When the data moves.
    Form = "form_t" {
        Blocking "blocking",
        /// Until its request completes.
        Nonblocking "nonblocking",
        /// Each time that its request is started.
        Persistent "persistent",
        /// In a kernel.
        Queued "queued",
    }
}

impl Pattern {
    pub fn is_collective(self) -> bool {
        self >= Self::Barrier
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Exchange {
    pub pattern: Pattern,
    pub form: Form,
    /// The same on all its ranks.
    pub communicator: u64,
    /// Both are -1 if the communicator is not known.
    pub rank: i32,
    pub size: i32,
    /// Counts from 1 the communicator's collectives, or its sends to one peer, or its receives from one.
    pub sequence: u64,
    pub bytes: u64,
    /// The root, or the other end of a message, as a rank of the communicator.
    pub peer: i32,
}

impl Exchange {
    pub const FIELDS: [(&str, Type); 8] = [
        ("operation", Pattern::TYPE),
        ("form", Form::TYPE),
        ("communicator", Address::TYPE),
        ("comm_rank", i32::TYPE),
        ("comm_size", i32::TYPE),
        ("sequence", u64::TYPE),
        ("bytes", u64::TYPE),
        ("peer", i32::TYPE),
    ];

    #[inline(always)]
    pub fn of_unknown(pattern: Pattern, form: Form, peer: i32) -> Self {
        let communicator = UNKNOWN_COMMUNICATOR;
        Self { pattern, form, communicator, rank: -1, size: -1, sequence: 0, bytes: 0, peer }
    }

    #[inline(always)]
    fn fields(&self) -> impl Payload {
        let Self { pattern, form, communicator, rank, size, sequence, bytes, peer } = *self;
        (((pattern, form), (communicator, (rank, size))), (sequence, (bytes, peer)))
    }
}

impl Payload for Exchange {
    #[inline(always)]
    fn size(&self) -> usize {
        self.fields().size()
    }

    #[inline(always)]
    fn put(&self, out: &mut Out) {
        self.fields().put(out);
    }
}

impl Field for Exchange {
    const TYPE: Type = Type::Group(&Self::FIELDS);
}
