// A fixed series of HIP calls with every kind of argument and result.
#include <hip/hip_runtime.h>

#include <string>

#include "report.h"

__global__ void stencil(float *out) {
    __shared__ volatile float tile[256];
    tile[threadIdx.x] = *out;
    *out = tile[0];
}

static void query() {
    int count = 0, warp = 0;
    hipDeviceProp_t properties;
    uint64_t before = boot_time();
    CHECK(hipGetDeviceCount(&count));
    printf("first_call before=%" PRIu64 " after=%" PRIu64 " pid=%d\n", before, boot_time(), getpid());
    CHECK(hipGetDeviceProperties(&properties, 0));
    CHECK(hipDeviceGetAttribute(&warp, hipDeviceAttributeWarpSize, 0));
    REQUIRE(count == 1 && warp == 64 && properties.warpSize == 64);

    hipChannelFormatDesc format = hipCreateChannelDesc(8, 16, 24, 32, hipChannelFormatKindFloat);
    REQUIRE(format.x == 8 && format.w == 32 && format.f == hipChannelFormatKindFloat);
    printf("error_name address=%p\n", hipGetErrorName(hipErrorInvalidValue));
}

static void launch_between_events(float *memory) {
    hipStream_t stream;
    hipEvent_t start, stop;
    float ms = 0;
    CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    CHECK(hipEventCreate(&start));
    CHECK(hipEventCreate(&stop));
    CHECK(hipEventRecord(start, stream));
    stencil<<<dim3(7, 5, 3), dim3(16, 4, 2), 512, stream>>>(memory);
    CHECK(hipEventRecord(stop, stream));
    CHECK(hipEventSynchronize(stop));
    CHECK(hipEventElapsedTime(&ms, start, stop));
    printf("launch stream=%p start=%p stop=%p ms=%.9g\n", stream, start, stop, ms);
}

static void fail() {
    void *memory = &memory;
    int device = 0;
    int bad_device = hipSetDevice(-3);
    int too_large = hipMalloc(&memory, size_t(1) << 50);
    REQUIRE(hipDeviceGetByPCIBusId(&device, "no \"such\" bus") != hipSuccess);
    REQUIRE(hipDeviceGetByPCIBusId(&device, std::string(5000, 'z').c_str()) != hipSuccess);
    printf("failures bad_device=%d too_large=%d\n", bad_device, too_large);
}

int main() {
    void *memory;
    query();
    CHECK(hipMalloc(&memory, 65536));
    printf("memory slot=%p address=%p\n", &memory, memory);
    launch_between_events(static_cast<float *>(memory));
    CHECK(hipMemset3D(make_hipPitchedPtr(memory, 256, 256, 8), -7, make_hipExtent(256, 8, 4)));
    CHECK(hipMemcpy(static_cast<char *>(memory) + 8192, memory, 4096, hipMemcpyDeviceToDevice));
    CHECK(hipFree(memory));
    fail();
}
