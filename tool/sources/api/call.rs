//! What a wrapper does around the runtime's function. There is one module for each kind of call.
//!
//! Each has `enter`, which either makes the call with little or nothing around it or goes on to `trace`.

use crate::apis::ApiId;
use crate::capture::origin::Origin;
use crate::capture::scoped::Scoped;
use crate::capture::streams::StreamKind;
use crate::capture::{Thread, gate};
use crate::format::events::NO_STREAM;
use crate::format::labels::Transfer;
use crate::format::payload::Payload;
use crate::settings::Domains;
pub use crate::sources::communication::rccl;
use crate::sources::gpu::launches;
use crate::sources::gpu::layers;
use crate::sources::observer::{caller, is_outside};
use crate::sources::{context, graphs, roctx};
use crate::sys::{memory, stack};

const MAX_ARGUMENT: usize = 1024;

/// What a call's arguments say of its work: the HIP stream, and the direction and size of a copy.
type Work = (u64, Transfer, u64);

/// Keeps out what the library calls of itself, for as long as the result is held.
#[inline(always)]
fn go_inside(thread: &Thread, api: ApiId) -> Option<Scoped<'_, usize>> {
    (!api.row().records_own_calls).then(|| Scoped::new(thread.inside(api), stack::frame()))
}

#[inline(always)]
fn record<R, E: Payload>(
    thread: &Thread,
    (api, cid): (ApiId, u16),
    arguments: impl Payload,
    call: impl FnOnce() -> R,
    results: impl FnOnce(&R) -> E,
) -> R {
    thread.record_call((StreamKind::of(api), cid), arguments, call, (results, E::fixed_size()))
}

/// A call that queues no GPU work.
pub mod plain {
    use super::*;

    #[inline(always)]
    pub fn enter<R>(call: impl FnOnce() -> R, trace: impl FnOnce() -> R) -> R {
        if gate::is_open() { trace() } else { call() }
    }

    /// A forked child learns only from its first call that it is paused.
    #[cold]
    fn first_call() -> Option<&'static Thread> {
        Thread::current().filter(|_| gate::is_open())
    }

    #[inline]
    pub fn trace<R, B: Payload, E: Payload>(
        function: (ApiId, u16),
        arguments: impl FnOnce() -> B,
        call: impl FnOnce() -> R,
        results: impl FnOnce(&R) -> E,
    ) -> R {
        let Some(thread) =
            Thread::known().or_else(first_call).filter(|thread| is_outside(thread, function.0))
        else {
            return call();
        };
        let _inside = go_inside(thread, function.0);
        record(thread, function, arguments(), call, results)
    }
}

/// A call that can queue GPU work. It runs even while paused, so that its work stays out with it.
pub mod queuing {
    use super::*;

    #[inline(always)]
    pub fn enter<R>(_: impl FnOnce() -> R, trace: impl FnOnce() -> R) -> R {
        trace()
    }

    #[inline]
    pub fn trace<R, B: Payload, E: Payload>(
        function: (ApiId, u16),
        work: Work,
        arguments: impl FnOnce() -> B,
        call: impl FnOnce() -> R,
        results: impl FnOnce(&R) -> E,
    ) -> R {
        let Some(thread) = caller(function.0) else { return call() };
        within(thread, (function, true), work, arguments, |_| call(), results)
    }

    /// `call` is told whether its work is recorded. The call itself is only if it `is_selected`.
    #[inline(always)]
    pub(super) fn within<R, B: Payload, E: Payload>(
        thread: &Thread,
        (function, is_selected): ((ApiId, u16), bool),
        (stream, direction, bytes): Work,
        arguments: impl FnOnce() -> B,
        call: impl FnOnce(bool) -> R,
        results: impl FnOnce(&R) -> E,
    ) -> R {
        let is_hip = function.0 == ApiId::HIP;
        let (origin, _origin) = match thread.origin.get() {
            // A HIP call inside another is a signal handler's.
            Some(outer) if !is_hip => (outer, None),
            outer => {
                let origin = thread.new_origin(thread.new_id());
                let origin = if is_hip { origin.of_hip(direction, bytes) } else { origin };
                if origin.is_recorded() {
                    context::note_launch(thread, origin.correlation_id, stream);
                }
                thread.origin.set(Some(origin));
                (origin, Some(Scoped(&thread.origin, outer)))
            }
        };
        let _inside = go_inside(thread, function.0);
        let call = || call(origin.is_recorded());
        if origin.is_recorded()
            && is_selected
            && (!is_hip || thread.process.settings.domains.intersects(Domains::HIP_RUNTIME))
        {
            record(thread, function, (origin.correlation_id, arguments()), call, results)
        } else {
            roctx::note_launch(thread, origin.correlation_id);
            call()
        }
    }
}

/// A HIP call that has dispatched a kernel if it succeeds, unless its stream is being captured.
pub mod launching {
    use super::*;

    /// A launch that writes no event needs only its origin.
    #[inline(always)]
    pub fn enter(stream: u64, call: impl FnOnce() -> i32, trace: impl FnOnce() -> i32) -> i32 {
        let is_outermost = |thread: &&Thread| {
            thread.inside(ApiId::HIP).get() == 0 && thread.origin.get().is_none()
        };
        let Some(thread) = Thread::known().filter(is_outermost) else { return trace() };
        let inside = |origin| {
            thread.origin.set(Some(origin));
            thread.inside(ApiId::HIP).set(stack::frame());
            (Scoped(&thread.origin, None), Scoped(thread.inside(ApiId::HIP), 0))
        };
        if !gate::is_open() {
            let _inside = inside(Origin::unrecorded());
            return call();
        }
        let process = thread.process;
        let has_no_event = !process.settings.domains.intersects(Domains::HIP_RUNTIME)
            && !roctx::has_open_ranges(process)
            && context::is_noted(thread, stream);
        let Some(id) = (has_no_event && layers::is_on_top()).then(|| thread.ready_id()).flatten()
        else {
            return trace();
        };
        let _inside = inside(Origin::with_state(id, thread.tid(), true, true));
        expect_kernel(thread, call)
    }

    #[inline(always)]
    fn expect_kernel(thread: &Thread, call: impl FnOnce() -> i32) -> i32 {
        thread.has_dispatched.set(false);
        let status = call();
        if !thread.has_dispatched.get() && status == 0 {
            launches::note_launch_without_kernel();
            // Were this `status`, every launch would save a register to keep it in.
            return std::hint::black_box(0);
        }
        status
    }

    #[inline]
    pub fn trace<B: Payload, E: Payload>(
        function: (ApiId, u16),
        stream: u64,
        arguments: impl FnOnce() -> B,
        call: impl FnOnce() -> i32,
        results: impl FnOnce(&i32) -> E,
    ) -> i32 {
        let Some(thread) = caller(function.0) else { return call() };
        let launch = |is_recorded| {
            if !layers::is_on_top() {
                layers::regain_top();
            }
            if is_recorded { expect_kernel(thread, call) } else { call() }
        };
        queuing::within(
            thread,
            (function, true),
            (stream, Transfer::Undirected, 0),
            arguments,
            launch,
            results,
        )
    }
}

/// A HIP call that begins or ends the capture of a stream into a graph. It is wrapped even if it is
/// not to be recorded, since launches dispatch nothing in between.
pub mod capturing {
    pub use super::queuing::enter;
    use super::*;

    /// `hipErrorStreamCaptureInvalidated` and `hipErrorStreamCaptureUnjoined`.
    const ENDED_IN_ERROR: [i32; 2] = [901, 904];

    pub fn trace<B: Payload, E: Payload>(
        function: (ApiId, u16),
        (name, begins): (&str, bool),
        arguments: impl FnOnce() -> B,
        call: impl FnOnce() -> i32,
        results: impl FnOnce(&i32) -> E,
    ) -> i32 {
        let Some(thread) = caller(function.0) else { return call() };
        let settings = thread.process.settings;
        let status = if gate::is_open()
            && settings.domains.intersects(Domains::HIP_RUNTIME)
            && settings.selects(name)
        {
            plain::trace(function, arguments, call, results)
        } else {
            let _inside = go_inside(thread, function.0);
            call()
        };
        if status == 0 || (!begins && ENDED_IN_ERROR.contains(&status)) {
            launches::note_capture(begins);
        }
        status
    }
}

/// A launch of a graph. It is wrapped even if it is not to be recorded, so that all the work of a
/// replay has one correlation id.
pub mod replaying {
    pub use super::queuing::enter;
    use super::*;

    pub fn trace<B: Payload, E: Payload>(
        function: (ApiId, u16),
        (name, graph, stream): (&str, u64, u64),
        arguments: impl FnOnce() -> B,
        call: impl FnOnce() -> i32,
        results: impl FnOnce(&i32) -> E,
    ) -> i32 {
        let Some(thread) = caller(function.0) else { return call() };
        let replay = |_| {
            graphs::note_replay(thread, graph);
            call()
        };
        let function = (function, thread.process.settings.selects(name));
        let work = (stream, Transfer::Undirected, 0);
        queuing::within(thread, function, work, arguments, replay, results)
    }
}

/// A launch, copy or fill that becomes a node if its stream is being captured. It has no events.
pub mod capturable {
    use super::*;

    #[inline(always)]
    pub fn enter(call: impl FnOnce() -> i32, trace: impl FnOnce() -> i32) -> i32 {
        if launches::is_capturing() { trace() } else { call() }
    }

    #[inline(always)]
    pub fn trace(
        (stream, is_launch, bytes): (u64, bool, u64),
        _arguments: (),
        call: impl FnOnce() -> i32,
        _results: (),
    ) -> i32 {
        let status = call();
        if status == 0
            && let Some(thread) = Thread::current()
        {
            graphs::note_captured(thread, stream, is_launch, bytes);
        }
        status
    }
}

/// A store to a signal, which launches the reserved packets if the signal is a queue's doorbell.
pub mod doorbell {
    pub use super::plain::enter;
    use super::*;

    #[inline]
    pub fn trace<R, B: Payload, E: Payload>(
        function: (ApiId, u16),
        signal: u64,
        arguments: impl FnOnce() -> B,
        call: impl FnOnce() -> R,
        results: impl FnOnce(&R) -> E,
    ) -> R {
        let Some(thread) = caller(function.0) else { return call() };
        let correlation_id = if crate::sources::gpu::is_doorbell(signal) {
            launches::packet_origin(thread).correlation_id
        } else {
            0
        };
        record(thread, function, (correlation_id, arguments()), call, results)
    }
}

/// A string argument. The runtime may reject a bad pointer unread, so we must not fault on it.
///
/// # Safety
/// The program must not unmap the string during its call.
#[inline(never)]
#[expect(unsafe_code)]
pub unsafe fn string<'a>(address: u64) -> &'a [u8] {
    let address = address as usize;
    // SAFETY: the address is probed first.
    unsafe {
        memory::c_string(
            if address != 0 && memory::is_readable(address) { address } else { 0 },
            MAX_ARGUMENT,
        )
    }
}

/// What a call has stored through a pointer, or 0 if it failed.
///
/// # Safety
/// After a success, `address` must be null or point to a `T`.
#[inline]
#[expect(unsafe_code)]
pub unsafe fn result<T: Default>(status: i32, address: u64) -> T {
    if status == 0 && address != 0 {
        // SAFETY: the runtime has just written there.
        unsafe { (address as *const T).read_unaligned() }
    } else {
        T::default()
    }
}

/// The stream in a `hipLaunchConfig_t` or a `HIP_LAUNCH_CONFIG`, which have it at the same place.
///
/// # Safety
/// `config` must be null or point to one, as HIP too demands.
#[inline(always)]
#[expect(unsafe_code)]
pub unsafe fn configured_stream(config: u64) -> u64 {
    const OFFSET: u64 = 32;
    // SAFETY: by the caller's promise.
    if config == 0 { NO_STREAM } else { unsafe { ((config + OFFSET) as *const u64).read() } }
}

/// The product of the `size_t` members at `offsets` of a structure; 0 if it cannot be read.
///
/// # Safety
/// The program must not unmap the structure during its call.
#[inline(never)]
#[expect(unsafe_code)]
pub unsafe fn volume(address: u64, offsets: &[usize]) -> u64 {
    // SAFETY: passed on to the caller.
    let structure =
        unsafe { memory::bytes(address as usize, offsets.iter().max().map_or(0, |last| last + 8)) };
    let member =
        |offset: &usize| structure?.get(*offset..)?.first_chunk().copied().map(u64::from_le_bytes);
    offsets.iter().fold(1, |product: u64, offset| product.wrapping_mul(member(offset).unwrap_or(0)))
}
