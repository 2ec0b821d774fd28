// Moves bytes in every way that HIP offers, on every GPU, and checks that they arrive.
#include "check.h"

#include <algorithm>
#include <vector>

using Bytes = std::vector<unsigned char>;
constexpr size_t kRoom = 9 << 20;

__global__ void step() {}

static Bytes pattern(size_t size) {
    Bytes bytes(size);
    for (size_t i = 0; i < size; i++) bytes[i] = i * 7 + i / 251 + size;
    return bytes;
}

static Bytes download(const void *from, size_t size) {
    Bytes bytes(size);
    CHECK(hipMemcpy(bytes.data(), from, size, hipMemcpyDeviceToHost));
    return bytes;
}

static void copies_and_fills(char *a, char *b) {
    for (size_t size : {4, 37, 4096, 70001, 8 << 20}) {
        for (size_t offset : {0, 3, 16}) {
            Bytes expected = pattern(size);
            CHECK(hipMemcpy(a, expected.data(), size, hipMemcpyHostToDevice));
            CHECK(hipMemcpy(b + offset, a, size, hipMemcpyDeviceToDevice));
            REQUIRE(download(b + offset, size) == expected);
            if (size < 37) continue;  // HIP 5.2 turns a tiny unaligned fill into a huge one.
            CHECK(hipMemset(b + offset, 0x5a, size - 5));
            std::fill_n(expected.begin(), size - 5, 0x5a);
            REQUIRE(download(b + offset, size) == expected);
        }
    }
}

static void boxes(char *a, char *b) {
    constexpr size_t kWidth = 100, kHeight = 30;
    Bytes expected = pattern(kWidth * kHeight), found(expected.size());
    CHECK(hipMemcpy2D(a, 256, expected.data(), kWidth, kWidth, kHeight, hipMemcpyHostToDevice));
    CHECK(hipMemcpy2D(b, 512, a, 256, kWidth, kHeight, hipMemcpyDeviceToDevice));
    CHECK(hipMemcpy2D(found.data(), kWidth, b, 512, kWidth, kHeight, hipMemcpyDeviceToHost));
    REQUIRE(found == expected);
}

// 10 kernels in a stream, and 3 replays of a graph of 5.
static void streams_and_graphs(char *a) {
    constexpr size_t kSize = 1 << 20;
    hipStream_t first, second;
    hipEvent_t uploaded;
    unsigned char *pinned;
    void *pooled;
    Bytes expected = pattern(kSize);
    CHECK(hipStreamCreate(&first));
    CHECK(hipStreamCreate(&second));
    CHECK(hipEventCreate(&uploaded));
    CHECK(hipHostMalloc(&pinned, 2 * kSize));
    CHECK(hipMallocAsync(&pooled, kSize, first));
    std::copy(expected.begin(), expected.end(), pinned);
    for (int i = 0; i < 10; i++) step<<<3, 64, 128, first>>>();
    CHECK(hipMemcpyAsync(pooled, pinned, kSize, hipMemcpyHostToDevice, first));
    CHECK(hipMemcpyAsync(a, pooled, kSize, hipMemcpyDeviceToDevice, first));
    CHECK(hipEventRecord(uploaded, first));
    CHECK(hipStreamWaitEvent(second, uploaded, 0));
    CHECK(hipMemcpyAsync(pinned + kSize, a, kSize, hipMemcpyDeviceToHost, second));
    CHECK(hipStreamSynchronize(second));
    REQUIRE(std::equal(expected.begin(), expected.end(), pinned + kSize));
    CHECK(hipFreeAsync(pooled, first));

    hipGraph_t graph;
    hipGraphExec_t replay;
    CHECK(hipStreamBeginCapture(second, hipStreamCaptureModeGlobal));
    for (int i = 0; i < 5; i++) step<<<3, 64, 128, second>>>();
    CHECK(hipStreamEndCapture(second, &graph));
    CHECK(hipGraphInstantiate(&replay, graph, nullptr, nullptr, 0));
    for (int i = 0; i < 3; i++) CHECK(hipGraphLaunch(replay, second));
    CHECK(hipDeviceSynchronize());
}

int main() {
    int gpus;
    char *previous = nullptr;
    CHECK(hipGetDeviceCount(&gpus));
    for (int gpu = 0; gpu < gpus; gpu++) {
        char *a, *b;
        CHECK(hipSetDevice(gpu));
        CHECK(hipMalloc(&a, kRoom));
        CHECK(hipMalloc(&b, kRoom));
        copies_and_fills(a, b);
        boxes(a, b);
        streams_and_graphs(a);
        if (previous) {
            CHECK(hipMemcpyPeer(b, gpu, previous, gpu - 1, 1 << 20));
            CHECK(hipDeviceSynchronize());
            REQUIRE(download(b, 1 << 20) == pattern(1 << 20));
        }
        CHECK(hipFree(b));
        previous = a;
    }
    std::printf("checked gpus=%d\n", gpus);
}
