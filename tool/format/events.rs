//! Every event that is not an API call. `docs/trace-format.md` gives their meaning.
//!
//! Names and fields are a promise to users: add, never rename or remove.

use super::payload::{Address, KernelLabel, LongString, Sequence, TransferLabel};
use super::schema::events;

events! { TEMPLATES:
    /// Stands for the `NAME_function_name` of each stream class that holds calls.
    FunctionName<'a> = Strings 0 "function_name" { cid: u32, name: &'a [u8] }
}

events! { ALL:
    OperationName<'a> = Strings 3 "operation_name" { label: u32, name: LongString<'a> }

    MetricsTable<'a> = MetricNames 0 "metrics_table" {
        count: u16, metrics_names: Sequence<'a, &'a [u8]>, kind: &'a [u8],
    }

    RoctxBegin<'a> = Roctx 0 "roctx_begin" { range_id: u64, message: &'a [u8], nested: u8 }
    RoctxEnd = Roctx 1 "roctx_end" { range_id: u64 }
    RoctxMark<'a> = Roctx 2 "roctx_mark" { message: &'a [u8] }
    RoctxLaunch = Roctx 3 "roctx_launch" { correlation_id: u64 }

    /// With [`LaneLabelEnd`], the pair without which Trace Compass draws an operation unnamed.
    LaneLabelBegin<'a> = Gpu 0 "hipMemcpy_LaneLabelBegin"
        [_thread_id: u8, _correlation_id: u64] { kind: &'a [u8] }
    LaneLabelEnd = Gpu 1 "hipMemcpy_LaneLabelEnd" [_thread_id: u8] {}
    /// Most kernels fit these widths, which keep one under 80 bytes in all.
    SmallKernelBegin = Gpu 2 "hip_op_begin" [_correlation_id: u64] {
        kernel_name: KernelLabel, tid: u32, grid_x: u32, grid_y: u16, grid_z: u16,
        workgroup_x: u16, workgroup_y: u8, workgroup_z: u8, lds: u16, scr: u16, op: u8,
    }
    InlineKernelBegin<'a> = Gpu 3 "hip_op_begin" [_correlation_id: u64] {
        kernel_name: &'a [u8], tid: u32, grid_x: u32, grid_y: u32, grid_z: u32,
        workgroup_x: u16, workgroup_y: u16, workgroup_z: u16, lds: u32, scr: u32, op: u8,
    }
    TransferBegin = Gpu 4 "hip_op_begin" [_correlation_id: u64] {
        kernel_name: TransferLabel, tid: u32, bytes: u64, op: u8,
    }
    OperationEnd = Gpu 5 "hip_op_end" [_correlation_id: u64] { op: u8 }
    MetricsValues<'a> = Gpu 6 "metrics_values" [_correlation_id: u64] {
        count: u16, metrics: Sequence<'a, f64>,
    }
    KernelBegin = Gpu 7 "hip_op_begin" [_correlation_id: u64] {
        kernel_name: KernelLabel, tid: u32, grid_x: u32, grid_y: u32, grid_z: u32,
        workgroup_x: u16, workgroup_y: u16, workgroup_z: u16, lds: u32, scr: u32, op: u8,
    }

    ProcessStart<'a> = Process 0 "process_start" {
        ppid: u32, rank: i32, job: &'a [u8], host: &'a [u8], command: &'a [u8],
    }
    Runtime<'a> = Process 1 "runtime" { name: &'a [u8], path: &'a [u8], version: &'a [u8], route: &'a [u8] }
    Agent<'a> = Process 2 "agent" { agent_id: u32, node: u32, name: &'a [u8], gfx: &'a [u8] }
    Queue = Process 3 "queue" { queue_id: u32, agent_id: u32, hsa_id: u64, size: u32 }
    Notice<'a> = Process 4 "notice" { source: &'a [u8], missing: u8, text: &'a [u8] }
    CodeObjectLoad<'a> = Process 5 "code_object_load" {
        code_object: u64, agent_id: u32, uri: &'a [u8], base: Address, size: u64, copy: &'a [u8],
    }
    KernelSymbol<'a> = Process 6 "kernel_symbol" {
        code_object: u64, address: Address, name: &'a [u8], vgpr: u32, agpr: u32, sgpr: u32,
        lds: u32, scratch: u32, kernarg: u32, wave_size: u32,
    }
    CodeObjectUnload = Process 7 "code_object_unload" { code_object: u64 }
    TimestampAnomaly<'a> = Process 8 "timestamp_anomaly" {
        correlation_id: u64, reason: &'a [u8], raw_start: u64, raw_end: u64,
    }
    UnfinishedOperation<'a> = Process 9 "unfinished_operation" {
        correlation_id: u64, agent_id: u32, queue_id: u32, tid: u32, name: &'a [u8],
    }
    ProcessCount<'a> = Process 10 "process_count" { name: &'a [u8], value: u64 }
    ProcessEnd = Process 11 "process_end" { clean: u8 }

    /// Stands for all of [`DRIVER_EVENTS`], which share its fields.
    DriverEvent<'a> = KfdEvents 0 "kfd_other" {
        gpu_id: u32, address: Address, size: u64, from: u32, to: u32, trigger: u32, text: &'a [u8],
    }

    MetricsSample<'a> = Samples 0 "metrics_sample" { count: u16, metrics: Sequence<'a, f64> }
}

/// The driver's events that have a name of their own. The id is the driver's event number.
pub const DRIVER_EVENTS: [(u16, &str); 8] = [
    (1, "kfd_vm_fault"),
    (5, "kfd_migrate_start"),
    (6, "kfd_migrate_end"),
    (7, "kfd_page_fault_start"),
    (8, "kfd_page_fault_end"),
    (9, "kfd_queue_eviction"),
    (10, "kfd_queue_restore"),
    (11, "kfd_unmap"),
];
