// Gives every GPU the same work in turn: an upload and 20 kernels, whose grid is the GPU's number
// plus one. Then copies from the first GPU to the last.
#include <hip/hip_runtime.h>

#include <vector>

#include "report.h"

__global__ void tick() {}

int main() {
    constexpr size_t kSize = 4 << 20;
    int count;
    void *host;
    CHECK(hipGetDeviceCount(&count));
    CHECK(hipHostMalloc(&host, kSize));
    std::vector<void *> memory(count);
    for (int gpu = 0; gpu < count; gpu++) {
        CHECK(hipSetDevice(gpu));
        CHECK(hipMalloc(&memory[gpu], kSize));
        CHECK(hipMemcpyHtoD(memory[gpu], host, kSize));
    }
    for (int i = 0; i < 20 * count; i++) {
        CHECK(hipSetDevice(i % count));
        tick<<<i % count + 1, 1>>>();
    }
    CHECK(hipMemcpyPeer(memory.back(), count - 1, memory.front(), 0, kSize));
    for (int gpu = 0; gpu < count; gpu++) {
        CHECK(hipSetDevice(gpu));
        CHECK(hipDeviceSynchronize());
    }
}
