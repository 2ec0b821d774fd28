//! The events of GPUs, their queues and their work.

use crate::format::payload::{KernelLabel, TransferLabel};
use crate::format::schema::events;

events! { ALL:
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
        label: u32,
    }
    TransferBegin = Gpu 4 "hip_op_begin" [_correlation_id: u64] {
        kernel_name: TransferLabel, tid: u32, bytes: u64, op: u8,
    }
    OperationEnd = Gpu 5 "hip_op_end" [_correlation_id: u64] { op: u8 }
    KernelBegin = Gpu 7 "hip_op_begin" [_correlation_id: u64] {
        kernel_name: KernelLabel, tid: u32, grid_x: u32, grid_y: u32, grid_z: u32,
        workgroup_x: u16, workgroup_y: u16, workgroup_z: u16, lds: u32, scr: u32, op: u8,
    }
    /// A [`TransferBegin`] that has an end on a GPU whose number is known.
    LocatedTransferBegin = Gpu 8 "hip_op_begin" [_correlation_id: u64] {
        kernel_name: TransferLabel, tid: u32, bytes: u64, src_gpu: i16, dst_gpu: i16, op: u8,
    }

    Agent<'a> = Process 2 "agent" {
        agent_id: u32, node: u32, name: &'a [u8], gfx: &'a [u8], host_gpu: u32, gpu_id: u32,
        compute_units: u32, simds_per_unit: u32, waves_per_unit: u32, lds_per_unit: u32,
    }
    Queue = Process 3 "queue" { queue_id: u32, agent_id: u32, hsa_id: u64, size: u32 }
    TimestampAnomaly<'a> = Process 8 "timestamp_anomaly" {
        correlation_id: u64, reason: &'a [u8], raw_start: u64, raw_end: u64,
    }
    UnfinishedOperation<'a> = Process 9 "unfinished_operation" {
        correlation_id: u64, agent_id: u32, queue_id: u32, tid: u32, name: &'a [u8],
    }
}

events! { _LAYOUT_1:
    /// What [`InlineKernelBegin`] was, for completing a trace whose metadata declares it so.
    UnlabelledKernelBegin<'a> = Gpu 3 "hip_op_begin" [_correlation_id: u64] {
        kernel_name: &'a [u8], tid: u32, grid_x: u32, grid_y: u32, grid_z: u32,
        workgroup_x: u16, workgroup_y: u16, workgroup_z: u16, lds: u32, scr: u32, op: u8,
    }
}
