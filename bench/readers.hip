// readers STEPS: a workload shaped like a framework's. Each step is a ROCTx range with a copy, 64
// different kernels on two streams, and a synchronisation; eight cheap calls surround each launch.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

extern "C" __attribute__((weak)) int roctxRangePushA(const char *);
extern "C" __attribute__((weak)) int roctxRangePop();

static void check(hipError_t status) {
    if (status == hipSuccess) return;
    fprintf(stderr, "readers: %s\n", hipGetErrorString(status));
    exit(1);
}

template <int Layer> __global__ void elementwise_with_a_typically_long_name(float *, const float *, size_t) {}

template <int Layer> static void launch(hipStream_t *streams, float *memory) {
    int device;
    for (int i = 0; i < 3; i++) {
        check(hipGetDevice(&device));
        check(hipSetDevice(device));
    }
    check(hipPeekAtLastError());
    elementwise_with_a_typically_long_name<Layer><<<Layer + 1, 256, 0, streams[Layer % 2]>>>(memory, memory, 1);
    check(hipGetLastError());
}

template <int... Layers> static void launch_all(hipStream_t *streams, float *memory, std::integer_sequence<int, Layers...>) {
    (launch<Layers>(streams, memory), ...);
}

int main(int argc, char **argv) {
    if (argc != 2 || !roctxRangePushA) return fputs("usage: rocprof-rs readers STEPS\n", stderr), 2;
    hipStream_t streams[2];
    float *host, *memory;
    for (hipStream_t &stream : streams) check(hipStreamCreate(&stream));
    check(hipHostMalloc(&host, 4096));
    check(hipMalloc(&memory, 4096));
    for (long step = atol(argv[1]); step > 0; step--) {
        roctxRangePushA("step");
        check(hipMemcpyAsync(memory, host, 4096, hipMemcpyHostToDevice, streams[0]));
        launch_all(streams, memory, std::make_integer_sequence<int, 64>());
        check(hipDeviceSynchronize());
        roctxRangePop();
    }
}
