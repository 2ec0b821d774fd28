// gpu launches|graph|sync|idle COUNT: one kernel to warm up, then COUNT launches, graph replays,
// synchronised steps or milliseconds of sleep.
#include <hip/hip_runtime.h>

#include <string>

#include "loop.h"

#define CHECK(call) REQUIRE((call) == hipSuccess)

constexpr int kGraphKernels = 500;
constexpr size_t kCopyBytes = 1 << 20;

extern "C" __global__ void empty_kernel() {}

template <typename Step> static void measure(long count, Step step) {
    moment start = now();
    for (long i = 0; i < count; i++) step();
    CHECK(hipDeviceSynchronize());
    report_loop(start);
}

static void replay_graph(long count) {
    hipStream_t stream;
    hipGraph_t graph;
    hipGraphExec_t replay;
    CHECK(hipStreamCreate(&stream));
    CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    for (int i = 0; i < kGraphKernels; i++) empty_kernel<<<1, 1, 0, stream>>>();
    CHECK(hipStreamEndCapture(stream, &graph));
    CHECK(hipGraphInstantiate(&replay, graph, nullptr, nullptr, 0));
    measure(count, [&] {
        CHECK(hipGraphLaunch(replay, stream));
        CHECK(hipStreamSynchronize(stream));
    });
}

static void copy_and_wait(long count) {
    void *host, *device;
    CHECK(hipHostMalloc(&host, kCopyBytes));
    CHECK(hipMalloc(&device, kCopyBytes));
    measure(count, [&] {
        CHECK(hipMemcpyAsync(device, host, kCopyBytes, hipMemcpyHostToDevice, nullptr));
        empty_kernel<<<1, 1>>>();
        CHECK(hipStreamSynchronize(nullptr));
    });
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    std::string mode = argv[1];
    long count = atol(argv[2]);
    empty_kernel<<<1, 1>>>();
    CHECK(hipDeviceSynchronize());
    if (mode == "launches") {
        measure(count, [] { empty_kernel<<<1, 1>>>(); });
    } else if (mode == "graph") {
        replay_graph(count);
    } else if (mode == "sync") {
        copy_and_wait(count);
    } else {
        REQUIRE(mode == "idle");
        usleep(200000);
        measure(1, [&] { usleep(count * 1000); });
    }
    // HIP 7.2, traced or not, can crash if it is torn down straight after many launches.
    if (HIP_VERSION_MAJOR >= 7 && count > 0) usleep(100000);
}
