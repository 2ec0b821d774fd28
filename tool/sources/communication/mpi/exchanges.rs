//! Collectives and messages.

use std::cell::Cell;

use super::call::{Extent, MpiCall};
use super::function::Does;
use super::handles::{HANDLES, Shape};
use super::library::Status;
use super::requests;
use crate::format::exchange::{Exchange, Form, NO_PEER, NOBODY, Pattern};
use crate::format::payload::Payload;

#[inline(always)]
fn begin(call: &MpiCall, comm: u64, pattern: Pattern, peer: i32) -> (Exchange, Shape) {
    let form = call.function.form;
    let begun = HANDLES.with_plain(
        #[inline(always)]
        |handles| handles.begin(comm, pattern, form, peer),
    );
    begun.unwrap_or((Exchange::of_unknown(pattern, form, peer), Shape::default()))
}

/// Numbers a collective, or the making of a communicator.
#[inline(always)]
pub fn begin_collective(call: &MpiCall) -> (Exchange, Shape) {
    let (function, root) = (call.function, call.int(call.function.peer));
    let comm = if function.pattern == Pattern::Finalize { call.mpi.world } else { call.comm() };
    let peer = if function.peer.exists() { call.mpi.peer(root) } else { NO_PEER };
    let (mut exchange, shape) = begin(call, comm, function.pattern, peer);
    let length = match (function.pattern, shape.remote) {
        (Pattern::Neighbors, _) => shape.neighbors,
        (Pattern::AllToAllV, Some((remote, _))) => remote,
        _ => shape.local.length,
    };
    // In the root's group of an intercommunicator, the arguments that we would read mean nothing.
    if root >= 0 && (call.is_recorded || function.form == Form::Persistent) {
        exchange.bytes = call.bytes(Extent { length, ..shape.local });
    }
    if shape.remote.is_some() {
        exchange.pattern = Pattern::TwoGroups;
    }
    call.note_progress();
    (exchange, shape)
}

#[inline(always)]
pub fn collective(call: &MpiCall) -> i32 {
    let (exchange, _) = begin_collective(call);
    let status = call.make(exchange, || call.forward(), || ());
    if status == 0 && exchange.form != Form::Blocking {
        requests::add(call, call.comm(), exchange);
    }
    // A session can outlast the world, which must then not be asked about.
    if call.function.pattern == Pattern::Finalize {
        HANDLES.with(|handles| handles.groups.remove(call.mpi.world));
    }
    status
}

#[inline(always)]
fn begin_send(call: &MpiCall) -> Exchange {
    let destination = call.int(call.function.peer);
    let (mut exchange, _) = begin(call, call.comm(), Pattern::Send, call.mpi.peer(destination));
    let is_asked = call.is_recorded || exchange.form == Form::Persistent;
    if is_asked && !call.mpi.is_proc_null(destination) {
        exchange.bytes = call.bytes(Extent::default());
    }
    call.note_progress();
    exchange
}

#[inline(always)]
pub fn send(call: &MpiCall) -> i32 {
    let exchange = begin_send(call);
    let status = call.make((exchange, call.int(call.function.tag)), || call.forward(), || ());
    match call.function.form {
        Form::Persistent if status == 0 => requests::add(call, call.comm(), exchange),
        Form::Nonblocking if status == 0 => requests::note_send(call),
        _ => {}
    }
    status
}

/// Also for the calls that send first.
#[inline(always)]
pub fn receive(call: &mut MpiCall) -> i32 {
    let function = call.function;
    let (comm, source, tag) = if function.message.exists() {
        let message = call.handle_at(function.message, 0);
        let comm = HANDLES.with(|handles| handles.messages.remove(&message)).flatten();
        (comm.unwrap_or(0), NO_PEER, -1)
    } else {
        (call.comm(), call.mpi.peer(call.int(function.source)), call.int(function.tag))
    };
    let (received, _) = begin(call, comm, Pattern::Receive, source);
    if function.does == Does::SendReceive {
        let arguments = ((begin_send(call), tag), (received.peer, received.sequence));
        make_receive(call, comm, received, arguments)
    } else {
        call.note_progress();
        make_receive(call, comm, received, (received, tag))
    }
}

#[inline(always)]
fn make_receive(call: &mut MpiCall, comm: u64, exchange: Exchange, arguments: impl Payload) -> i32 {
    if exchange.form != Form::Blocking {
        let status = call.make(arguments, || call.forward(), || ());
        // Such a request is complete at once, and has the handle that all of those share.
        if status == 0 && exchange.peer != NOBODY {
            requests::add(call, comm, exchange);
        }
        return status;
    }
    let (place, mut own) = (call.function.status, Status::default());
    if call.word(place) == call.mpi.status_ignore {
        place.replace(call.words, own.as_mut_ptr() as u64);
    }
    let arrived = Cell::new((0, (exchange.peer, exchange.sequence)));
    let forward = || {
        let (status, mut exchange) = (call.forward(), exchange);
        if status == 0 {
            // SAFETY: the receive has succeeded.
            let (source, bytes) = unsafe { call.mpi.arrival(call.word(place)) };
            if exchange.peer == NO_PEER {
                HANDLES.with(|handles| handles.resolve(comm, &mut exchange, source));
            }
            arrived.set((bytes, (exchange.peer, exchange.sequence)));
        }
        status
    };
    call.make(arguments, forward, || arrived.get())
}

#[inline(always)]
pub fn probe(call: &MpiCall) -> i32 {
    let (function, comm) = (call.function, call.comm());
    let (exchange, _) = begin(call, comm, Pattern::Probe, call.mpi.peer(call.int(function.source)));
    let status = call.make((exchange, call.int(function.tag)), || call.forward(), || ());
    if function.message.exists() && call.has_found(status) {
        let message = call.handle_at(function.message, 0);
        HANDLES.with(|handles| handles.messages.insert(message, comm));
    }
    status
}
