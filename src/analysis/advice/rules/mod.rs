//! One file for each rule. `docs/finding-what-is-slow.md` gives their conditions.

mod allocation_in_loop;
mod blocking_copy;
mod delays;
mod frequent_sync;
mod host_bound;
mod low_occupancy;
mod page_migration;
mod pageable_copy;
mod queue_eviction;
mod scratch_use;
mod short_kernels;
mod small_copies;

use super::watcher::Rule;

pub const RULES: &[&Rule] = &[
    &allocation_in_loop::RULE,
    &blocking_copy::RULE,
    &frequent_sync::RULE,
    &host_bound::RULE,
    &low_occupancy::RULE,
    &page_migration::RULE,
    &pageable_copy::RULE,
    &queue_eviction::RULE,
    &scratch_use::RULE,
    &short_kernels::RULE,
    &small_copies::RULE,
];
