#pragma once
#include <hip/hip_runtime.h>

// Each file that includes this gets kernels of its own, with the same names and the same code.
static __global__ void relax(int) {}
namespace {
__global__ void smooth() {}
}

static void launch_own() {
    for (int i = 0; i < 10; i++) relax<<<1, 1>>>(1), smooth<<<1, 1>>>();
}
