//! The functions that we put in the HSA table to see GPU work. They have the runtime's signatures,
//! and each is as safe to call as the function that it stands for.
//!
//! ```text
//! program -> index, waits, callbacks, changes, blocking -> other tools -> inner, memory, newer -> runtime
//! ```
//!
//! The outer hooks must see what the program does, and the inner ones what the runtime gets.

#[expect(unsafe_code)]
mod blocking;
#[expect(unsafe_code)]
mod callbacks;
#[expect(unsafe_code)]
mod changes;
#[expect(unsafe_code)]
mod index;
#[expect(unsafe_code)]
mod inner;
#[expect(unsafe_code)]
#[expect(dead_code, reason = "only the links of outer hooks are ever listed")]
mod memory;
#[expect(unsafe_code)]
mod newer;
mod shutdown;
#[expect(unsafe_code)]
mod waits;

use super::{Gpu, below, launches, layers, rocr};
use crate::capture::{Process, notice};
use crate::runtime::hsa::Tables;
use crate::runtime::link::Link;
use crate::settings::{Domains, Options, Settings};

/// Before other tools get the table, if that can be had. They stay idle until [`install_outer`].
/// `home` is an address inside the runtime's library.
pub fn install_inner(tables: &Tables, home: usize, settings: &Settings) {
    let gpu = rocr::adopt(tables, home).ok().and_then(|()| Process::get()).map(Gpu::start);
    if let Some(gpu) = gpu {
        gpu.discover_agents();
        if settings.domains.intersects(Domains::GPU) {
            inner::install(tables);
            newer::install(tables);
        }
        if settings.domains.intersects(Domains::COPIES | Domains::MEMORY) {
            memory::install(tables);
        }
    }
}

/// `None` if the table lacks a function without which no hook can work.
pub fn usable(tables: &Tables, settings: &Settings) -> Option<&'static Gpu> {
    if let Some(function) = rocr::lacking(tables) {
        let text = format!(
            "kernels and copies are not recorded: the HSA table has no {function} that we can use"
        );
        if settings.domains.intersects(Domains::MEMORY) {
            let text = format!("HSA's allocations are not followed: its table has no {function}");
            notice("memory", true, &text);
        }
        notice("gpu", settings.domains.intersects(Domains::GPU), &text);
        return None;
    }
    Gpu::get()
}

/// With `is_delegated`, kernels are reported through a [`super::Delegate`], and queues are left alone.
#[expect(unsafe_code)]
pub fn install_outer(gpu: &Gpu, tables: &Tables, is_delegated: bool) {
    let settings = gpu.process.settings;
    // Whatever we record, the exit has to wait for the handlers.
    callbacks::install(tables);
    if !settings.domains.intersects(Domains::GPU) {
        return gpu.set_active(true, false);
    }
    launches::read_environment();
    let watches_queues =
        !settings.options.intersects(Options::NO_INTERCEPT) && !is_delegated && sees_doorbells();
    gpu.collector.resume();
    gpu.set_active(true, watches_queues);
    waits::install(tables);
    changes::install(tables);
    if watches_queues {
        layers::install(tables, index::hooks());
    }
    if settings.domains.intersects(Domains::COPIES) {
        blocking::install(tables);
        // SAFETY: the call has no preconditions.
        unsafe { (rocr::rocr().hsa_amd_profiling_async_copy_enable)(1) };
    }
}

/// The launcher switches this off, but the program can switch it on again.
fn sees_doorbells() -> bool {
    let is_direct = launches::hip_switch(super::DIRECT_DOORBELL) == Some(true);
    if is_direct {
        let text = "kernels are not recorded: the program has set DEBUG_CLR_DIRECT_DOORBELL, with \
                    which HIP rings its doorbells past us";
        notice("gpu", true, text);
    }
    !is_direct
}

pub fn outer_links() -> impl Iterator<Item = &'static Link> {
    let others =
        [waits::LINKS, callbacks::LINKS, changes::LINKS, blocking::LINKS].into_iter().flatten();
    below::LINKS.iter().flatten().chain(others.copied())
}

/// Runs `change`, which changes what is beneath our hooks, while no packets are being published.
pub fn change_beneath(change: impl FnOnce()) {
    let Some(gpu) = Gpu::get().filter(|gpu| gpu.watches_queues()) else { return change() };
    gpu.queues.hardware.with_all(|all| {
        let _held: Vec<_> = all.map(|queue| queue.hold()).collect();
        change();
        below::look_below();
    });
}
