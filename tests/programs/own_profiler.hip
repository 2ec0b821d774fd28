// A program that is itself a rocprofiler tool, as PyTorch and JAX are. No distribution packages the
// SDK, so the program also takes the SDK's part: it receives the tables from the real
// rocprofiler-register, and counts its own launches through them.
// Flags: -rdynamic
#include <hip/hip_runtime.h>

#include <cstring>
#include <hip/hip_deprecated.h>
#include <hip/hip_gl_interop.h>
// This one needs those above.
#include <hip/amd_detail/hip_api_trace.hpp>

#include "report.h"

__global__ void tick() {}

static t_hipLaunchKernel next_launch;
static int tables_seen, launches_seen;

static hipError_t count_launch(const void *function, dim3 blocks, dim3 threads, void **arguments,
                               size_t shared, hipStream_t stream) {
    launches_seen++;
    return next_launch(function, blocks, threads, arguments, shared, stream);
}

extern "C" void *rocprofiler_configure(uint32_t, const char *, uint32_t, void *) { return nullptr; }

extern "C" int rocprofiler_set_api_table(const char *name, uint64_t, uint64_t, void **tables,
                                         uint64_t) {
    tables_seen++;
    if (strcmp(name, "hip") == 0) {
        auto *table = static_cast<HipDispatchTable *>(tables[0]);
        next_launch = table->hipLaunchKernel_fn;
        table->hipLaunchKernel_fn = count_launch;
    }
    return 0;
}

int main() {
    for (int i = 0; i < 10; i++) tick<<<1, 64>>>();
    CHECK(hipDeviceSynchronize());
    printf("seen tables=%d launches=%d\n", tables_seen, launches_seen);
}
