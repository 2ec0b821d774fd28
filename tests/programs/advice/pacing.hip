// pacing CASE: feeds the GPU too late, too finely or with too many waits, or else does it well.
// Flags: -g
#include <hip/hip_runtime.h>

#include <string>

#include "../report.h"

extern "C" __attribute__((weak)) int roctxRangePushA(const char *);
extern "C" __attribute__((weak)) int roctxRangePop();
extern "C" __attribute__((weak)) int roctxProfilerPause(uint64_t);
extern "C" __attribute__((weak)) int roctxProfilerResume(uint64_t);

__global__ void vgpu_grid_us() {}

static hipStream_t stream;

#define RUN_FOR(microseconds) vgpu_grid_us<<<microseconds, 1, 0, stream>>>()
#define PLANTED(statement) (line = __LINE__, statement)

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    std::string name = argv[1];
    int line = 0;
    CHECK(hipStreamCreate(&stream));
    roctxRangePushA("loop");
    if (name == "late") {
        for (int step = 0; step < 40; step++) usleep(10000), PLANTED(RUN_FOR(100));
    } else if (name == "late-but-ahead") {
        // The GPU has half a second of work in hand while the host takes its time.
        RUN_FOR(500000);
        for (int step = 0; step < 10; step++) usleep(5000), RUN_FOR(5000);
    } else if (name == "paused") {
        for (int step = 0; step < 10; step++) {
            RUN_FOR(1000);
            roctxProfilerPause(0);
            RUN_FOR(10000);
            CHECK(hipStreamSynchronize(stream));
            roctxProfilerResume(0);
        }
    } else if (name == "short") {
        // Few waits, since on a busy machine each takes milliseconds, beside which the kernels seem slight.
        for (int step = 0; step < 5; step++) {
            for (int kernel = 0; kernel < 1000; kernel++) PLANTED(RUN_FOR(8));
            CHECK(hipStreamSynchronize(stream));
        }
    } else if (name == "short-in-a-graph") {
        hipGraph_t graph;
        hipGraphExec_t executable;
        CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
        for (int kernel = 0; kernel < 50; kernel++) RUN_FOR(2);
        CHECK(hipStreamEndCapture(stream, &graph));
        CHECK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
        for (int step = 0; step < 20; step++) CHECK(hipGraphLaunch(executable, stream));
    } else if (name == "waits") {
        for (int step = 0; step < 1000; step++) RUN_FOR(20), PLANTED((void)hipStreamSynchronize(stream));
    } else if (name == "waits-for-results") {
        void *device, *host;
        CHECK(hipMalloc(&device, 1 << 20));
        CHECK(hipHostMalloc(&host, 1 << 20));
        for (int step = 0; step < 50; step++) {
            RUN_FOR(1000);
            CHECK(hipMemcpyAsync(host, device, 1 << 20, hipMemcpyDeviceToHost, stream));
            CHECK(hipStreamSynchronize(stream));
        }
    } else {
        REQUIRE(name == "waits-once");
        for (int step = 0; step < 1000; step++) RUN_FOR(100);
    }
    CHECK(hipStreamSynchronize(stream));
    roctxRangePop();
    printf("planted line=%d\n", line);
}
