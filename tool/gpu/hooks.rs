//! The functions that we put in the HSA table to see GPU work. They have the runtime's signatures,
//! and each is as safe to call as the function that it stands for.

use std::sync::atomic::Ordering;

use super::copies::{self, Copy};
use super::queue::Cooperative;
use super::rocr::{self, Queue, SUCCESS, Status, rocr};
use super::{Gpu, collector, dispatch};
use crate::capture::{Process, Thread, notice};
use crate::counters;
use crate::hooks::hsa::Tables;
use crate::settings::{Domains, Options, Settings};
use crate::sys::thread::{as_brief_guest, as_guest};
use crate::sys::{elf, lock, lock_soon};

const COOPERATIVE: u32 = 2;

/// `home` is an address inside the runtime's library.
pub fn install(tables: &Tables, home: usize, settings: &Settings) {
    if let Err(function) = rocr::adopt(tables, home) {
        let text = format!(
            "kernels and copies are not recorded: the HSA table has no {function} that we can use"
        );
        return notice("gpu", settings.domains.has(Domains::GPU), &text);
    }
    let Some(gpu) = Process::get().map(Gpu::start) else { return };
    gpu.discover_agents();
    macro_rules! put {
        ($($function:ident),*) => {$(
            tables.slot(stringify!($function)).inspect(|slot| slot.store($function as *const () as usize, Ordering::Release));
        )*};
    }
    put!(hsa_init, hsa_shut_down);
    if !settings.domains.has(Domains::GPU) {
        return;
    }
    gpu.collector.resume();
    put!(hsa_executable_freeze, hsa_executable_destroy, hsa_signal_destroy);
    put!(
        hsa_amd_memory_async_copy,
        hsa_amd_memory_async_copy_on_engine,
        hsa_amd_memory_async_copy_rect
    );
    if settings.domains.has(Domains::COPIES) {
        put!(hsa_amd_profiling_async_copy_enable);
        // SAFETY: the call has no preconditions.
        unsafe { hsa_amd_profiling_async_copy_enable(1) };
    }
    super::newer::hook_copies(tables);
    if !settings.options.has(Options::NO_INTERCEPT) && !counters::owns_queues() {
        super::newer::hook_queues(tables);
        put!(hsa_queue_create, hsa_queue_destroy, hsa_amd_profiling_set_profiler_enabled);
        put!(hsa_signal_store_relaxed, hsa_signal_store_screlease);
        put!(hsa_queue_store_write_index_relaxed, hsa_queue_store_write_index_screlease);
        put!(hsa_queue_add_write_index_relaxed, hsa_queue_add_write_index_scacquire);
        put!(hsa_queue_add_write_index_screlease, hsa_queue_add_write_index_scacq_screl);
        put!(hsa_queue_cas_write_index_relaxed, hsa_queue_cas_write_index_scacquire);
        put!(hsa_queue_cas_write_index_screlease, hsa_queue_cas_write_index_scacq_screl);
    }
}

unsafe extern "C-unwind" fn hsa_init() -> Status {
    // SAFETY: the caller's call.
    let status = unsafe { (rocr().hsa_init)() };
    if status == SUCCESS {
        counters::after_hsa_init();
    }
    status
}

/// The last of these frees every signal and resets the table; only the runtime knows which is the last.
unsafe extern "C-unwind" fn hsa_shut_down() -> Status {
    // SAFETY: the caller's call.
    let shut_down = || unsafe { (rocr().hsa_shut_down)() };
    let Some(gpu) = Gpu::get() else { return shut_down() };
    as_guest(counters::before_hsa_shut_down);
    as_guest(|| collector::settle(gpu, None));
    let mut runtime_is_up = gpu.collector.keep_out();
    as_guest(|| lock_soon(&gpu.flight).map(|mut flight| flight.empty_pool()));
    let status = shut_down();
    if rocr::clock_rate().is_none() {
        runtime_is_up.iter_mut().for_each(|up| **up = false);
        as_guest(|| {
            lock(&gpu.flight).forget_runtime();
            gpu.queues.all().for_each(|queue| queue.close(gpu));
            lock(&gpu.queues.cooperative).clear();
            lock(&gpu.code).clear();
        });
        crate::hooks::hsa::note_shutdown();
    }
    status
}

pub unsafe extern "C-unwind" fn hsa_queue_create(
    agent: u64,
    size: u32,
    kind: u32,
    callback: usize,
    data: usize,
    scratch: u32,
    lds: u32,
    queue: *mut Queue,
) -> Status {
    // SAFETY: the caller's arguments, to functions that take the same.
    let create = |function: unsafe extern "C-unwind" fn(_, _, _, _, _, _, _, _) -> _| unsafe {
        function(agent, size, kind, callback, data, scratch, lds, queue)
    };
    let Some((gpu, agent_id)) =
        Gpu::get().and_then(|gpu| Some((gpu, gpu.agent_id(agent)?))).filter(|_| !queue.is_null())
    else {
        return create(rocr().hsa_queue_create);
    };
    let mut cooperative = (kind == COOPERATIVE).then(|| lock(&gpu.queues.cooperative));
    if let Some(known) =
        cooperative.iter_mut().flat_map(|known| known.iter_mut()).find(|known| known.agent == agent)
    {
        known.users += 1;
        // SAFETY: the caller gave this place for the result.
        unsafe { *queue = known.handle as Queue };
        return SUCCESS;
    }
    // SAFETY: after a success, `queue` holds a new queue that only we know of.
    let adopted =
        |status| status == SUCCESS && unsafe { adopt_or_destroy(gpu, *queue, agent, agent_id) };
    // Another tool's function may make an intercept queue itself; then we join that one.
    if !runtime_creates_queues() && adopted(create(rocr().hsa_queue_create)) {
        // The SDK intercepts the queues when it samples for us too, but then passes packets on as they are.
        if !counters::is_sampling() {
            let text = "another tool intercepts the queues too, so kernel times may be those of its barriers";
            as_guest(|| notice("gpu", false, text));
        }
    } else if !adopted(create(rocr().hsa_amd_queue_intercept_create)) {
        let status = create(rocr().hsa_queue_create);
        if status == SUCCESS {
            as_guest(|| {
                notice(
                    "gpu",
                    true,
                    "a queue could not be intercepted, so its kernels are not recorded",
                )
            });
        }
        return status;
    }
    // SAFETY: as above.
    let handle = unsafe { *queue } as usize;
    cooperative.iter_mut().for_each(|known| known.push(Cooperative { agent, handle, users: 1 }));
    SUCCESS
}

/// Puts our handler on a new intercept queue. Any other queue is destroyed.
///
/// # Safety
/// `handle` must be a queue that nobody uses yet.
pub unsafe fn adopt_or_destroy(gpu: &Gpu, handle: Queue, agent: u64, agent_id: u32) -> bool {
    // SAFETY: by the caller's promise; the handler's argument is never freed.
    unsafe {
        let register = |queue: &super::queue::Queue| {
            let argument = std::ptr::from_ref(queue).cast_mut().cast();
            (rocr().hsa_amd_queue_intercept_register)(handle, dispatch::intercept, argument)
                == SUCCESS
        };
        let queue = as_guest(|| gpu.queues.add(gpu, handle, agent, agent_id)).flatten();
        if queue.is_some_and(register) {
            (rocr().hsa_amd_profiling_set_profiler_enabled)(handle, 1);
            return true;
        }
        as_guest(|| queue.inspect(|queue| queue.close(gpu)));
        (rocr().hsa_queue_destroy)(handle);
        false
    }
}

pub unsafe extern "C-unwind" fn hsa_queue_destroy(handle: Queue) -> Status {
    if let Some((gpu, queue)) = tracked(handle) {
        let stop_tracking = || {
            as_guest(|| {
                collector::settle(gpu, Some(queue));
                queue.close(gpu);
                gpu.collector.wake(gpu);
            })
        };
        let mut cooperative = lock(&gpu.queues.cooperative);
        if let Some(place) = cooperative.iter().position(|known| known.handle == handle as usize) {
            cooperative[place].users = cooperative[place].users.saturating_sub(1);
            if cooperative[place].users == 0 && runtime_creates_queues() {
                stop_tracking();
                release_cooperative(cooperative.swap_remove(place).agent);
            }
            return SUCCESS;
        }
        drop(cooperative);
        stop_tracking();
    }
    // SAFETY: the caller's call.
    unsafe { (rocr().hsa_queue_destroy)(handle) }
}

/// False if another tool has put its own function in the table.
fn runtime_creates_queues() -> bool {
    elf::containing(rocr().hsa_queue_create as usize)
        .is_some_and(|library| library.contains(rocr().home, 0))
}

/// Gives up our wrapper's hold on an agent's cooperative queue; ROCm 7.2 crashes in its shutdown if
/// that queue is still there. Destroying the wrapper would free the queue behind the agent's back,
/// so it is left, and the hold is given up through the queue's own handle.
fn release_cooperative(agent: u64) {
    let mut queue = std::ptr::null_mut::<()>() as Queue;
    // SAFETY: the runtime counts the holds on this queue: the wrapper's, and the one taken here.
    unsafe {
        let create = rocr().hsa_queue_create;
        if create(agent, 64, COOPERATIVE, 0, 0, 0, 0, &mut queue) == SUCCESS {
            (rocr().hsa_queue_destroy)(queue);
            (rocr().hsa_queue_destroy)(queue);
        }
    }
}

#[inline]
fn tracked(handle: Queue) -> Option<(&'static Gpu, &'static super::queue::Queue)> {
    let gpu = Gpu::get()?;
    Some((gpu, gpu.queues.by_handle(handle)?))
}

unsafe extern "C-unwind" fn hsa_amd_profiling_set_profiler_enabled(
    handle: Queue,
    enable: i32,
) -> Status {
    // SAFETY: the caller's call.
    unsafe {
        (rocr().hsa_amd_profiling_set_profiler_enabled)(
            handle,
            if tracked(handle).is_some() { 1 } else { enable },
        )
    }
}

/// HIP switches this off between its own measurements.
unsafe extern "C-unwind" fn hsa_amd_profiling_async_copy_enable(_enable: u8) -> Status {
    // SAFETY: the caller's call.
    unsafe { (rocr().hsa_amd_profiling_async_copy_enable)(1) }
}

macro_rules! doorbells {
    ($($name:ident)*) => {$(
        unsafe extern "C-unwind" fn $name(signal: u64, value: i64) {
            let queue = Gpu::get().and_then(|gpu| Some((gpu, gpu.queues.by_doorbell(signal)?)));
            if queue.is_some_and(|(gpu, queue)| as_brief_guest(|| queue.ring(gpu)) == Some(true)) {
                Thread::known().inspect(|thread| thread.reserved_id.set(0));
            } else {
                // SAFETY: the caller's call.
                unsafe { (rocr().$name)(signal, value) }
            }
        }
    )*};
}
doorbells!(hsa_signal_store_relaxed hsa_signal_store_screlease);

/// Defines functions that move a queue's write index; `$packets` says which packets the call reserved.
macro_rules! reservations {
    ($($name:ident)*: $arguments:tt -> $result:ty = $packets:expr) => {
        $(reservations!(@one $name $arguments -> $result = $packets);)*
    };
    (@one $name:ident ($($argument:ident),*) -> $result:ty = $packets:expr) => {
        unsafe extern "C-unwind" fn $name(handle: Queue, $($argument: u64),*) -> $result {
            // SAFETY: the caller's call, and its queue.
            let (call, before) = unsafe {
                (|| (rocr().$name)(handle, $($argument),*), || (rocr().hsa_queue_load_write_index_scacquire)(handle))
            };
            let Some((_, queue)) = tracked(handle) else { return call() };
            queue.reserving(|| $packets(call, before, $($argument),*))
        }
    };
}

fn stored(
    call: impl FnOnce(),
    before: impl FnOnce() -> u64,
    value: u64,
) -> ((), std::ops::Range<u64>) {
    let first = before();
    (call(), first..value)
}

fn added(
    call: impl FnOnce() -> u64,
    _: impl FnOnce() -> u64,
    count: u64,
) -> (u64, std::ops::Range<u64>) {
    let first = call();
    (first, first..first.wrapping_add(count))
}

fn swapped(
    call: impl FnOnce() -> u64,
    _: impl FnOnce() -> u64,
    expected: u64,
    value: u64,
) -> (u64, std::ops::Range<u64>) {
    let found = call();
    (found, found..if found == expected { value } else { found })
}

reservations!(hsa_queue_store_write_index_relaxed hsa_queue_store_write_index_screlease: (value) -> () = stored);
reservations!(hsa_queue_add_write_index_relaxed hsa_queue_add_write_index_scacquire
    hsa_queue_add_write_index_screlease hsa_queue_add_write_index_scacq_screl: (count) -> u64 = added);
reservations!(hsa_queue_cas_write_index_relaxed hsa_queue_cas_write_index_scacquire
    hsa_queue_cas_write_index_screlease hsa_queue_cas_write_index_scacq_screl: (expected, value) -> u64 = swapped);

unsafe extern "C-unwind" fn hsa_signal_destroy(signal: u64) -> Status {
    Gpu::get().and_then(|gpu| as_guest(|| lock(&gpu.flight).release(signal)));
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
        copies::trace(signal, |gpu| Copy::between(gpu, from_agent, to_agent, bytes), start)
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
        copies::trace(signal, |gpu| Copy::between(gpu, from_agent, to_agent, bytes), start)
    }
}

unsafe extern "C-unwind" fn hsa_amd_memory_async_copy_rect(
    to: usize,
    to_offset: usize,
    from: usize,
    from_offset: usize,
    range: *const [u32; 3],
    agent: u64,
    direction: u32,
    waits: u32,
    wait_list: usize,
    signal: u64,
) -> Status {
    // SAFETY: the caller's call, with its signal or a substitute. The runtime reads `range` too, unless it is null.
    unsafe {
        let bytes = range.as_ref().map_or(0, |range| {
            range.iter().fold(1u64, |product, &side| product.wrapping_mul(side.into()))
        });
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
        copies::trace(signal, |gpu| Copy::on(gpu, agent, direction, bytes), start)
    }
}
