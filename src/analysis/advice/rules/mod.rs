//! One file for each rule. `docs/finding-what-is-slow.md` gives their conditions.

mod frequent_sync;
mod host_bound;
mod short_kernels;

use super::watcher::Rule;

pub const RULES: &[&Rule] = &[&frequent_sync::RULE, &host_bound::RULE, &short_kernels::RULE];
