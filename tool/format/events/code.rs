//! The events that name and describe kernels.

use crate::format::payload::{Address, LongString};
use crate::format::schema::events;

events! { ALL:
    OperationName<'a> = Strings 3 "operation_name" { label: u32, name: LongString<'a> }

    CodeObjectLoad<'a> = Process 5 "code_object_load" {
        code_object: u64, agent_id: u32, uri: &'a [u8], base: Address, size: u64, copy: &'a [u8],
    }
    KernelSymbol<'a> = Process 6 "kernel_symbol" {
        code_object: u64, address: Address, name: &'a [u8], vgpr: u32, agpr: u32, sgpr: u32,
        lds: u32, scratch: u32, kernarg: u32, wave_size: u32, wgp_mode: u8,
    }
    /// Written at the first launch of a loaded kernel.
    KernelLabelled = Process 30 "kernel_label" { label: u32, code_object: u64, address: Address }
    /// Written for each kernel, in the order in which the filters of counters see them.
    KernelDispatch = Process 31 "kernel_dispatch" { correlation_id: u64, queue_id: u32 }
    CodeObjectUnload = Process 7 "code_object_unload" { code_object: u64 }
}
