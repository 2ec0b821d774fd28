//! Queues that do not come from `hsa_queue_create`.

use std::ptr::null_mut;

use super::{COUNTED_QUEUE_ACQUIRE, QUEUE_CREATE, report_missing};
use crate::capture::notice;
use crate::gpu::rocr::{Queue, SUCCESS, Status, rocr};
use crate::gpu::{Gpu, hooks};
use crate::sys::thread::as_guest;

const VERSION: u16 = 1;
const COMPUTE_ENGINE: u8 = 0;
const COPY_ENGINE: u8 = 1;
/// The flags that put the ring and the queue's own structure in device memory.
const IN_DEVICE_MEMORY: u16 = 0b11;
const NORMAL_PRIORITY: u32 = 1;
const PACKET_BYTES: u32 = 64;

/// Version 1 of `hsa_amd_queue_create_desc_t`, with the compute engine's arm of its union.
#[repr(C)]
pub struct Descriptor {
    version: u16,
    flags: u16,
    engine: u8,
    reserved_head: [u8; 3],
    ring_bytes: u32,
    priority: u32,
    callback: usize,
    callback_data: usize,
    queue: Queue,
    cu_mask: *const u32,
    kind: u32,
    scratch: u32,
    cu_mask_bits: u32,
    /// With the traffic class, which must be 0 so far.
    reserved_tail: [u32; 9],
}

const _: () = assert!(size_of::<Descriptor>() == 96);

impl Descriptor {
    /// A field that is reserved today asks for something that our queue would lack.
    fn is_understood(&self) -> bool {
        self.engine == COMPUTE_ENGINE
            && self.flags & !IN_DEVICE_MEMORY == 0
            && self.reserved_head == [0; 3]
            && self.reserved_tail == [0; 9]
    }

    /// An intercepted queue like the one that is described.
    ///
    /// # Safety
    /// The runtime must have accepted the descriptor.
    unsafe fn intercepted(&self, gpu: &Gpu, agent: u64) -> Option<Queue> {
        let (mut queue, packets) = (null_mut(), self.ring_bytes / PACKET_BYTES);
        let Self { kind, callback, callback_data, scratch, priority, .. } = *self;
        // SAFETY: by the caller's promise, and the new queue is ours alone.
        unsafe {
            let status = hooks::hsa_queue_create(
                agent,
                packets,
                kind,
                callback,
                callback_data,
                scratch,
                u32::MAX,
                &mut queue,
            );
            if status != SUCCESS {
                return None;
            }
            let is_alike = gpu.queues.by_handle(queue).is_some()
                && (priority == NORMAL_PRIORITY
                    || (rocr().hsa_amd_queue_set_priority)(queue, priority) == SUCCESS)
                && (self.cu_mask_bits == 0
                    || (rocr().hsa_amd_queue_cu_set_mask)(queue, self.cu_mask_bits, self.cu_mask)
                        == SUCCESS);
            if !is_alike {
                hooks::hsa_queue_destroy(queue);
            }
            is_alike.then_some(queue)
        }
    }

    /// # Safety
    /// The runtime must have just made `self.queue`.
    unsafe fn replace_queue(&mut self, gpu: &Gpu, agent: u64) {
        if self.engine == COPY_ENGINE {
            return report_missing(
                "the program feeds a copy engine's queue itself, and those copies are not recorded",
            );
        }
        if !self.is_understood() {
            return report_missing(
                "a queue has options that this rocprof-rs does not know, so its kernels are not recorded",
            );
        }
        // SAFETY: by the caller's promise.
        let Some(queue) = (unsafe { self.intercepted(gpu, agent) }) else {
            return report_missing(
                "a queue could not be intercepted, so its kernels are not recorded",
            );
        };
        // SAFETY: the program has not seen the runtime's queue.
        unsafe { (rocr().hsa_queue_destroy)(std::mem::replace(&mut self.queue, queue)) };
        if self.flags & IN_DEVICE_MEMORY != 0 {
            let text = "a queue was asked for in device memory, and is in system memory while it is traced";
            as_guest(|| notice("gpu", false, text));
        }
    }
}

/// The runtime makes the queues first, so that it alone judges the descriptors and its queue remains
/// if ours cannot be made.
pub unsafe extern "C-unwind" fn hsa_amd_queue_create(
    agent: u64,
    descriptors: *mut Descriptor,
    count: u32,
) -> Status {
    type Function = unsafe extern "C-unwind" fn(u64, *mut Descriptor, u32) -> Status;
    // SAFETY: the caller's call.
    let create = || unsafe { QUEUE_CREATE.original::<Function>()(agent, descriptors, count) };
    let Some(gpu) =
        Gpu::get().filter(|gpu| gpu.agent_id(agent).is_some() && !descriptors.is_null())
    else {
        return create();
    };
    // SAFETY: the caller gave `count` descriptors. One of another version can have another size, so
    // none is touched from there on.
    unsafe {
        let is_known = |&index: &usize| descriptors.add(index).cast::<u16>().read() == VERSION;
        let known = (0..count as usize).take_while(is_known).count();
        // A runtime that fails early leaves these results as they were.
        (0..known).for_each(|index| (*descriptors.add(index)).queue = null_mut());
        let status = create();
        for descriptor in std::slice::from_raw_parts_mut(descriptors, known) {
            if !descriptor.queue.is_null() {
                descriptor.replace_queue(gpu, agent);
            }
        }
        if known < count as usize {
            report_missing(
                "a queue descriptor has a version that this rocprof-rs does not know, so kernels are not recorded",
            );
        }
        status
    }
}

/// The runtime shares these queues from a pool of its own, into which no intercept queue can be put.
pub unsafe extern "C-unwind" fn hsa_amd_counted_queue_acquire(
    agent: u64,
    kind: u32,
    priority: u32,
    callback: usize,
    data: usize,
    flags: u64,
    queue: *mut Queue,
) -> Status {
    type Function =
        unsafe extern "C-unwind" fn(u64, u32, u32, usize, usize, u64, *mut Queue) -> Status;
    // SAFETY: the caller's call.
    let status = unsafe {
        let acquire = COUNTED_QUEUE_ACQUIRE.original::<Function>();
        acquire(agent, kind, priority, callback, data, flags, queue)
    };
    if status == SUCCESS {
        report_missing("a counted queue cannot be intercepted, so its kernels are not recorded");
    }
    status
}
