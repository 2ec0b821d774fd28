// One copy or fill of each kind. Prints what the trace should say, and checks the bytes.
#include <hip/hip_runtime.h>

#include <cstring>
#include <vector>

#include "report.h"

#define TRANSFER(name, bytes, function, ...)                                                       \
    do {                                                                                           \
        CHECK(function(__VA_ARGS__));                                                              \
        CHECK(hipDeviceSynchronize());                                                             \
        printf("transfer function=" #function " name=" name " bytes=%zu\n", size_t(bytes));        \
    } while (0)

int main() {
    constexpr size_t kSize = 8 << 20, kPitch = 4096;
    char *up, *down, *a, *b;
    hipStream_t stream;
    CHECK(hipStreamCreate(&stream));
    CHECK(hipHostMalloc(&up, kSize));
    CHECK(hipHostMalloc(&down, kSize));
    CHECK(hipMalloc(&a, kSize));
    CHECK(hipMalloc(&b, kSize));
    for (size_t i = 0; i < kSize; i++) up[i] = i % 251;

    TRANSFER("CopyHostToDevice", kSize, hipMemcpyAsync, a, up, kSize, hipMemcpyHostToDevice, stream);
    TRANSFER("CopyDeviceToDevice", kSize, hipMemcpyDtoD, b, a, kSize);
    TRANSFER("CopyDeviceToHost", kSize, hipMemcpy, down, b, kSize, hipMemcpyDeviceToHost);
    REQUIRE(memcmp(up, down, kSize) == 0);

    TRANSFER("FillBuffer", 1 << 20, hipMemset, a, 1, 1 << 20);
    TRANSFER("FillBuffer", 4 * 1024, hipMemsetD32Async, a, 0x02020202, 1024, stream);
    TRANSFER("CopyDeviceToDevice", 1024 * 100, hipMemcpy2D, b, kPitch, a, kPitch, 1024, 100,
             hipMemcpyDeviceToDevice);
    TRANSFER("CopyDeviceToHost", 2 << 20, hipMemcpyDtoH, down, b, 2 << 20);
    REQUIRE(down[0] == 2 && down[kPitch] == 1 && down[1024] == up[1024]);

    // HIP cuts pageable memory into pieces, which it pins or stages.
    std::vector<char> pageable(kSize, 3);
    TRANSFER("CopyHostToDevice", kSize, hipMemcpyHtoD, a, pageable.data(), kSize);
    TRANSFER("CopyDeviceToHost", kSize, hipMemcpyDtoHAsync, pageable.data(), b, kSize, stream);
    REQUIRE(pageable[0] == 2 && pageable.back() == up[kSize - 1]);
}
