//! A virtual KFD device, on which the real HIP and HSA runtimes run. It shares no logic with the tracer.
