//! Hooks HSA through its API table, which arrives inside the first `hsa_init`.

use std::ffi::c_char;
use std::ptr::null_mut;
use std::slice;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

use super::{announce, report_longer_table};
use crate::capture::notice;
use crate::settings::{Domains, Routes, Settings, routes, settings};
use crate::sources::api::Table;
use crate::sys::elf;
use crate::sys::thread::as_guest;

/// From ROCm 5.3, this makes the runtime call `OnLoad` even if the program overwrote `HSA_TOOLS_LIB`.
#[cfg_attr(preload, unsafe(no_mangle))]
pub static HSA_AMD_TOOL_PRIORITY: u32 = 1000;

/// Whether the table is ours. The last `hsa_shut_down` resets the table, and this.
static INSTALLED: AtomicBool = AtomicBool::new(false);
/// The table that has our early hooks.
static OWNER: AtomicPtr<RootTable> = AtomicPtr::new(null_mut());

#[repr(C)]
pub struct Version {
    major: u32,
    /// The runtime calls this the minor version.
    pub size: u32,
    step: u32,
    reserved: u32,
}

#[repr(C)]
pub struct RootTable {
    version: Version,
    pub tables: [AtomicPtr<Version>; 4],
}

const TABLES: [(Table, &str); 4] = [
    (Table::Core, "core"),
    (Table::Amd, "AMD"),
    (Table::Finalizer, "finalizer"),
    (Table::Image, "image"),
];

pub struct Tables {
    /// The runtime's four tables, each empty if we do not know its layout.
    slots: [&'static [AtomicUsize]; 4],
    /// Rises whenever functions are appended to the AMD table.
    pub amd_step: u32,
}

impl Tables {
    /// # Safety
    /// `root` must be the runtime's `HsaApiTable`.
    unsafe fn of(root: *const RootTable, settings: &Settings) -> Self {
        // SAFETY: by the caller's promise.
        unsafe {
            Self {
                slots: std::array::from_fn(|index| sub_table(&*root, index, settings)),
                amd_step: (*root).tables[1]
                    .load(Acquire)
                    .as_ref()
                    .map_or(0, |version| version.step),
            }
        }
    }

    /// The slot of a function, if the runtime has that function.
    pub fn slot(&self, name: &str) -> Option<&'static AtomicUsize> {
        let hook =
            TABLES.iter().find_map(|(table, _)| table.hooks().find(|hook| hook.name == name))?;
        self.at(hook.table, hook.slot?.into())
    }

    /// `newest` is the function's index in the newest layout.
    pub fn at(&self, table: Table, newest: usize) -> Option<&'static AtomicUsize> {
        let slots = self.slots[TABLES.iter().position(|(known, _)| *known == table)?];
        let index = if table == Table::Amd { amd_index(newest, slots.len())? } else { newest };
        slots.get(index).filter(|slot| slot.load(Acquire) != 0)
    }
}

/// ROCm 5.5 and 5.6 inserted functions into the middle of the AMD table; only its length tells.
fn amd_index(newest: usize, slots: usize) -> Option<usize> {
    match (slots, newest) {
        (48 | 51, 16 | 17) | (48, 49..=51) => None,
        (48, 52..) => Some(newest - 5),
        (48 | 51, 18..) => Some(newest - 2),
        _ => Some(newest),
    }
}

/// # Safety
/// `root` must be the runtime's `HsaApiTable`.
#[cfg_attr(preload, unsafe(no_mangle))]
#[allow(non_snake_case, reason = "the runtime looks for this name")]
pub unsafe extern "C" fn OnLoad(
    root: *const RootTable,
    _: u64,
    _: u64,
    _: *const *const c_char,
) -> bool {
    as_guest(|| {
        if let Some(settings) = settings().filter(|_| routes().intersects(Routes::ONLOAD)) {
            // SAFETY: by the caller's promise.
            unsafe { hook(root, settings, Routes::ONLOAD) }
        }
    });
    true
}

/// What [`crate::entry::first_tool`] calls, before the other tools of `HSA_TOOLS_LIB` get the table.
///
/// # Safety
/// `root` must be the runtime's `HsaApiTable`.
#[cfg_attr(preload, unsafe(no_mangle))]
pub unsafe extern "C" fn rocprof_rs_before_tools(root: *const RootTable) {
    // SAFETY: by the caller's promise.
    as_guest(|| unsafe { hook_early(root, Routes::ONLOAD) });
}

/// Puts in the hooks that belong below other tools. It does nothing if they are there already.
///
/// # Safety
/// `root` must be the runtime's `HsaApiTable`.
pub unsafe fn hook_early(root: *const RootTable, route: Routes) {
    if let Some(settings) = settings().filter(|_| routes().intersects(route))
        && OWNER.compare_exchange(null_mut(), root.cast_mut(), AcqRel, Acquire).is_ok()
    {
        // SAFETY: by the caller's promise.
        crate::sources::gpu::hooks::install_inner(
            &unsafe { Tables::of(root, settings) },
            root as usize,
            settings,
        );
    }
}

/// Both routes usually deliver the table; the second delivery changes nothing.
///
/// # Safety
/// `root` must be the runtime's `HsaApiTable`.
pub unsafe fn hook(root: *const RootTable, settings: &'static Settings, route: Routes) {
    // SAFETY: by the caller's promise.
    unsafe { hook_early(root, route) };
    if !std::ptr::eq(OWNER.load(Acquire), root) {
        let text =
            "a second HSA runtime was loaded; its calls, kernels and copies are not recorded";
        return notice("hsa", true, text);
    }
    if INSTALLED.swap(true, AcqRel) {
        return;
    }
    announce("hsa", elf::containing(root as usize), route);
    // SAFETY: by the caller's promise.
    let tables = unsafe { Tables::of(root, settings) };
    // First, so that the wrappers record what the program called, not what we made of it.
    crate::sources::gpu::hooks::install_outer(&tables, settings);
    for (table, _) in TABLES {
        for hook in table.hooks().filter(|hook| hook.is_wanted(settings)) {
            hook.slot
                .and_then(|slot| tables.at(table, slot.into()))
                .inspect(|slot| hook.wrap_slot(slot));
        }
    }
    crate::sources::gpu::hooks::below::remember_table();
    super::hip::hook_late(settings);
}

pub fn note_shutdown() {
    INSTALLED.store(false, Release);
    OWNER.store(null_mut(), Release);
}

/// The runtime's table, while we are hooked into it.
pub fn hooked_root() -> Option<&'static RootTable> {
    // SAFETY: the pointer is cleared when the runtime shuts down.
    unsafe { OWNER.load(Acquire).as_ref() }.filter(|_| INSTALLED.load(Acquire))
}

/// # Safety
/// `root` must be the runtime's `HsaApiTable`.
unsafe fn sub_table(root: &RootTable, index: usize, settings: &Settings) -> &'static [AtomicUsize] {
    let (table, name) = TABLES[index];
    let start = root.tables[index].load(Acquire);
    // SAFETY: every release has these four pointers, each null or leading to a table.
    let Some(version) = (unsafe { start.as_ref() }) else { return &[] };
    let slots = (version.size as usize).saturating_sub(size_of::<Version>()) / 8;
    // ROCm 5 leaves the table of an extension that it has not loaded all zero.
    if slots == 0 && matches!(table, Table::Finalizer | Table::Image) {
        return &[];
    }
    let serves_gpu =
        matches!(table, Table::Core | Table::Amd) && settings.domains.intersects(Domains::GPU);
    let wanted = serves_gpu || settings.domains.intersects(table.domain());
    let known = match (table, version.major) {
        (Table::Amd, 1) => matches!(slots, 48 | 51 | 55),
        (Table::Amd, 2) => slots >= 55,
        (_, major) => matches!(major, 1 | 2),
    };
    if !known {
        if wanted {
            let major = version.major;
            let text = format!(
                "the runtime has an unknown table ({name}, version {major}, {slots} functions), which is not hooked"
            );
            notice("hsa", true, &text);
        }
        return &[];
    }
    if wanted {
        report_longer_table("hsa", name, slots, table.known_slots());
    }
    // SAFETY: the functions follow the version, which gives their size.
    unsafe { slice::from_raw_parts(start.add(1).cast(), slots) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_amd_tables_have_their_own_places() {
        let place = |name: &str, slots| {
            let hook = Table::Amd.hooks().find(|hook| hook.name == name).unwrap();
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
