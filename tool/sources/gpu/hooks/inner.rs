//! The hooks that lie next to the runtime, so that they also see what other tools ask of it.

use std::sync::atomic::Ordering::Release;

use crate::runtime::hsa::Tables;
use crate::settings::Domains;
use crate::sources::gpu::Gpu;
use crate::sources::gpu::copies::{self, Copy};
use crate::sources::gpu::layers;
use crate::sources::gpu::queues::{self, LastHandler};
use crate::sources::gpu::rocr::{Queue, SUCCESS, Status, rocr};
use crate::sys::memory;
use crate::sys::thread::{as_guest, as_sole_guest};

pub fn install(tables: &Tables) {
    macro_rules! put {
        ($($function:ident),*) => {$(
            if let Some(slot) = tables.slot(stringify!($function)) {
                slot.store($function as *const () as usize, Release);
            }
        )*};
    }
    put!(hsa_queue_create, hsa_amd_queue_intercept_create, hsa_queue_destroy);
    put!(hsa_amd_profiling_set_profiler_enabled, hsa_amd_profiling_async_copy_enable);
    put!(hsa_signal_create, hsa_amd_signal_create, hsa_signal_destroy);
    put!(hsa_executable_freeze, hsa_executable_destroy);
    put!(
        hsa_amd_memory_async_copy,
        hsa_amd_memory_async_copy_on_engine,
        hsa_amd_memory_async_copy_rect
    );
}

macro_rules! queue_makers {
    ($($name:ident: $last:expr),*) => {$(
        unsafe extern "C-unwind" fn $name(
            agent: u64,
            size: u32,
            kind: u32,
            callback: usize,
            data: usize,
            scratch: u32,
            lds: u32,
            queue: *mut Queue,
        ) -> Status {
            // Every tool that the runtime loads is there by the time of the first queue.
            layers::regain_top();
            // SAFETY: the caller's call. After a success, `queue` holds the new queue.
            unsafe {
                let status = (rocr().$name)(agent, size, kind, callback, data, scratch, lds, queue);
                if status == SUCCESS && let Some(gpu) = Gpu::get() {
                    as_guest(|| gpu.adopt(*queue, agent, $last));
                }
                status
            }
        }
    )*};
}
// Only a tool below us can make the first give an intercept queue.
queue_makers!(hsa_queue_create: LastHandler::Theirs, hsa_amd_queue_intercept_create: LastHandler::Ours);

/// The runtime answers a bad handle with an error, so we must not fault on it.
fn doorbell_of(handle: Queue) -> Option<u64> {
    // SAFETY: a queue is not unmapped during a call that names it, and it was just probed.
    unsafe { memory::bytes(handle as usize, 24).map(|_| (*handle).doorbell) }
}

unsafe extern "C-unwind" fn hsa_queue_destroy(handle: Queue) -> Status {
    // SAFETY: the caller's call.
    let destroy = || unsafe { (rocr().hsa_queue_destroy)(handle) };
    match Gpu::get().zip(doorbell_of(handle)) {
        Some((gpu, doorbell)) => gpu.disown(doorbell, destroy),
        None => destroy(),
    }
}

unsafe extern "C-unwind" fn hsa_amd_profiling_set_profiler_enabled(
    handle: Queue,
    enable: i32,
) -> Status {
    let enable = if doorbell_of(handle).is_some_and(queues::is_doorbell) { 1 } else { enable };
    // SAFETY: the caller's call.
    unsafe { (rocr().hsa_amd_profiling_set_profiler_enabled)(handle, enable) }
}

/// HIP switches this off between its own measurements.
unsafe extern "C-unwind" fn hsa_amd_profiling_async_copy_enable(enable: u8) -> Status {
    let is_needed = Gpu::get().is_some_and(|gpu| gpu.records(Domains::COPIES));
    // SAFETY: the caller's call.
    unsafe { (rocr().hsa_amd_profiling_async_copy_enable)(if is_needed { 1 } else { enable }) }
}

unsafe extern "C-unwind" fn hsa_signal_create(
    value: i64,
    consumers: u32,
    list: usize,
    signal: *mut u64,
) -> Status {
    // SAFETY: the caller's call, and its place for the result.
    unsafe { note_signal((rocr().hsa_signal_create)(value, consumers, list, signal), signal) }
}

unsafe extern "C-unwind" fn hsa_amd_signal_create(
    value: i64,
    consumers: u32,
    list: usize,
    attributes: u64,
    signal: *mut u64,
) -> Status {
    /// Another process may use such a signal again, and we would not see that coming.
    const IPC: u64 = 2;
    // SAFETY: as above.
    unsafe {
        let status = (rocr().hsa_amd_signal_create)(value, consumers, list, attributes, signal);
        if attributes & IPC == 0 { note_signal(status, signal) } else { status }
    }
}

/// # Safety
/// After a success, `signal` must hold a new signal.
unsafe fn note_signal(status: Status, signal: *const u64) -> Status {
    if status == SUCCESS
        && let Some(gpu) = Gpu::get()
    {
        // SAFETY: by the caller's promise.
        as_sole_guest(|| gpu.signals.add(unsafe { *signal }));
    }
    status
}

unsafe extern "C-unwind" fn hsa_signal_destroy(signal: u64) -> Status {
    if Gpu::get().and_then(|gpu| as_sole_guest(|| gpu.signals.remove(signal))) == Some(false) {
        return SUCCESS;
    }
    // SAFETY: the caller's call.
    unsafe { (rocr().hsa_signal_destroy)(signal) }
}

unsafe extern "C-unwind" fn hsa_executable_freeze(executable: u64, options: usize) -> Status {
    // SAFETY: the caller's call.
    let status = unsafe { (rocr().hsa_executable_freeze)(executable, options) };
    // SAFETY: the runtime has just accepted the executable.
    Gpu::get()
        .filter(|_| status == SUCCESS)
        .and_then(|gpu| as_guest(|| unsafe { gpu.code_loaded(executable) }));
    status
}

unsafe extern "C-unwind" fn hsa_executable_destroy(executable: u64) -> Status {
    Gpu::get().and_then(|gpu| as_guest(|| gpu.code_unloaded(executable)));
    // SAFETY: the caller's call.
    unsafe { (rocr().hsa_executable_destroy)(executable) }
}

unsafe extern "C-unwind" fn hsa_amd_memory_async_copy(
    to: u64,
    to_agent: u64,
    from: u64,
    from_agent: u64,
    bytes: u64,
    waits: u32,
    wait_list: usize,
    signal: u64,
) -> Status {
    // SAFETY: the caller's call, with its signal or a substitute.
    unsafe {
        let start = |signal| {
            (rocr().hsa_amd_memory_async_copy)(
                to, to_agent, from, from_agent, bytes, waits, wait_list, signal,
            )
        };
        copies::trace(
            signal,
            (waits, wait_list),
            |gpu| Copy::at(gpu, [from_agent, from], [to_agent, to], bytes),
            start,
        )
    }
}

unsafe extern "C-unwind" fn hsa_amd_memory_async_copy_on_engine(
    to: u64,
    to_agent: u64,
    from: u64,
    from_agent: u64,
    bytes: u64,
    waits: u32,
    wait_list: usize,
    signal: u64,
    engine: u32,
    force: u8,
) -> Status {
    type Function =
        unsafe extern "C-unwind" fn(u64, u64, u64, u64, u64, u32, usize, u64, u32, u8) -> Status;
    // SAFETY: the caller's call, with its signal or a substitute. We are in the slot only if the runtime has it.
    unsafe {
        let function =
            std::mem::transmute::<usize, Function>(rocr().hsa_amd_memory_async_copy_on_engine);
        let start = |signal| {
            function(to, to_agent, from, from_agent, bytes, waits, wait_list, signal, engine, force)
        };
        copies::trace(
            signal,
            (waits, wait_list),
            |gpu| Copy::at(gpu, [from_agent, from], [to_agent, to], bytes),
            start,
        )
    }
}

unsafe extern "C-unwind" fn hsa_amd_memory_async_copy_rect(
    to: *const u64,
    to_offset: usize,
    from: *const u64,
    from_offset: usize,
    range: *const [u32; 3],
    agent: u64,
    direction: u32,
    waits: u32,
    wait_list: usize,
    signal: u64,
) -> Status {
    // SAFETY: the caller's call, with its signal or a substitute. The runtime reads `range` and
    // the two pitched pointers too, unless they are null.
    unsafe {
        let bytes = range.as_ref().map_or(0, |range| {
            range.iter().fold(1u64, |product, &side| product.wrapping_mul(side.into()))
        });
        let base = |pitched: *const u64| pitched.as_ref().copied().unwrap_or(0);
        let function = rocr().hsa_amd_memory_async_copy_rect;
        let start = |signal| {
            function(
                to,
                to_offset,
                from,
                from_offset,
                range,
                agent,
                direction,
                waits,
                wait_list,
                signal,
            )
        };
        copies::trace(
            signal,
            (waits, wait_list),
            |gpu| Copy::at(gpu, [agent, base(from)], [agent, base(to)], bytes),
            start,
        )
    }
}
