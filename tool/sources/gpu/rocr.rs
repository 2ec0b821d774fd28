//! The HSA runtime's own functions, as they were before we hooked them. Calls made through these
//! are not recorded.

use std::ffi::c_void;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::packet::Packet;
use crate::runtime::hsa::Tables;
use crate::sys::elf;

pub type Status = i32;
pub const SUCCESS: Status = 0;

/// The public head of a queue (`hsa_queue_t`).
#[repr(C)]
pub struct HsaQueue {
    kind: u32,
    features: u32,
    pub ring: *mut Packet,
    pub doorbell: u64,
    pub size: u32,
    reserved: u32,
    pub id: u64,
}

pub type Queue = *mut HsaQueue;
pub type PacketWriter = unsafe extern "C-unwind" fn(*const Packet, u64);
pub type Interceptor =
    unsafe extern "C-unwind" fn(*const Packet, u64, u64, *mut c_void, PacketWriter);
pub type Visitor = extern "C" fn(u64, u64, *mut c_void) -> Status;
pub type HandleVisitor = extern "C" fn(u64, *mut c_void) -> Status;
pub type Allocator = unsafe extern "C" fn(usize) -> *mut c_void;

macro_rules! functions {
    ($($name:ident($($type:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Rocr {
            $(pub $name: unsafe extern "C-unwind" fn($($type),*) $(-> $result)?,)*
            /// From ROCm 5.6.
            pub hsa_amd_memory_async_copy_on_engine: usize,
            /// From ROCm 6.0.
            hsa_amd_vmem_get_alloc_properties_from_handle: usize,
            /// Whether it stamps the signal of a copy between two CPUs, as it does from ROCm 6.0.
            pub times_cpu_copies: bool,
            /// An address inside the runtime's library.
            pub home: usize,
        }

        impl Rocr {
            /// Fails with the name of a function that the runtime lacks.
            fn read(tables: &Tables, home: usize) -> Result<Self, &'static str> {
                let address = |name| tables.slot(name).map(|slot| slot.load(Ordering::Acquire)).ok_or(name);
                Ok(Self {
                    // SAFETY: the slot of that name holds a function of this type.
                    $($name: unsafe {
                        std::mem::transmute::<usize, unsafe extern "C-unwind" fn($($type),*) $(-> $result)?>(address(stringify!($name))?)
                    },)*
                    hsa_amd_memory_async_copy_on_engine: address("hsa_amd_memory_async_copy_on_engine").unwrap_or(0),
                    hsa_amd_vmem_get_alloc_properties_from_handle: address("hsa_amd_vmem_get_alloc_properties_from_handle").unwrap_or(0),
                    times_cpu_copies: address("hsa_amd_vmem_map").is_ok(),
                    home,
                })
            }
        }
    };
}

functions! {
    hsa_system_get_info(u32, *mut c_void) -> Status;
    hsa_system_get_major_extension_table(u16, u16, usize, *mut c_void) -> Status;
    hsa_iterate_agents(HandleVisitor, *mut c_void) -> Status;
    hsa_agent_get_info(u64, u32, *mut c_void) -> Status;
    hsa_queue_create(u64, u32, u32, usize, usize, u32, u32, *mut Queue) -> Status;
    hsa_queue_destroy(Queue) -> Status;
    hsa_queue_add_write_index_screlease(Queue, u64) -> u64;
    hsa_signal_create(i64, u32, usize, *mut u64) -> Status;
    hsa_signal_destroy(u64) -> Status;
    hsa_signal_store_screlease(u64, i64);
    hsa_executable_freeze(u64, usize) -> Status;
    hsa_executable_destroy(u64) -> Status;
    hsa_executable_iterate_symbols(u64, Visitor, *mut c_void) -> Status;
    hsa_executable_symbol_get_info(u64, u32, *mut c_void) -> Status;
    hsa_amd_async_function(extern "C" fn(usize), usize) -> Status;
    hsa_amd_signal_create(i64, u32, usize, u64, *mut u64) -> Status;
    hsa_amd_queue_intercept_create(u64, u32, u32, usize, usize, u32, u32, *mut Queue) -> Status;
    hsa_amd_queue_intercept_register(Queue, Interceptor, *mut c_void) -> Status;
    hsa_amd_profiling_set_profiler_enabled(Queue, i32) -> Status;
    hsa_amd_profiling_async_copy_enable(u8) -> Status;
    hsa_amd_profiling_get_async_copy_time(u64, *mut [u64; 2]) -> Status;
    hsa_amd_profiling_convert_tick_to_system_domain(u64, u64, *mut u64) -> Status;
    hsa_amd_agent_iterate_memory_pools(u64, HandleVisitor, *mut c_void) -> Status;
    hsa_amd_memory_pool_get_info(u64, u32, *mut c_void) -> Status;
    hsa_amd_pointer_info(u64, *mut c_void, Option<Allocator>, *mut u32, *mut *mut u64) -> Status;
    hsa_amd_svm_attributes_get(u64, usize, *mut [u64; 2], usize) -> Status;
    hsa_amd_memory_async_copy(u64, u64, u64, u64, u64, u32, usize, u64) -> Status;
    hsa_amd_memory_async_copy_rect(*const u64, usize, *const u64, usize, *const [u32; 3], u64, u32, u32, usize, u64) -> Status;
}

static ROCR: AtomicPtr<Rocr> = AtomicPtr::new(std::ptr::null_mut());

/// Remembers the functions, before any hook that needs them is installed.
pub fn adopt(tables: &Tables, home: usize) -> Result<(), &'static str> {
    ROCR.store(Box::leak(Box::new(Rocr::read(tables, home)?)), Ordering::Release);
    Ok(())
}

/// A function that we need, if the table does not have it.
pub fn lacking(tables: &Tables) -> Option<&'static str> {
    Rocr::read(tables, 0).err()
}

#[inline(always)]
pub fn rocr() -> &'static Rocr {
    // SAFETY: all callers run only after `adopt`, which stored a leaked value.
    unsafe { &*ROCR.load(Ordering::Acquire) }
}

/// False for a function that another tool has put in the table.
pub fn is_runtimes(function: usize) -> bool {
    elf::containing(function).is_some_and(|library| library.contains(rocr().home, 0))
}

/// Asks one of the `*_get_info` functions for an attribute.
///
/// # Safety
/// `ask` must write no more than a `T`, and leave a valid one.
pub unsafe fn info<T>(mut value: T, ask: impl FnOnce(*mut c_void) -> Status) -> Option<T> {
    (ask((&raw mut value).cast()) == SUCCESS).then_some(value)
}

/// The ticks per second of HSA's system clock; `None` once the runtime has shut down.
pub fn clock_rate() -> Option<u64> {
    const TIMESTAMP_FREQUENCY: u32 = 3;
    // SAFETY: the attribute is 64 bits.
    unsafe { info(0u64, |value| (rocr().hsa_system_get_info)(TIMESTAMP_FREQUENCY, value)) }
}

/// Converts a GPU's tick to the system clock. It must not be from before the runtime's start.
pub fn system_time(agent: u64, tick: u64) -> u64 {
    let mut time = 0;
    // SAFETY: the agent is the runtime's, and `time` is a valid place for the result.
    unsafe { (rocr().hsa_amd_profiling_convert_tick_to_system_domain)(agent, tick, &mut time) };
    time
}

/// The pool of a handle of the virtual memory API, if the runtime knows it.
pub fn pool_of(handle: u64) -> Option<u64> {
    type Ask = Option<unsafe extern "C-unwind" fn(u64, *mut u64, *mut u32) -> Status>;
    let (function, mut pool, mut kind) =
        (rocr().hsa_amd_vmem_get_alloc_properties_from_handle, 0, 0);
    // SAFETY: the slot is 0 or holds a function of this type, which checks the handle.
    let status =
        unsafe { std::mem::transmute::<usize, Ask>(function)?(handle, &mut pool, &mut kind) };
    (status == SUCCESS && pool != 0).then_some(pool)
}

/// The memory pools of an agent.
pub fn pools(agent: u64) -> Vec<u64> {
    // SAFETY: the runtime checks the agent, and the visitor matches its argument.
    handles(|visit, list| unsafe {
        (rocr().hsa_amd_agent_iterate_memory_pools)(agent, visit, list)
    })
}

extern "C" fn push(handle: u64, handles: *mut c_void) -> Status {
    // SAFETY: the pointer is to the vector of `handles`.
    unsafe { &mut *handles.cast::<Vec<u64>>() }.push(handle);
    SUCCESS
}

/// Collects the handles that an iterating function of the runtime visits.
pub fn handles(iterate: impl FnOnce(HandleVisitor, *mut c_void) -> Status) -> Vec<u64> {
    let mut handles = Vec::new();
    iterate(push, (&raw mut handles).cast());
    handles
}

/// The same for a function that also gives the visitor each handle's parent.
pub fn collect(iterate: impl FnOnce(Visitor, *mut c_void) -> Status) -> Vec<u64> {
    extern "C" fn push_child(_parent: u64, handle: u64, handles: *mut c_void) -> Status {
        push(handle, handles)
    }
    handles(|_, list| iterate(push_child, list))
}
