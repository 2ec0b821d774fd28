//! Puts the hooks of every source into HSA's table, in their order.
//!
//! ```text
//! program -> wrappers of calls -> outer hooks -> other tools -> inner hooks -> runtime
//! ```

pub mod ipc_server;
pub mod late_tool;
#[expect(unsafe_code)]
mod life;

use super::api::HOOKS;
use super::{counters, gpu, memory};
use crate::runtime::hip;
use crate::runtime::hsa::{self, RootTable, Tables};
use crate::settings::{Routes, Settings, routes, settings};

/// Puts in the hooks that belong below other tools. It does nothing if they are there already.
///
/// # Safety
/// `root` must be the runtime's `HsaApiTable`.
#[expect(unsafe_code)]
pub unsafe fn hook_early(root: *const RootTable, route: Routes) {
    if let Some(settings) = settings().filter(|_| routes().intersects(route))
        && hsa::take(root)
    {
        // SAFETY: by the caller's promise.
        let tables = unsafe { Tables::of(root, HOOKS, settings) };
        gpu::hooks::install_inner(&tables, root as usize, settings);
    }
}

/// # Safety
/// `root` must be the runtime's `HsaApiTable`.
#[expect(unsafe_code)]
pub unsafe fn hook(root: *const RootTable, settings: &'static Settings, route: Routes) {
    // SAFETY: by the caller's promise.
    unsafe { hook_early(root, route) };
    if !hsa::begin_hooking(root, route) {
        return;
    }
    // SAFETY: by the caller's promise.
    let tables = unsafe { Tables::of(root, HOOKS, settings) };
    // First, so that the wrappers record what the program called, not what we made of it.
    if let Some(gpu) = gpu::hooks::usable(&tables, settings) {
        life::install(&tables);
        gpu::hooks::install_outer(gpu, &tables, counters::owns_queues());
        if memory::hsa::is_wanted(settings) {
            memory::hsa::install(&tables);
        }
    }
    tables.wrap_calls(settings);
    gpu::layers::remember_table();
    hip::hook_late(HOOKS, settings);
    super::kfd::report_unseen(settings);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::apis::GroupId;
    use crate::runtime::hsa::{amd_index, amd_slots_at};

    #[test]
    fn every_described_slot_of_the_amd_table_has_its_step() {
        assert_eq!(amd_slots_at(u32::MAX), HOOKS.known_slots(GroupId::HSA_AMD));
    }

    #[test]
    fn old_amd_tables_have_their_own_places() {
        let place = |name: &str, slots| {
            let hook = HOOKS.of(GroupId::HSA_AMD).find(|hook| hook.name == name).unwrap();
            amd_index(hook.slot.unwrap().into(), slots).filter(|&index| index < slots)
        };
        assert_eq!(
            [48, 51, 55].map(|slots| place("hsa_amd_queue_intercept_create", slots)),
            [Some(35), Some(35), Some(37)]
        );
        assert_eq!(
            [48, 51, 55].map(|slots| place("hsa_amd_spm_acquire", slots)),
            [None, Some(47), Some(49)]
        );
        assert_eq!(
            [48, 51, 55].map(|slots| place("hsa_amd_queue_cu_get_mask", slots)),
            [Some(47), Some(50), Some(52)]
        );
        assert_eq!(
            [48, 51, 55].map(|slots| place("hsa_amd_memory_async_copy_on_engine", slots)),
            [None, None, Some(16)]
        );
        assert_eq!(
            [48, 51, 55].map(|slots| place("hsa_amd_portable_export_dmabuf", slots)),
            [None, None, Some(53)]
        );
    }
}
