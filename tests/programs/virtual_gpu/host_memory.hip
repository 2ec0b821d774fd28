// host_memory neighbours|registered|managed: the ways in which a GPU reaches the host's own pages.
#include "check.h"

#include <algorithm>
#include <cstring>
#include <string>

constexpr size_t kPage = 4096;

static char *zeroed_pages(size_t size) {
    return static_cast<char *>(std::memset(std::aligned_alloc(kPage, size), 0, size));
}

static long sevens(const char *bytes, size_t size) { return std::count(bytes, bytes + size, 7); }

// Both buffers start in one page, and only the second reaches into the next. HIP 7.2 still holds
// the pin of the first copy when it takes that of the second.
static void neighbours(char *device) {
    constexpr size_t kWidth = 100, kHeight = 30, kSize = kWidth * kHeight;
    char *from = zeroed_pages(2 * kPage), *to = from + kSize;
    std::memset(from, 7, kSize);
    CHECK(hipMemcpy2D(device, 256, from, kWidth, kWidth, kHeight, hipMemcpyHostToDevice));
    CHECK(hipMemcpy2D(to, kWidth, device, 256, kWidth, kHeight, hipMemcpyDeviceToHost));
    CHECK(hipDeviceSynchronize());
    std::printf("neighbours arrived=%ld\n", sevens(to, kSize));
}

static void registered(char *device) {
    constexpr size_t kSize = 3 << 20;
    char *host = zeroed_pages(kSize);
    void *seen;
    CHECK(hipHostRegister(host, kSize, hipHostRegisterMapped));
    CHECK(hipHostGetDevicePointer(&seen, host, 0));
    CHECK(hipMemset(device, 7, kSize));
    CHECK(hipMemcpyAsync(seen, device, kSize, hipMemcpyDefault, nullptr));
    CHECK(hipDeviceSynchronize());
    CHECK(hipHostUnregister(host));
    std::printf("registered arrived=%ld\n", sevens(host, kSize));
}

static int attribute(hipMemRangeAttribute which, const void *start, size_t size) {
    int value = 99;
    CHECK(hipMemRangeGetAttribute(&value, sizeof value, which, start, size));
    return value;
}

static void managed(char *device) {
    constexpr size_t kHalf = 1 << 20, kSize = 2 * kHalf;
    char *shared;
    CHECK(hipMallocManaged(&shared, kSize));
    CHECK(hipMemAdvise(shared, kHalf, hipMemAdviseSetReadMostly, 0));
    CHECK(hipMemAdvise(shared, kSize, hipMemAdviseSetPreferredLocation, 0));
    CHECK(hipMemPrefetchAsync(shared, kSize, 0, nullptr));
    CHECK(hipMemset(device, 7, kSize));
    CHECK(hipMemcpy(shared, device, kSize, hipMemcpyDefault));
    CHECK(hipDeviceSynchronize());
    std::printf("managed arrived=%ld read_mostly_half=%d read_mostly_whole=%d preferred=%d prefetched=%d\n",
                sevens(shared, kSize), attribute(hipMemRangeAttributeReadMostly, shared, kHalf),
                attribute(hipMemRangeAttributeReadMostly, shared, kSize),
                attribute(hipMemRangeAttributePreferredLocation, shared, kSize),
                attribute(hipMemRangeAttributeLastPrefetchLocation, shared, kSize));
    CHECK(hipFree(shared));
}

int main(int, char **argv) {
    std::string mode = argv[1];
    char *device;
    CHECK(hipMalloc(&device, 4 << 20));
    (mode == "neighbours" ? neighbours : mode == "registered" ? registered : managed)(device);
}
