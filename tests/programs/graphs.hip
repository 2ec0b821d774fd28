// graphs NODES REPLAYS: captures a chain of kernels, whose grids count up from 1, and replays it.
#include <hip/hip_runtime.h>

#include "settle.h"

__global__ void node() {}

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    hipStream_t stream;
    hipGraph_t graph;
    hipGraphExec_t executable;
    CHECK(hipStreamCreate(&stream));
    CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    for (int i = 1; i <= atoi(argv[1]); i++) node<<<i, 1, 0, stream>>>();
    CHECK(hipStreamEndCapture(stream, &graph));
    CHECK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
    for (int i = atoi(argv[2]); i > 0; i--) CHECK(hipGraphLaunch(executable, stream));
    CHECK(hipStreamSynchronize(stream));
    settle(stream);
}
