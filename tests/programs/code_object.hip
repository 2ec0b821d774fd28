// A bare code object, for programs that load their own. -DKERNEL=NAME names its one kernel.
// Flags: --cuda-device-only --no-gpu-bundle-output -c
#include <hip/hip_runtime.h>

extern "C" __global__ void KERNEL() {
    __shared__ volatile int shared[256];
    volatile int scratch[64];
    scratch[shared[0]] = 1;
    shared[1] = scratch[shared[2]];
    // The highest register of each kind that the kernel uses.
    asm volatile("" ::: "v40", "a9", "s50");
}
