//! Lets the runtime's event thread catch up before `exit` destroys what its handlers use.
//!
//! HIP 7.2 deletes its devices without waiting for that thread, which then hangs or corrupts the
//! heap. That happens untraced too, but we make the thread later. Newer releases wait by themselves.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use super::Gpu;
use super::rocr::{SUCCESS, rocr};
use crate::sys;
use crate::sys::thread::{as_guest, as_sole_guest};

const PATIENCE_MS: u64 = 2000;

static ADDED: AtomicUsize = AtomicUsize::new(0);
static FINISHED: AtomicUsize = AtomicUsize::new(0);
static HAS_EXIT_HANDLER: AtomicBool = AtomicBool::new(false);
/// The thread that runs the exit handlers, or 0.
static EXITING: AtomicU32 = AtomicU32::new(0);
/// The last of our own functions that the event thread has run.
static ROUNDS: AtomicUsize = AtomicUsize::new(0);

/// Stands for one of the program's signal handlers, until that has run for the last time.
pub struct Waiting(());

impl Waiting {
    pub fn new() -> Self {
        ADDED.fetch_add(1, SeqCst);
        // Only now, since exit handlers run in reverse and HIP's destructors are registered by now.
        // And again for a destructor of the program's that uses the GPU, but for no other thread,
        // which could keep the process from ever ending.
        let may_register = || [0, sys::thread::id()].contains(&EXITING.load(SeqCst));
        if !HAS_EXIT_HANDLER.load(SeqCst) && may_register() && !HAS_EXIT_HANDLER.swap(true, SeqCst)
        {
            // SAFETY: the handler stays loaded.
            as_guest(|| unsafe { libc::atexit(at_exit) });
        }
        Self(())
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        FINISHED.fetch_add(1, SeqCst);
    }
}

extern "C" fn at_exit() {
    EXITING.store(sys::thread::id(), SeqCst);
    HAS_EXIT_HANDLER.store(false, SeqCst);
    if Gpu::get().is_some_and(Gpu::is_active) {
        as_sole_guest(await_due_handlers);
    }
}

/// Some handlers wait for a signal that never comes. So we also stop once the thread has gone round
/// without finishing one. That takes two of our functions: it runs the first when it takes in new
/// handlers, and looks at their signals only afterwards.
fn await_due_handlers() {
    extern "C" fn note_round(round: usize) {
        ROUNDS.store(round, SeqCst);
    }
    let (mut asked, mut finished, mut idle_rounds) = (ROUNDS.load(SeqCst), usize::MAX, 0);
    let added = ADDED.load(SeqCst);
    sys::retry(PATIENCE_MS, || {
        if FINISHED.load(SeqCst) >= added {
            return Some(());
        }
        if ROUNDS.load(SeqCst) != asked {
            return None;
        }
        let before = std::mem::replace(&mut finished, FINISHED.load(SeqCst));
        idle_rounds = if before == finished { idle_rounds + 1 } else { 0 };
        asked += 1;
        // SAFETY: the runtime is up, and the function stays loaded.
        let ask = || unsafe { (rocr().hsa_amd_async_function)(note_round, asked) };
        (idle_rounds == 2 || ask() != SUCCESS).then_some(())
    });
}
