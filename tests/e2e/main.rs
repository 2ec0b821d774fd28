//! Runs the real binary on real ROCm runtimes and the virtual GPU. See docs/testing.md.

mod analysis;
mod code_objects;
mod control;
mod copies;
mod counters;
mod doctor;
mod empty_traces;
mod fast_path;
mod hip_calls;
mod hsa;
mod kernels;
mod kfd;
mod late_loading;
mod launcher;
mod legacy;
mod manual;
mod newer_runtime;
mod roctx;
mod selection;
mod summary;
mod support;
mod tables;
mod trace_compass;
mod virtual_gpu;
