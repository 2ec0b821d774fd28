//! Only the 7.2 stack has rocprofiler-register, libroctx64, OpenCL and batched graphs.

mod graph_cost;
mod opencl;
mod register;
mod roctx;
