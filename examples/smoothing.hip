// The worked example of docs/finding-what-is-slow.md: smooths 200 frames, one after the other.
// `smoothing` does it the slow way, and `smoothing fixed` follows the advice of `analyze`.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int kCount = 1 << 16, kBlock = 256, kFrames = 200;
constexpr size_t kBytes = kCount * sizeof(float);

__global__ void smooth(const float *frame, float *average) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    average[i] += (frame[i] - average[i]) / 8;
}

static void check(hipError_t status) {
    if (status != hipSuccess) {
        std::fprintf(stderr, "smoothing: %s\n", hipGetErrorString(status));
        std::exit(1);
    }
}

static void slow(const float *frames, float *average, hipStream_t stream) {
    for (int i = 0; i < kFrames; i++) {
        float *frame;
        check(hipMalloc(&frame, kBytes));
        check(hipMemcpyAsync(frame, frames + i * kCount, kBytes, hipMemcpyHostToDevice, stream));
        smooth<<<kCount / kBlock, kBlock, 0, stream>>>(frame, average);
        check(hipFree(frame));
    }
}

static void fixed(float *frames, float *average, hipStream_t stream) {
    float *frame;
    check(hipMalloc(&frame, kBytes));
    check(hipHostRegister(frames, kFrames * kBytes, hipHostRegisterDefault));
    for (int i = 0; i < kFrames; i++) {
        check(hipMemcpyAsync(frame, frames + i * kCount, kBytes, hipMemcpyHostToDevice, stream));
        smooth<<<kCount / kBlock, kBlock, 0, stream>>>(frame, average);
    }
    check(hipStreamSynchronize(stream));
    check(hipHostUnregister(frames));
    check(hipFree(frame));
}

int main(int argc, char **) {
    std::vector<float> frames(kFrames * kCount, 1.0f);
    float *average;
    hipStream_t stream;
    check(hipStreamCreate(&stream));
    check(hipMalloc(&average, kBytes));
    if (argc > 1) fixed(frames.data(), average, stream);
    else slow(frames.data(), average, stream);
    check(hipFree(average));
    std::printf("smoothing: %d frames\n", kFrames);
}
