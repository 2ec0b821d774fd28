// On four GPUs, from one process: collectives and messages in groups, a split, and a graph.
// Flags: -lrccl -ldl
#include <dlfcn.h>
#include <hip/hip_runtime.h>
#include <rccl/rccl.h>

#include "report.h"

constexpr int kGpus = 4;
static hipStream_t streams[kGpus];
static float *data[kGpus];

__global__ void compute() {}

template <typename Work> static void in_group(Work work) {
    CHECK(ncclGroupStart());
    for (int gpu = 0; gpu < kGpus; gpu++) {
        CHECK(hipSetDevice(gpu));
        work(gpu, data[gpu], streams[gpu]);
    }
    CHECK(ncclGroupEnd());
}

int main() {
    ncclComm_t all[kGpus], half[kGpus];
    ncclUniqueId id;
    CHECK(ncclGetUniqueId(&id));
    in_group([&](int gpu, auto...) {
        CHECK(hipStreamCreate(&streams[gpu]));
        CHECK(hipMalloc(&data[gpu], 1 << 20));
        // The handle is there at once, so its variable need not last until the group ends.
        static ncclComm_t made;
        CHECK(ncclCommInitRank(&made, kGpus, id, gpu));
        all[gpu] = made, made = (ncclComm_t)8;
    });
    // As vLLM calls it.
    auto all_reduce = (decltype(&ncclAllReduce))dlsym(dlopen("librccl.so.1", RTLD_NOW), "ncclAllReduce");
    for (int round = 0; round < 3; round++)
        in_group([&](int gpu, float *own, hipStream_t stream) {
            CHECK(all_reduce(own, own, 1000, ncclFloat, ncclSum, all[gpu], stream));
            compute<<<1, 1, 0, stream>>>();
        });
    in_group([&](int gpu, float *own, hipStream_t stream) {
        CHECK(ncclAllToAll(own, own + 4096, 10, ncclFloat64, all[gpu], stream));
    });
    in_group([&](int gpu, float *own, hipStream_t stream) {
        CHECK(ncclSend(own, 50, ncclInt8, (gpu + 1) % kGpus, all[gpu], stream));
        CHECK(ncclRecv(own + 4096, 50, ncclInt8, (gpu + 3) % kGpus, all[gpu], stream));
    });
    in_group([&](int gpu, auto...) { CHECK(ncclCommSplit(all[gpu], gpu % 2, -gpu, &half[gpu], nullptr)); });
    in_group([&](int gpu, float *own, hipStream_t stream) {
        CHECK(ncclBcast(own, 30, ncclFloat16, 1, half[gpu], stream));
    });

    hipGraphExec_t graphs[kGpus];
    for (int gpu = 0; gpu < kGpus; gpu++) CHECK(hipStreamBeginCapture(streams[gpu], hipStreamCaptureModeRelaxed));
    for (int count : {100, 200})
        in_group([&](int gpu, float *own, hipStream_t stream) {
            CHECK(ncclReduceScatter(own, own + 4096, count, ncclFloat, ncclSum, all[gpu], stream));
        });
    for (int gpu = 0; gpu < kGpus; gpu++) {
        hipGraph_t graph;
        CHECK(hipSetDevice(gpu));
        CHECK(hipStreamEndCapture(streams[gpu], &graph));
        CHECK(hipGraphInstantiate(&graphs[gpu], graph, nullptr, nullptr, 0));
        CHECK(hipGraphDestroy(graph));
    }
    for (int replay = 0; replay < 3; replay++)
        for (int gpu = 0; gpu < kGpus; gpu++) {
            CHECK(hipSetDevice(gpu));
            CHECK(hipGraphLaunch(graphs[gpu], streams[gpu]));
        }
    for (int gpu = 0; gpu < kGpus; gpu++) {
        CHECK(hipStreamSynchronize(streams[gpu]));
        CHECK(hipGraphExecDestroy(graphs[gpu]));
    }
    for (auto comms : {half, all})
        for (int gpu = 0; gpu < kGpus; gpu++) CHECK(ncclCommDestroy(comms[gpu]));
}
