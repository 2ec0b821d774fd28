// The sample that scripts/demo traces: upload two vectors, run two kernels in a loop, download.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>

constexpr int kCount = 1 << 20, kBlock = 256, kSteps = 100;
constexpr size_t kBytes = kCount * sizeof(float);

template <typename T> __global__ void saxpy(T a, const T *x, T *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] += a * x[i];
}

__global__ void halve(float *y) { y[blockIdx.x * blockDim.x + threadIdx.x] /= 2; }

static void check(hipError_t status) {
    if (status != hipSuccess) {
        std::fprintf(stderr, "saxpy: %s\n", hipGetErrorString(status));
        std::exit(1);
    }
}

int main() {
    float *host, *x, *y;
    hipStream_t stream;
    check(hipStreamCreate(&stream));
    check(hipHostMalloc(&host, kBytes));
    check(hipMalloc(&x, kBytes));
    check(hipMalloc(&y, kBytes));
    for (int i = 0; i < kCount; i++) host[i] = i;

    check(hipMemcpyAsync(x, host, kBytes, hipMemcpyHostToDevice, stream));
    check(hipMemsetAsync(y, 0, kBytes, stream));
    for (int step = 0; step < kSteps; step++) {
        saxpy<<<kCount / kBlock, kBlock, 0, stream>>>(2.0f, x, y);
        halve<<<kCount / kBlock, kBlock, 0, stream>>>(y);
    }
    check(hipMemcpyAsync(host, y, kBytes, hipMemcpyDeviceToHost, stream));
    check(hipStreamSynchronize(stream));

    check(hipFree(y));
    check(hipFree(x));
    check(hipHostFree(host));
    std::printf("saxpy: %d steps over %d values\n", kSteps, kCount);
}
