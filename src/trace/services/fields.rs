//! Reads an exchange from the events that have one.

use rocprof_rs::format::exchange::{Exchange, Form, Pattern};

use crate::trace::{Record, Slot};

/// The places of the fields of [`Exchange::FIELDS`].
#[derive(Clone, Copy)]
pub struct ExchangeSlots([Slot; 8]);

impl ExchangeSlots {
    pub fn of(fields: Record) -> Option<Self> {
        let slots = Exchange::FIELDS.map(|(name, _)| fields.slot(name));
        slots.iter().all(|slot| slot.exists()).then_some(Self(slots))
    }

    /// An operation of a later release reads as none.
    #[inline]
    pub fn read(&self, fields: Record) -> Exchange {
        let [pattern, form, communicator, rank, size, sequence, bytes, peer] =
            self.0.map(|slot| fields.read(slot));
        Exchange {
            pattern: Pattern::ALL.get(pattern as usize).copied().unwrap_or(Pattern::None),
            form: Form::ALL.get(form as usize).copied().unwrap_or(Form::Persistent),
            communicator,
            rank: rank as i32,
            size: size as i32,
            sequence,
            bytes,
            peer: peer as i32,
        }
    }
}

/// A call of RCCL that a kernel carries out.
#[derive(Clone, Copy)]
pub struct Served {
    /// Its number among RCCL's functions.
    pub function: u16,
    pub exchange: Exchange,
}

impl Served {
    pub fn of_graph_node(fields: Record) -> Option<Self> {
        let exchange = ExchangeSlots::of(fields)?.read(fields);
        Some(Self { function: fields.unsigned("cid") as u16, exchange })
    }
}
