// behind_wait COUNT: queues COUNT kernels behind a wait, which the same thread ends afterwards.
#include <hip/hip_runtime.h>

#include <atomic>

#include "settle.h"

__global__ void tick() {}

static std::atomic<bool> released;

static void hold(hipStream_t, hipError_t, void *) {
    while (!released) usleep(1000);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    hipStream_t stream;
    CHECK(hipStreamCreate(&stream));
    // The first launch loads the code, which may wait for the stream.
    tick<<<1, 64, 0, stream>>>();
    CHECK(hipStreamAddCallback(stream, hold, nullptr, 0));
    for (int i = atoi(argv[1]); i > 0; i--) tick<<<1, 64, 0, stream>>>();
    printf("release time=%" PRIu64 "\n", boot_time());
    released = true;
    CHECK(hipStreamSynchronize(stream));
    settle(stream);
}
