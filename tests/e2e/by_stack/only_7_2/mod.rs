//! Only the 7.2 stack has rocprofiler-register, libroctx64, OpenCL, OpenMP offload and batches.

mod copies;
mod demangling;
mod gpu_models;
mod graph_cost;
mod opencl;
mod register;
mod roctx;
mod teardown;
