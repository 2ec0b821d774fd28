// training STEPS [EXTRA]: steps of an upload and kernels on every GPU, in ROCTx ranges. Nothing waits
// until a step is over, so kernels run after their range. With EXTRA, each layer also synchronises.
#include <hip/hip_runtime.h>

#include <vector>

#include "settle.h"

extern "C" __attribute__((weak)) int roctxRangePushA(const char *);
extern "C" __attribute__((weak)) int roctxRangePop();

template <int Tile> __global__ void gemm(const float *, float *) {}
__global__ void relu(float *) {}
__global__ void adam_update(float *) {}

constexpr size_t kBatch = 1 << 20;
static std::vector<float *> memory;

template <typename Work> static void on_every_gpu(const char *range, Work work) {
    roctxRangePushA(range);
    for (size_t gpu = 0; gpu < memory.size(); gpu++) {
        CHECK(hipSetDevice(gpu));
        work(memory[gpu]);
    }
    roctxRangePop();
}

int main(int argc, char **argv) {
    REQUIRE(argc >= 2 && roctxRangePushA);
    int gpus;
    float *batch;
    CHECK(hipGetDeviceCount(&gpus));
    CHECK(hipHostMalloc(&batch, kBatch));
    memory.resize(gpus);
    on_every_gpu("set up", [](float *&data) { CHECK(hipMalloc(&data, kBatch)); });
    for (int step = atoi(argv[1]); step > 0; step--) {
        roctxRangePushA("step");
        on_every_gpu("load", [&](float *data) { CHECK(hipMemcpyHtoD(data, batch, kBatch)); });
        on_every_gpu("forward", [&](float *data) {
            for (int layer = 0; layer < 3; layer++) {
                gemm<64><<<256, 256>>>(data, data);
                relu<<<64, 256>>>(data);
                if (argc > 2) CHECK(hipDeviceSynchronize());
            }
        });
        on_every_gpu("backward", [](float *data) {
            for (int layer = 0; layer < 4; layer++) gemm<128><<<128, 256>>>(data, data);
            adam_update<<<16, 256>>>(data);
        });
        on_every_gpu("wait", [](float *) { CHECK(hipDeviceSynchronize()); });
        roctxRangePop();
    }
    on_every_gpu("finish", [](float *) { settle(nullptr); });
}
