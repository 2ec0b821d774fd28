//! Hooks HIP: through its dispatch table where it has one (6.1 and later), else through its symbols.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::{io, slice};

use super::{announce, report_longer_table};
use crate::capture::notice;
use crate::settings::{Domains, Routes, Settings, routes, settings};
use crate::sources::api::{Hook, Table};
use crate::sys::elf::{self, Object};
use crate::text::printable;

/// An address in the library whose functions the wrappers of each table call; 0 before they do.
static HOOKED: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];
static LOADED: AtomicBool = AtomicBool::new(false);

fn hooked(table: Table) -> &'static AtomicUsize {
    &HOOKED[usize::from(table == Table::HipCompiler)]
}

pub fn is_loaded() -> bool {
    LOADED.load(Relaxed)
}

/// By content, because Python wheels rename the file.
pub fn is_runtime(library: &Object) -> bool {
    ["hipApiName", "__hipRegisterFatBinary", "hipMalloc"]
        .iter()
        .all(|name| library.function(name).is_some())
}

/// `fresh` says that the library has only just been loaded, so that no call has been missed.
pub fn hook_library(library: Object, settings: &Settings, fresh: bool) {
    LOADED.store(true, Relaxed);
    for table in [Table::Hip, Table::HipCompiler] {
        // An earlier HIP that is gone, or this one before it was unloaded, leaves the wrappers free.
        let owner = elf::containing(hooked(table).load(Relaxed));
        if fresh && owner.is_none_or(|owner| owner.base == library.base) {
            hooked(table).store(0, Relaxed);
        }
    }
    if routes().intersects(Routes::SYMBOLS) && hooked(Table::Hip).load(Relaxed) == 0 {
        redirect_symbols(
            &library,
            Table::Hip.hooks().filter(|hook| bypasses_table(hook)),
            settings,
        );
    }
    // Such a build brings us its tables when it makes them. Asking for them now would start the
    // program's own profiling tools earlier than they expect.
    if fresh
        && routes().intersects(Routes::REGISTER)
        && library.imports("rocprofiler_register_library_api_table")
    {
        return;
    }
    if routes().intersects(Routes::SCAN)
        && let Some(table) = find_table(&library)
    {
        // SAFETY: the probe has shown that this is the dispatch table.
        unsafe { hook_table(table, Table::Hip, settings, Routes::SCAN) };
    }
    // The compiler's table cannot be probed: each of its functions initialises HIP.
    if routes().intersects(Routes::SYMBOLS) {
        for table in [Table::Hip, Table::HipCompiler] {
            if hooked(table).load(Relaxed) == 0 {
                hook_symbols(&library, table, settings);
            }
        }
    }
    if !fresh && settings.domains.intersects(Domains::HIP) && hooked(Table::Hip).load(Relaxed) != 0
    {
        notice(
            "hip",
            true,
            "HIP was hooked only once it started HSA, so its first calls are missing",
        );
    }
    if !library.contains(hooked(Table::Hip).load(Relaxed), 0)
        && hooked(Table::Hip).load(Relaxed) != 0
    {
        let path = printable(library.path.to_bytes());
        notice(
            "hip",
            true,
            &format!("a second HIP runtime was loaded, and its calls are not recorded: {path}"),
        );
    }
}

/// The last chance, when HSA starts: a program built with `-pg` keeps the loader's calls from us,
/// and `RTLD_DEEPBIND` the handshake.
pub fn hook_late(settings: &Settings) {
    if hooked(Table::Hip).load(Relaxed) == 0
        && let Some(library) = elf::find_map(|one| is_runtime(&one).then_some(one))
    {
        hook_library(library, settings, false);
        report_if_unhooked();
    }
}

pub fn report_if_unhooked() {
    let wanted =
        settings().is_some_and(|settings| settings.domains.intersects(Domains::HIP_RUNTIME));
    if wanted && is_loaded() && hooked(Table::Hip).load(Relaxed) == 0 {
        notice("hip", true, "HIP was loaded, but its functions could not be hooked by any route");
    }
}

/// # Safety
/// `address` must be that of a HIP dispatch table: its size in bytes, then its functions.
pub unsafe fn hook_table(address: usize, table: Table, settings: &Settings, route: Routes) {
    LOADED.store(true, Relaxed);
    if hooked(table).compare_exchange(0, address, Relaxed, Relaxed).is_err() {
        return;
    }
    // SAFETY: by the caller's promise.
    let slots = unsafe { slots(address) };
    for hook in table.hooks().filter(|hook| hook.is_wanted(settings)) {
        hook.slot
            .and_then(|slot| slots.get(usize::from(slot)))
            .inspect(|slot| hook.wrap_slot(slot));
    }
    if table == Table::Hip {
        announce("hip", elf::containing(address), route);
    }
    if settings.domains.intersects(table.domain()) {
        report_longer_table("hip", "HIP", slots.len(), table.known_slots());
    }
}

/// # Safety
/// `address` must hold a size in bytes, and that many must be mapped there.
pub unsafe fn slots(address: usize) -> &'static [AtomicUsize] {
    // SAFETY: by the caller's promise.
    unsafe {
        slice::from_raw_parts(
            (address + 8) as *const AtomicUsize,
            (*(address as *const usize) / 8).saturating_sub(1),
        )
    }
}

/// Finds the table that every exported function jumps through, although its address is hidden.
fn find_table(library: &Object) -> Option<usize> {
    /// In bytes: 6.1 has 437 functions.
    const PLAUSIBLE: std::ops::Range<usize> = 3200..32768;
    static PROBED: AtomicBool = AtomicBool::new(false);
    extern "C" fn probe(_: u32) -> *const std::ffi::c_char {
        PROBED.store(true, Relaxed);
        c"unknown".as_ptr()
    }

    library.function("hipGetDevicePropertiesR0600")?;
    // SAFETY: this is the function's type. It builds the table, and does not initialise HIP.
    let api_name = unsafe {
        std::mem::transmute::<usize, extern "C" fn(u32) -> usize>(library.function("hipApiName")?)
    };
    api_name(1);
    let is_table = |address: usize| {
        // SAFETY: the caller has checked that the size stays inside the segment.
        let slots = unsafe { slots(address) };
        // Another tool may have wrapped the slots, so they need not point into HIP.
        let is_code = |slot: &AtomicUsize| {
            elf::find_map(|one| one.contains(slot.load(Relaxed), libc::PF_X).then_some(()))
                .is_some()
        };
        if !slots[..16].iter().all(is_code) {
            return false;
        }
        PROBED.store(false, Relaxed);
        let first = slots[0].swap(probe as *const () as usize, Relaxed);
        api_name(1);
        slots[0].store(first, Relaxed);
        PROBED.load(Relaxed)
    };
    // From the end, where the zeroed variables are: 7.2 has 21 MiB of other data before them.
    library.ranges(libc::PT_LOAD, libc::PF_W).find_map(|segment| {
        (segment.start.next_multiple_of(8)..segment.end.saturating_sub(8)).step_by(8).rfind(
            |&address| {
                // SAFETY: the word lies in a mapped segment.
                let size = unsafe { AtomicUsize::from_ptr(address as _) }.load(Relaxed);
                PLAUSIBLE.contains(&size)
                    && size.is_multiple_of(8)
                    && address + size <= segment.end
                    && is_table(address)
            },
        )
    })
}

/// The plain names, which programs built before 6.0 call, are exported but skip the table.
fn bypasses_table(hook: &Hook) -> bool {
    hook.slot.is_none() && matches!(hook.name, "hipGetDeviceProperties" | "hipChooseDevice")
}

fn hook_symbols(library: &Object, table: Table, settings: &Settings) {
    hooked(table)
        .store(library.ranges(libc::PT_LOAD, 0).next().map_or(0, |segment| segment.start), Relaxed);
    if table == Table::Hip {
        announce("hip", Some(*library), Routes::SYMBOLS);
    }
    redirect_symbols(library, table.hooks(), settings);
}

/// Redirects the library's exports, and the references that are bound already. Unlike exporting
/// the same names ourselves, this also reaches `dlsym` on its handle, and fools no feature probe.
fn redirect_symbols(
    library: &Object,
    hooks: impl Iterator<Item = &'static Hook>,
    settings: &Settings,
) {
    let redirect = || -> io::Result<()> {
        let mut wrappers = HashMap::new();
        for hook in hooks.filter(|hook| hook.is_wanted(settings)) {
            // An export that leads out of the library is redirected already.
            if let Some((symbol, original)) =
                hook.symbol.and_then(|symbol| Some((symbol, library.function(symbol)?)))
                && library.contains(original, 0)
            {
                let wrapper = hook.wrap(original);
                library.redirect_export(symbol, wrapper)?;
                wrappers.insert(symbol.as_bytes(), (original, wrapper));
            }
        }
        let replacement = |symbol: &[u8], bound| {
            wrappers.get(symbol).filter(|pair| pair.0 == bound).map(|pair| pair.1)
        };
        let rebind = |user: Object| {
            (!wrappers.is_empty()).then(|| user.rebind(library, replacement).err())?
        };
        elf::find_map(rebind).map_or(Ok(()), Err)
    };
    if let Err(error) = redirect() {
        notice(
            "hip",
            true,
            &format!(
                "HIP's symbols could not be redirected, so its calls are not recorded: {error}"
            ),
        );
    }
}
