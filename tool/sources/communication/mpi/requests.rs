//! Follows requests from their start to the wait or test that completes them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::call::MpiCall;
use super::handles::{HANDLES, Request};
use super::library::{Question, Status};
use crate::format::events::{RequestComplete, RequestStart};
use crate::format::exchange::{Exchange, Form, NO_PEER, Pattern};

/// More requests than this in one call take memory from the heap.
const FEW: usize = 8;

/// Several threads may call MPI at once.
pub static IS_THREADED: AtomicBool = AtomicBool::new(false);

/// For a send that has been started. Its handle may be one whose wait has yet to tell us of its end.
#[inline(always)]
pub fn note_send(call: &MpiCall) {
    if IS_THREADED.load(Relaxed) {
        let handle = call.handle_at(call.function.request, 0);
        HANDLES.with_plain(|handles| handles.displace(handle));
    }
}

pub fn cancel(call: &MpiCall) -> i32 {
    let handle = call.handle_at(call.function.request, 0);
    HANDLES.with(|handles| handles.requests.get(handle).map(|it| it.is_doubtful = true));
    call.make((), || call.forward(), || ())
}

/// For a call that has succeeded.
#[inline(always)]
pub fn add(call: &MpiCall, comm: u64, exchange: Exchange) {
    let (cid, is_recorded, is_active) =
        (call.cid, call.is_recorded, exchange.form != Form::Persistent);
    let request = Request {
        exchange,
        comm,
        cid,
        is_recorded,
        is_active,
        is_doubtful: false,
        repeat: 0,
        serial: 0,
    };
    let handle = call.handle_at(call.function.request, 0);
    HANDLES.with_plain(
        #[inline(always)]
        |handles| handles.add_request(handle, request),
    );
}

#[inline(always)]
fn count(call: &MpiCall) -> i32 {
    if call.function.count.exists() { call.int(call.function.count) } else { 1 }
}

pub fn start(call: &MpiCall) -> i32 {
    let status = call.make(count(call), || call.forward(), || ());
    call.note_progress();
    for index in (0..count(call).max(0) as usize).filter(|_| status == 0) {
        let handle = call.handle_at(call.function.request, index);
        let started = HANDLES.with(|handles| {
            let mut request = *handles.requests.get(handle)?;
            (request.cid, request.is_recorded, request.is_active) =
                (call.cid, call.is_recorded, true);
            if request.exchange.pattern.is_collective() {
                request.repeat += 1;
            } else {
                handles.count_message(request.comm, &mut request.exchange);
            }
            handles.requests.insert(handle, request);
            Some(request)
        });
        if let Some(Request { exchange, repeat, cid, is_recorded: true, .. }) = started.flatten() {
            let exchange = Exchange { form: Form::Nonblocking, ..exchange };
            call.record(RequestStart { exchange, repeat, cid });
        }
    }
    status
}

pub fn free(call: &MpiCall) -> i32 {
    let handle = call.handle_at(call.function.request, 0);
    HANDLES.with(|handles| handles.requests.remove(handle));
    call.make((), || call.forward(), || ())
}

/// Room for `length` values, in one of the two places.
#[inline(always)]
fn room<'a, T: Copy + Default>(
    few: &'a mut [T],
    many: &'a mut Vec<T>,
    length: usize,
) -> &'a mut [T] {
    if length > few.len() {
        many.resize(length, T::default());
        many
    } else {
        &mut few[..length]
    }
}

#[inline(always)]
pub fn complete(call: &mut MpiCall) -> i32 {
    let (function, count) = (call.function, count(call));
    let serial = HANDLES.with_plain(|handles| handles.has_requests().then_some(handles.serial));
    let Some(serial) = serial.flatten().filter(|_| count > 0 && call.word(function.request) != 0)
    else {
        return call.make(count, || call.forward(), || ());
    };
    // The call overwrites the handles.
    let (mut few, mut many) = ([0; FEW], Vec::new());
    let handles = room(&mut few, &mut many, count as usize);
    for (index, handle) in handles.iter_mut().enumerate() {
        *handle = call.handle_at(function.request, index);
    }

    let completes_one = function.index.exists() && !function.outcount.exists();
    let (mut few, mut many) = ([Status::default(); FEW], Vec::new());
    if call.word(function.status) == call.mpi.status_ignore {
        let statuses = room(&mut few, &mut many, if completes_one { 1 } else { handles.len() });
        function.status.replace(call.words, statuses.as_mut_ptr() as u64);
    }
    let status = call.make(count, || call.forward(), || ());
    if status != 0 && function.index.exists() {
        std::hint::cold_path();
        forget_failed(call, handles, serial);
    } else if status != 0 || call.has_found(status) {
        let completed = match function.outcount.exists() {
            true => call.int_at(function.outcount, 0).max(0) as usize,
            false if completes_one => 1,
            false => handles.len(),
        };
        for place in 0..completed {
            // `MPI_UNDEFINED` is negative, and so finds no handle.
            let index =
                function.index.exists().then(|| call.int_at(function.index, place) as usize);
            // A call that has failed for one request has still freed those that it has completed.
            if let Some(&handle) = handles.get(index.unwrap_or(place))
                && (status == 0 || call.handle_at(function.request, place) != handle)
            {
                finish(call, handle, serial, place);
            }
        }
    }
    status
}

/// `place` is that of its status.
#[inline(always)]
fn finish(call: &MpiCall, handle: u64, serial: u64, place: usize) {
    let request = HANDLES
        .with_plain(
            #[inline(always)]
            |handles| handles.complete(handle, serial),
        )
        .flatten();
    let Some(Request { mut exchange, comm, cid, is_recorded, is_doubtful, repeat, .. }) = request
    else {
        return;
    };
    if exchange.pattern == Pattern::Receive {
        let status = call.word(call.function.status) + (place * call.mpi.status_size) as u64;
        // SAFETY: the call has completed the receive, and has had a status for it.
        if is_doubtful && unsafe { Question::TestCancelled.answer([status]) } != Some(0) {
            HANDLES.with(|handles| handles.withdraw(comm, &mut exchange));
        } else {
            // SAFETY: as above.
            let (source, bytes) = unsafe { call.mpi.arrival(status) };
            exchange.bytes = bytes;
            if exchange.peer == NO_PEER {
                HANDLES.with(|handles| handles.resolve(comm, &mut exchange, source));
            }
        }
    }
    if is_recorded && exchange.pattern != Pattern::Send {
        let exchange = Exchange { form: Form::Nonblocking, ..exchange };
        call.record(RequestComplete { exchange, repeat, cid });
    }
}

#[inline(always)]
fn forget_failed(call: &MpiCall, before: &[u64], serial: u64) {
    for (index, &handle) in before.iter().enumerate() {
        if call.handle_at(call.function.request, index) != handle {
            HANDLES.with(|handles| handles.complete(handle, serial));
        }
    }
}
