// One of an autotuner's code objects. -DLAST="vN" is its highest register, and -DWORD changes its
// code but not its registers.
// Flags: --cuda-device-only --no-gpu-bundle-output -c
#include <hip/hip_runtime.h>

extern "C" __global__ void matmul() { asm volatile("s_nop %0" ::"n"(WORD) : LAST); }
