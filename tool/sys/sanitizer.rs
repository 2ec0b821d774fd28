//! Keeps our work out of a sanitizer's sight.
//!
//! A sanitizer replaces `memcpy`, `write` and most of the C library with versions that check their
//! memory. It cannot see our locks or our stores, so it would report our work as the program's races.
//! Telling it of our locks would hide the program's real ones. So we call what lies behind it.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::elf::{self, Object};

/// It must know of each thread, library and exit handler, and of blocks that the C library allocates.
const LEFT_TO_IT: [&str; 11] = [
    "malloc",
    "calloc",
    "realloc",
    "posix_memalign",
    "free",
    "pthread_create",
    "pthread_detach",
    "pthread_join",
    "dlopen",
    "on_exit",
    "exit",
];

const ADD_ROOTS: &str = "__lsan_register_root_region";

/// Where the sanitizer has these, or 0.
static DYNAMIC_SECTION: AtomicUsize = AtomicUsize::new(0);
static REGISTER_ROOTS: AtomicUsize = AtomicUsize::new(0);

type Switches = [extern "C" fn(); 2];
static LEAK_SWITCHES: OnceLock<Switches> = OnceLock::new();

/// For the first code of ours that runs.
pub fn step_aside() {
    static DONE: AtomicBool = AtomicBool::new(false);
    if DONE.swap(true, Relaxed) {
        return;
    }
    // By what it does: one that is linked into the program need not export a name of its own.
    let is_sanitizer = |object: &Object| {
        let defines = |name| object.function(name).is_some();
        defines("malloc") && defines("pthread_create") && (defines("strlen") || defines(ADD_ROOTS))
    };
    let Some(sanitizer) = elf::find_map(|object| Some(object).filter(is_sanitizer)) else { return };
    REGISTER_ROOTS.store(sanitizer.function(ADD_ROOTS).unwrap_or(0), Relaxed);
    if let Some(switches) =
        sanitizer.function("__lsan_disable").zip(sanitizer.function("__lsan_enable"))
    {
        // SAFETY: they have this type.
        let _ = LEAK_SWITCHES
            .set(unsafe { std::mem::transmute::<[usize; 2], Switches>(switches.into()) });
    }
    DYNAMIC_SECTION.store(identity(&sanitizer), Relaxed);
    let Some(ours) = elf::containing(step_aside as *const () as usize) else { return };
    let _ = ours.rebind(&sanitizer, |name, _| {
        behind(str::from_utf8(name).ok().filter(|name| !LEFT_TO_IT.contains(name))?)
    });
}

/// The function that the sanitizer stands in front of; `None` if there is no sanitizer.
pub fn behind(name: &str) -> Option<usize> {
    let sanitizer = Some(DYNAMIC_SECTION.load(Relaxed)).filter(|&address| address != 0)?;
    elf::find_map(|object| {
        // The kernel's own object has no path, and its functions do not set `errno`.
        let is_library = object.path.to_bytes().contains(&b'/');
        (is_library && identity(&object) != sanitizer).then(|| object.binding(name))?
    })
}

fn identity(object: &Object) -> usize {
    object.ranges(libc::PT_DYNAMIC, 0).next().map_or(0, |range| range.start)
}

/// What a runtime allocates for us, such as our signals, is not the program's leak.
#[inline]
pub fn without_leak_check<T>(work: impl FnOnce() -> T) -> T {
    let switches = LEAK_SWITCHES.get();
    switches.inspect(|[off, _]| off());
    let result = work();
    switches.inspect(|[_, on]| on());
    result
}

/// Has the leak checker look for pointers in memory of ours, which may hold the only one to a block.
pub fn add_roots(start: *mut u8, length: usize) {
    // SAFETY: the word is 0 or the checker's function, which has this type.
    let register: Option<extern "C" fn(*mut u8, usize)> =
        unsafe { std::mem::transmute(REGISTER_ROOTS.load(Relaxed)) };
    register.inspect(|register| register(start, length));
}
