//! Only the 7.2 stack has rocprofiler-register, libroctx64 and OpenCL.

mod opencl;
mod register;
mod roctx;
