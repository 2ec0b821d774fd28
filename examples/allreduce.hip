// Data-parallel training in outline, on all GPUs from one process: in each of 10 steps, a kernel
// and then an all-reduce of 4 MiB of gradients.
#include <hip/hip_runtime.h>
#include <rccl/rccl.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(call)                                                                                \
    if ((call) != 0) std::fprintf(stderr, "failed: %s\n", #call), std::exit(1)

constexpr int kWeights = 1 << 20;

__global__ void backward(float *gradients) { gradients[blockIdx.x * blockDim.x + threadIdx.x] = 1; }

int main() {
    int gpus;
    CHECK(hipGetDeviceCount(&gpus));
    std::vector<ncclComm_t> ranks(gpus);
    std::vector<hipStream_t> streams(gpus);
    std::vector<float *> gradients(gpus);
    CHECK(ncclCommInitAll(ranks.data(), gpus, nullptr));
    for (int gpu = 0; gpu < gpus; gpu++) {
        CHECK(hipSetDevice(gpu));
        CHECK(hipStreamCreate(&streams[gpu]));
        CHECK(hipMalloc(&gradients[gpu], kWeights * sizeof(float)));
    }
    for (int step = 0; step < 10; step++) {
        CHECK(ncclGroupStart());
        for (int gpu = 0; gpu < gpus; gpu++) {
            CHECK(hipSetDevice(gpu));
            backward<<<kWeights / 256, 256, 0, streams[gpu]>>>(gradients[gpu]);
            CHECK(ncclAllReduce(gradients[gpu], gradients[gpu], kWeights, ncclFloat, ncclSum,
                                ranks[gpu], streams[gpu]));
        }
        CHECK(ncclGroupEnd());
    }
    for (auto stream : streams) CHECK(hipStreamSynchronize(stream));
    for (auto rank : ranks) CHECK(ncclCommDestroy(rank));
}
