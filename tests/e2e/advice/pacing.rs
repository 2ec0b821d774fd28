//! The rules about how the host feeds the GPU.
