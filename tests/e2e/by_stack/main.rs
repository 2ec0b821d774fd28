//! End-to-end tests that need a particular ROCm version. `scripts/test` picks them by the name of
//! their module: `only_5_2`, `since_6_3` or `only_7_2`.

#[path = "../support/mod.rs"]
mod support;
