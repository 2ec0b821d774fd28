//! Runs the real binary on real ROCm runtimes and the virtual GPU. See docs/testing.md.

mod support;
mod virtual_gpu;
