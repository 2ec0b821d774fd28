// gates CHANGE: steps of an upload, a kernel and a download, and then a wait that polls. CHANGE is
// `none`, `blocking` for copies that stop the host, or `malloc` for a buffer of each step's own.
// With `idle` it only starts HIP.
#include <hip/hip_runtime.h>

#include <string>

#include "settle.h"

__global__ void step_vgpu_grid_us(float *) {}

constexpr int kSteps = 40;
constexpr size_t kBytes = 1 << 20;

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    const std::string change = argv[1];
    hipStream_t stream;
    float *host, *device;
    if (change == "idle") return hipInit(0);
    CHECK(hipStreamCreate(&stream));
    CHECK(hipHostMalloc(&host, kBytes));
    auto copy = [&](float *to, float *from, hipMemcpyKind kind) {
        CHECK(change == "blocking" ? hipMemcpy(to, from, kBytes, kind)
                                   : hipMemcpyAsync(to, from, kBytes, kind, stream));
    };
    if (change != "malloc") CHECK(hipMalloc(&device, kBytes));
    for (int step = 0; step < kSteps; step++) {
        if (change == "malloc") CHECK(hipMalloc(&device, kBytes));
        copy(device, host, hipMemcpyHostToDevice);
        step_vgpu_grid_us<<<40, 256, 0, stream>>>(device);
        copy(host, device, hipMemcpyDeviceToHost);
        if (change == "malloc") CHECK(hipFree(device));
    }
    while (hipStreamQuery(stream) == hipErrorNotReady) {
        (void)hipGetLastError();
        usleep(100);
    }
    if (change != "malloc") CHECK(hipFree(device));
    settle(stream);
}
