//! The HSA calls of the self-test: it starts the runtime and sends one packet through each GPU.
//!
//! Nothing is torn down: on a busy machine, ROCm 5.2 can hang while it destroys a queue.

use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::path::Path;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU16, Ordering};

use serde::{Deserialize, Serialize};

use super::runtimes::{HSA, Library};

type Status = i32;
type Outcome<T> = Result<T, String>;

/// What the trace must show.
#[derive(Serialize, Deserialize)]
pub struct Done {
    pub agents: usize,
    pub gpus: usize,
}

/// The head of `hsa_queue_t`.
#[repr(C)]
struct Queue {
    kind_and_features: u64,
    ring: *mut [u64; 8],
    doorbell: u64,
}

/// Calls a function of the runtime, whose parameters must have exactly the arguments' types.
macro_rules! call {
    ($hsa:ident.$name:ident($($argument:expr => $type:ty),*) -> $result:ty) => {{
        let name = const { name_of(concat!(stringify!($name), "\0")) };
        let address = $hsa.function(name).ok_or(concat!("HSA has no ", stringify!($name)))?;
        transmute::<*mut c_void, unsafe extern "C" fn($($type),*) -> $result>(address)($($argument),*)
    }};
    ($hsa:ident.$name:ident $arguments:tt) => {
        check(&$hsa, stringify!($name), call!($hsa.$name $arguments -> Status))?
    };
}

const fn name_of(text: &str) -> &CStr {
    match CStr::from_bytes_with_nul(text.as_bytes()) {
        Ok(name) => name,
        Err(_) => panic!("a name ends in its only NUL"),
    }
}

pub fn run(rocm_root: Option<&Path>) -> Outcome<Done> {
    const DEVICE: u32 = 17;
    const GPU: u32 = 1;
    type Visitor = extern "C" fn(u64, &mut Vec<u64>) -> Status;
    extern "C" fn push(agent: u64, agents: &mut Vec<u64>) -> Status {
        agents.push(agent);
        0
    }
    let hsa = HSA.load(rocm_root)?.ok_or("the HSA runtime has gone")?;
    let (mut agents, mut gpus) = (Vec::new(), 0);
    // SAFETY: the signatures are those of hsa.h, and the agents are the runtime's.
    unsafe {
        call!(hsa.hsa_init());
        call!(hsa.hsa_iterate_agents(push => Visitor, &mut agents => &mut Vec<u64>));
        for &agent in &agents {
            let mut device = 0;
            call!(hsa.hsa_agent_get_info(agent => u64, DEVICE => u32, &mut device => &mut u32));
            if device == GPU {
                pass_a_barrier(&hsa, agent)?;
                gpus += 1;
            }
        }
    }
    Ok(Done { agents: agents.len(), gpus })
}

/// A barrier needs no code for the GPU, yet takes the whole way of a kernel through the queue.
///
/// # Safety
/// `agent` must be a GPU of the running runtime.
unsafe fn pass_a_barrier(hsa: &Library, agent: u64) -> Outcome<()> {
    const BARRIER_AND: u16 = 3;
    const LESS_THAN: u32 = 2;
    let (mut queue, mut signal) = (null_mut(), 0);
    // SAFETY: the signatures are those of hsa.h, and a new queue's first packet is ours to write.
    unsafe {
        call!(hsa.hsa_queue_create(
            agent => u64, 64 => u32, 0 => u32, 0 => usize, 0 => usize, u32::MAX => u32,
            u32::MAX => u32, &mut queue => &mut *mut Queue
        ));
        call!(hsa.hsa_signal_create(1 => i64, 0 => u32, 0 => usize, &mut signal => &mut u64));
        call!(hsa.hsa_queue_add_write_index_relaxed(queue => *mut Queue, 1 => u64) -> u64);
        let packet = (*queue).ring;
        (&mut *packet)[1..].copy_from_slice(&[0, 0, 0, 0, 0, 0, signal]);
        AtomicU16::from_ptr(packet.cast()).store(BARRIER_AND, Ordering::Release);
        call!(hsa.hsa_signal_store_screlease((*queue).doorbell => u64, 0 => i64) -> ());
        while call!(hsa.hsa_signal_wait_scacquire(
            signal => u64, LESS_THAN => u32, 1 => i64, u64::MAX => u64, 0 => u32
        ) -> i64)
            > 0
        {}
    }
    Ok(())
}

fn check(hsa: &Library, function: &str, status: Status) -> Outcome<()> {
    if status == 0 {
        return Ok(());
    }
    let mut text = null();
    // SAFETY: the signature is that of hsa.h, and the result is null or a static string.
    let reason = unsafe {
        call!(hsa.hsa_status_string(status => Status, &mut text => &mut *const c_char) -> Status);
        if text.is_null() { c"" } else { CStr::from_ptr(text) }.to_string_lossy()
    };
    let name = reason.split(':').next().unwrap_or_default();
    Err(format!("{function} returned {status:#x} {name}").trim_end().into())
}
