//! Hooks a library through its dynamic symbols.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rustc_hash::FxHashMap;

use super::announce;
use super::hook::{Hook, Hooks};
use crate::apis::{APIS, Api, ApiId, Reach};
use crate::capture::notice;
use crate::settings::{Domains, Routes, Settings, routes};
use crate::sys::elf::{self, Object};
use crate::text::printable;

/// For each API, an address in the library whose functions its wrappers call; 0 before they do.
static HOOKED: [AtomicUsize; APIS.len()] = [const { AtomicUsize::new(0) }; _];

pub fn defines_all(library: &Object, functions: &[&str]) -> bool {
    functions.iter().all(|name| library.function(name).is_some())
}

pub fn first_address(library: &Object) -> usize {
    library.ranges(libc::PT_LOAD, 0).next().map_or(0, |segment| segment.start)
}

/// The APIs that are to be recorded and are reached by symbols, each with the functions that mark it.
fn wanted(settings: &Settings) -> impl Iterator<Item = (ApiId, &'static [&'static str])> {
    let asked = ApiId::all().filter(|&api| settings.domains.intersects(Domains::of_api(api)));
    asked.filter_map(|api| match api.row().reach {
        Reach::Symbols(marks) => Some((api, marks)),
        Reach::HipTables | Reach::HsaTables => None,
    })
}

/// Hooks a library that has just been loaded, for each API that it provides.
pub fn hook_library(library: &Object, hooks: Hooks, settings: &Settings) {
    for (api, _) in wanted(settings).filter(|(_, marks)| defines_all(library, marks)) {
        let hooked = &HOOKED[usize::from(api.0)];
        // An earlier library that is gone, or this one before it was unloaded, leaves the wrappers free.
        if elf::containing(hooked.load(Relaxed)).is_some_and(|owner| owner.base != library.base) {
            report_second(api, library);
        } else if routes().intersects(Routes::SYMBOLS) {
            hooked.store(first_address(library), Relaxed);
            announce(api.row().name, Some(*library), Routes::SYMBOLS);
            (hooks.prepare)(api, library, settings);
            redirect(api, library, hooks, |_| true, settings);
        }
    }
}

/// At exit. A program built with `-pg` keeps the loader's calls from us.
pub fn report_unhooked(settings: &Settings) {
    for (api, marks) in wanted(settings) {
        let is_loaded = || elf::find_map(|one| defines_all(&one, marks).then_some(())).is_some();
        if HOOKED[usize::from(api.0)].load(Relaxed) == 0 && is_loaded() {
            report_unreached(api);
        }
    }
}

pub fn report_unreached(api: ApiId) {
    let Api { name, title, .. } = api.row();
    let text = format!("{title} was loaded, but its functions could not be hooked by any route");
    notice(name, true, &text);
}

/// A wrapper has room for one original.
pub fn report_second(api: ApiId, library: &Object) {
    let (Api { name, title, .. }, path) = (api.row(), printable(library.path.to_bytes()));
    let text =
        format!("a second {title} runtime was loaded, and its calls are not recorded: {path}");
    notice(name, true, &text);
}

/// Puts the wrappers of the chosen hooks in the place of the library's exports.
pub fn redirect(
    api: ApiId,
    library: &Object,
    hooks: Hooks,
    is_chosen: impl Fn(&Hook) -> bool,
    settings: &Settings,
) {
    let chosen = hooks.described.iter().filter(|hook| hook.group.api == api && is_chosen(hook));
    let wrap = |hook: &Hook| {
        let symbol = hook.symbol?;
        // An export that leads out of the library is redirected already.
        let original = library.function(symbol).filter(|&at| library.contains(at, 0))?;
        let wrapper = hooks.chain(hook, original, settings);
        (wrapper != original).then_some((symbol, original, wrapper))
    };
    if let Err(error) = replace(library, chosen.filter_map(wrap)) {
        let Api { name, title, .. } = api.row();
        let text = format!(
            "{title}'s symbols could not be redirected, so its calls are not recorded: {error}"
        );
        notice(name, true, &text);
    }
}

/// Redirects exports, each given with its address and that of its wrapper, and the references that
/// are bound already. Unlike exporting the same names ourselves, this also reaches `dlsym` on the
/// library's handle, and fools no feature probe.
pub fn replace(
    library: &Object,
    exports: impl Iterator<Item = (&'static str, usize, usize)>,
) -> io::Result<()> {
    let mut wrappers = FxHashMap::default();
    for (symbol, original, wrapper) in exports {
        library.redirect_export(symbol, wrapper)?;
        wrappers.insert(symbol.as_bytes(), (original, wrapper));
    }
    let replacement = |symbol: &[u8], bound| {
        wrappers.get(symbol).filter(|pair| pair.0 == bound).map(|pair| pair.1)
    };
    let is_bound = |address| library.contains(address, libc::PF_X);
    let rebind =
        |user: Object| (!wrappers.is_empty()).then(|| user.rebind(is_bound, replacement).err())?;
    elf::find_map(rebind).map_or(Ok(()), Err)
}
