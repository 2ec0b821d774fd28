// A library linked against HIP, like a Python extension, for open_plugin.c.
// Flags: -shared -fPIC
#include <dlfcn.h>
#include <hip/hip_runtime.h>

#include "report.h"

__global__ void tick() {}

extern "C" void run_plugin() {
    // Found only if the loader knows that the question comes from this locally opened library.
    REQUIRE(dlsym(RTLD_DEFAULT, "run_plugin"));
    REQUIRE(dlsym(RTLD_NEXT, "hipMalloc"));
    tick<<<1, 64>>>();
    CHECK(hipDeviceSynchronize());
}
