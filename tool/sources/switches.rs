//! The calls with which a program that was written for another profiler starts and stops it.
//!
//! They count only if the capture starts paused. Otherwise nobody has asked for them, and a library
//! that stops its own profiler would end our recording.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::observer::observers;
use crate::capture::{Thread, gate, notice};
use crate::runtime::symbols;
use crate::settings::{Options, Settings};
use crate::sys::elf::{self, Object};
use crate::sys::thread::as_brief_guest;

const ROCTRACER: [&str; 2] = ["roctracer_start", "roctracer_stop"];
const START: usize = 0;
const STOP: usize = 1;

static ORIGINALS: [AtomicUsize; ROCTRACER.len()] = [const { AtomicUsize::new(0) }; _];

fn are_wanted(settings: &Settings) -> bool {
    settings.options.contains(Options::STARTS_PAUSED)
}

fn set_paused(paused: bool) {
    if let Some(thread) = Thread::current() {
        as_brief_guest(|| thread.process.switch(gate::PAUSED, paused));
    }
}

// HIP implements neither, so their status does not matter. Both calls lie outside the recording.
observers! { OBSERVERS if are_wanted;
    fn hipProfilerStart(), _thread, next {
        let status = next();
        set_paused(false);
        status
    }

    fn hipProfilerStop(), _thread, next {
        set_paused(true);
        next()
    }
}

#[expect(unsafe_code)]
extern "C-unwind" fn switch<const WHICH: usize>() {
    set_paused(WHICH == STOP);
    // SAFETY: the library's function of this type was stored before the wrapper was exposed.
    let original: extern "C-unwind" fn() =
        unsafe { std::mem::transmute(ORIGINALS[WHICH].load(Acquire)) };
    original();
}

/// For each library that is loaded.
pub fn hook_library(library: &Object, settings: &Settings) {
    if !are_wanted(settings) || !symbols::defines_all(library, &ROCTRACER) {
        return;
    }
    let report = |cause: &str| {
        let text = format!("roctracer_start and roctracer_stop switch nothing: {cause}");
        notice("roctracer", true, &text);
    };
    let owner = elf::containing(ORIGINALS[START].load(Acquire));
    if owner.is_some_and(|owner| owner.base != library.base) {
        return report("they are those of a second library");
    }
    let wrappers = [switch::<START> as *const (), switch::<STOP> as *const ()];
    let wrap = |(which, name): (usize, &'static str)| {
        let original = library.function(name).filter(|&at| library.contains(at, 0))?;
        ORIGINALS[which].store(original, Release);
        Some((name, original, wrappers[which] as usize))
    };
    if let Err(error) =
        symbols::replace(library, ROCTRACER.into_iter().enumerate().filter_map(wrap))
    {
        report(&error.to_string());
    }
}
