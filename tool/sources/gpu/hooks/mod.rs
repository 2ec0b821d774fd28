//! The functions that we put in the HSA table to see GPU work. They have the runtime's signatures,
//! and each is as safe to call as the function that it stands for.
//!
//! ```text
//! program -> index, waits, changes, life -> other tools -> inner -> runtime
//! ```
//!
//! The outer hooks must see what the program does, and the inner ones what the runtime gets.

pub mod below;
mod changes;
mod index;
mod inner;
mod life;
mod link;
mod waits;

use std::sync::atomic::AtomicUsize;

pub use self::below::has_tool_below;
pub use self::link::Link;
use super::{Gpu, launches, rocr};
use crate::capture::{Process, notice};
use crate::runtime::hsa::Tables;
use crate::settings::{Domains, Options, Settings};
use crate::sources::counters;

/// Before other tools get the table, if that can be had. They stay idle until [`install_outer`].
/// `home` is an address inside the runtime's library.
pub fn install_inner(tables: &Tables, home: usize, settings: &Settings) {
    let gpu = rocr::adopt(tables, home).ok().and_then(|()| Process::get()).map(Gpu::start);
    if let Some(gpu) = gpu {
        gpu.discover_agents();
        if settings.domains.intersects(Domains::GPU) {
            inner::install(tables);
            super::newer::install(tables);
        }
    }
}

pub fn install_outer(tables: &Tables, settings: &Settings) {
    if let Some(function) = rocr::lacking(tables) {
        let text = format!(
            "kernels and copies are not recorded: the HSA table has no {function} that we can use"
        );
        return notice("gpu", settings.domains.intersects(Domains::GPU), &text);
    }
    let Some(gpu) = Gpu::get() else { return };
    life::install(tables);
    if !settings.domains.intersects(Domains::GPU) {
        return;
    }
    launches::read_environment();
    let watches_queues = !settings.options.intersects(Options::NO_INTERCEPT)
        && !counters::owns_queues()
        && sees_doorbells();
    gpu.collector.resume();
    gpu.set_active(true, watches_queues);
    waits::install(tables);
    changes::install(tables);
    if watches_queues {
        below::install(tables);
    }
    if settings.domains.intersects(Domains::COPIES) {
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

/// Where the next function is kept, if `function` is one of our outer hooks.
pub fn beneath(function: usize) -> Option<&'static AtomicUsize> {
    let others = waits::LINKS.iter().chain(changes::LINKS).chain(life::LINKS).copied();
    index::LINKS.iter().flatten().chain(others).find_map(|link| link.beneath(function))
}

/// Runs `change`, which changes what is [`beneath`] our hooks, while no packets are being published.
pub fn change_beneath(change: impl FnOnce()) {
    let Some(gpu) = Gpu::get().filter(|gpu| gpu.watches_queues()) else { return change() };
    gpu.queues.hardware.with_all(|all| {
        let _held: Vec<_> = all.map(|queue| queue.hold()).collect();
        change();
        below::look_below();
    });
}
