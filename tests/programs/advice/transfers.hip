// transfers CASE [MICROSECONDS]: a fault with copies or allocations, its twin or a near miss,
// around kernels of that length.
// transfers measure: says which of many calls wait for a kernel.
// transfers replay NUMBER...: makes these of them, and then waits for the GPU.
// Flags: -g -ldl
#include <dlfcn.h>
#include <hip/hip_runtime.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "../report.h"

extern "C" __attribute__((weak)) int roctxRangePushA(const char *);
extern "C" __attribute__((weak)) int roctxRangePop();

__global__ void vgpu_grid_us() {}
__device__ char symbol[1024];

static const size_t KIB = 1 << 10, MIB = 1 << 20, SIZE = 2 * MIB;
static const int ROUNDS = 20, BUFFERS = 40;
static const hipMemcpyKind UP = hipMemcpyHostToDevice, DOWN = hipMemcpyDeviceToHost,
                           ACROSS = hipMemcpyDeviceToDevice, ANY = hipMemcpyDefault;

static int microseconds = 20000;
static hipStream_t stream;
static char *device, *pinned, *pageable;

#define PLANTED(work) printf("planted line=%d\n", __LINE__); CHECK(work)

// For what the headers of 5.2 lack.
template <typename... Arguments> static int call(const char *name, Arguments... arguments) {
    auto function = (int (*)(Arguments...))dlsym(RTLD_DEFAULT, name);
    REQUIRE(function);
    return function(arguments...);
}

static void launch(hipStream_t on = stream) { vgpu_grid_us<<<microseconds, 1, 0, on>>>(); }

static void loop(std::function<void(int)> before, int rounds = ROUNDS) {
    for (int round = 0; round < rounds; round++) {
        roctxRangePushA("step");
        before(round);
        launch();
        roctxRangePop();
    }
}

static char *allocate(size_t bytes) {
    char *block;
    CHECK(hipMalloc(&block, bytes));
    return block;
}

static const std::map<std::string, void (*)()> CASES = {
    {"blocking-copy", [] { loop([](int) {
        PLANTED(hipMemcpyWithStream(device, pinned, 64 * KIB, ANY, stream));
    }); }},
    {"pageable-copy", [] { loop([](int) {
        PLANTED(hipMemcpyAsync(pageable, device, 64 * KIB, DOWN, stream));
    }); }},
    {"small-copies", [] { loop([](int) {
        for (int piece = 0; piece < 16; piece++) {
            PLANTED(hipMemcpyAsync(device + piece * 64, pinned + piece * 64, 64, UP, stream));
        }
    }); }},
    {"allocation-in-loop", [] { loop([](int round) {
        static char *block;
        CHECK(hipFree(block));
        PLANTED(hipMalloc(&block, MIB));
    }); }},

    {"pageable-alone", [] {
        for (int round = 0; round < ROUNDS; round++) {
            CHECK(hipMemcpyAsync(device, pageable, SIZE, UP, stream));
        }
    }},
    {"small-alone", [] {
        for (int row = 0; row < 200; row++) {
            CHECK(hipMemcpyAsync(device + row * 64, pinned + row * 128, 64, UP, stream));
        }
    }},
    {"allocation-alone", [] {
        for (int round = 0; round < ROUNDS; round++) CHECK(hipFree(allocate(MIB - round % 3)));
        launch();
    }},

    {"pinned", [] { loop([](int) {
        CHECK(hipMemcpyAsync(pinned, device, 64 * KIB, DOWN, stream));
        CHECK(hipMemcpyAsync(device, pinned + MIB, 64 * KIB, ANY, stream));
    }); }},
    {"registered", [] {
        CHECK(hipHostRegister(pageable, SIZE, 0));
        loop([](int) { CHECK(hipMemcpyAsync(pageable + KIB, device, MIB, ANY, stream)); });
    }},
    {"packed", [] { loop([](int) { CHECK(hipMemcpyAsync(device, pinned, 16 * 64, UP, stream)); }); }},
    {"pooled", [] { loop([](int round) {
        static void *block;
        if (round > 0) CHECK(call("hipFreeAsync", block, stream));
        CHECK(call("hipMallocAsync", &block, MIB, stream));
    }); }},
    {"growing", [] { loop([](int round) {
        static char *cache;
        char *larger = allocate((round + 1) * MIB);
        CHECK(hipFree(cache));
        cache = larger;
    }); }},
    {"once", [] {
        std::vector<char *> buffers;
        launch();
        for (int phase = 0; phase < 2; phase++) {
            for (char *buffer : buffers) CHECK(hipFree(buffer));
            buffers.clear();
            for (int index = 0; index < BUFFERS; index++) buffers.push_back(allocate(KIB));
            for (char *buffer : buffers) CHECK(hipMemcpy(buffer, pageable, KIB, UP));
            for (char *buffer : buffers) CHECK(hipMemcpyAsync(buffer, pageable, KIB, UP, stream));
            loop([](int) {}, ROUNDS / 2);
            for (char *buffer : buffers) CHECK(hipMemcpyAsync(pageable, buffer, KIB, DOWN, stream));
            for (char *buffer : buffers) CHECK(hipMemcpy(pageable, buffer, KIB, DOWN));
        }
    }},
    {"beside", [] {
        hipStream_t other;
        CHECK(hipStreamCreateWithFlags(&other, hipStreamNonBlocking));
        CHECK(hipMemcpyWithStream(pinned, device, 64 * KIB, DOWN, other));
        loop([](int) {}, 2 * ROUNDS);
        loop([&](int) { CHECK(hipMemcpyWithStream(pinned, device, 64 * KIB, DOWN, other)); });
    }},
};

struct Probe {
    const char *text;
    hipStream_t on;
    std::function<void()> prepare, make;
};

#define AFTER(prepare, on, work) Probe{#work, on, [] { prepare; }, [] { work; }}
#define ON(on, work) AFTER(, on, CHECK(work))
#define ON_NULL(work) ON(nullptr, work)
#define FREEING(prepare, work) AFTER(CHECK(prepare), stream, CHECK(work))

static std::vector<Probe> probes() {
    static char *other, *remote, *managed, *block, *registered = (char *)aligned_alloc(4096, SIZE);
    static hipGraph_t graph;
    static hipStream_t captured;
    other = allocate(SIZE);
    CHECK(hipSetDevice(1));
    remote = allocate(SIZE);
    CHECK(hipSetDevice(0));
    CHECK(hipMallocManaged(&managed, SIZE));
    CHECK(hipStreamCreateWithFlags(&captured, hipStreamNonBlocking));
    return {
        ON_NULL(hipMemcpy(device, pageable, 8, UP)),
        ON_NULL(hipMemcpy(pinned, device, 8, ANY)),
        ON_NULL(hipMemcpy(device, pageable, 0, UP)),
        ON_NULL(hipMemcpy(device, other, KIB, ANY)),
        ON_NULL(hipMemcpy(device, other, KIB, UP)),
        ON_NULL(hipMemcpy(device, pinned, KIB, ACROSS)),
        ON_NULL(hipMemcpy(remote, device, KIB, ACROSS)),
        ON_NULL(hipMemcpy(device, managed, KIB, ANY)),
        ON_NULL(hipMemcpyDtoD(device, other, KIB)),
        ON_NULL(hipMemcpyDtoH(pageable, device, KIB)),
        ON_NULL(hipMemcpyPeer(remote, 1, device, 0, KIB)),
        ON(stream, hipMemcpyWithStream(device, other, KIB, ACROSS, stream)),
        ON(stream, hipMemcpyWithStream(pinned, device, KIB, DOWN, stream)),
        ON(hipStreamPerThread, call("hipMemcpy_spt", device, pinned, KIB, UP)),
        ON(hipStreamPerThread, call("hipMemcpy_spt", device, other, KIB, ACROSS)),
        ON(stream, hipMemcpyAsync(device, pageable, 64 * KIB, UP, stream)),
        ON(stream, hipMemcpyAsync(device, pageable, MIB, UP, stream)),
        ON(stream, hipMemcpyAsync(device, pageable, MIB + 1, ANY, stream)),
        ON(stream, hipMemcpyAsync(pageable, device, 8, DOWN, stream)),
        ON(stream, hipMemcpyAsync(pinned + SIZE - 8, device, 8, DOWN, stream)),
        ON(stream, hipMemcpyAsync(managed, device, KIB, ANY, stream)),
        ON(stream, hipMemcpyAsync(pinned, pinned + KIB, KIB, ANY, stream)),
        ON(stream, hipMemcpyPeerAsync(remote, 1, device, 0, KIB, stream)),
        ON(stream, hipMemcpyDtoHAsync(pageable, device, KIB, stream)),
        ON_NULL(hipMemcpyToSymbol(symbol, pageable, 8)),
        ON_NULL(hipMemcpyToSymbol(symbol, device, 8, 0, ACROSS)),
        ON(stream, hipMemcpyToSymbolAsync(symbol, pinned, 8, 0, UP, stream)),
        ON(stream, hipMemcpyFromSymbolAsync(pageable, symbol, 8, 0, DOWN, stream)),
        ON_NULL(hipMemcpy2D(device, 256, pinned, 256, 128, 8, UP)),
        ON_NULL(hipMemcpy2D(remote, 256, device, 256, 128, 8, ACROSS)),
        ON_NULL(hipMemcpy2D(device, 256, other, 256, 128, 8, ANY)),
        ON(stream, hipMemcpy2DAsync(device, 256, pageable, 256, 128, 8, UP, stream)),
        ON(stream, hipMemcpy2DAsync(pageable, 256, device, 256, 128, 8, DOWN, stream)),
        ON(stream, hipMemcpy2DAsync(pinned, 256, device, 256, 128, 8, DOWN, stream)),
        ON_NULL(hipMemset(device, 0, KIB)),
        ON_NULL(hipMemset(device + 64, 0, KIB)),
        ON_NULL(hipMemsetD32(managed, 0, KIB)),
        ON_NULL(hipMemset3D(make_hipPitchedPtr(device + 64, 256, 128, 8), 0, make_hipExtent(128, 8, 1))),
        ON(stream, hipMemsetAsync(device + 64, 0, KIB, stream)),
        ON(stream, hipMemsetAsync(pinned, 0, KIB, stream)),
        ON_NULL(hipFree(nullptr)),
        FREEING(hipMalloc(&block, KIB), hipFree(block)),
        FREEING(hipHostMalloc(&block, KIB), hipHostFree(block)),
        FREEING(hipHostRegister(registered, SIZE, 0), hipHostUnregister(registered)),
        FREEING(call("hipMallocAsync", &block, KIB, stream), hipFree(block)),
        FREEING(call("hipMallocAsync", &block, KIB, stream), call("hipFreeAsync", block, stream)),
        FREEING(hipMalloc(&block, KIB), call("hipFreeAsync", block, stream)),
        AFTER(, nullptr, REQUIRE(hipMemcpy(device, pageable, 2 * SIZE, UP) != hipSuccess)),
        AFTER(, nullptr, REQUIRE(hipFree(pageable) != hipSuccess)),
        AFTER(, stream, {
            CHECK(hipStreamBeginCapture(captured, hipStreamCaptureModeRelaxed));
            CHECK(hipMemcpyAsync(pageable, device, KIB, DOWN, captured));
            CHECK(hipStreamEndCapture(captured, &graph));
        }),
        ON(captured, hipMemcpyAsync(pageable, device, KIB, DOWN, captured)),
        AFTER(CHECK(hipGetSymbolAddress((void **)&block, HIP_SYMBOL(symbol))), stream,
              CHECK(hipMemcpyAsync(block, device, 8, ANY, stream))),
    };
}

// To return before the kernel has ended proves that a call does not wait. To be late proves nothing.
static bool waits(const Probe &probe) {
    for (int attempt = 0; attempt < 4; attempt++) {
        probe.prepare();
        uint64_t start = boot_time();
        launch(probe.on);
        probe.make();
        bool is_early = boot_time() - start < microseconds * 900ul;
        CHECK(hipDeviceSynchronize());
        if (is_early) return false;
    }
    return true;
}

int main(int argc, char **argv) {
    REQUIRE(argc >= 2 && roctxRangePushA);
    std::string name = argv[1];
    CHECK(hipStreamCreate(&stream));
    CHECK(hipHostMalloc(&pinned, SIZE));
    device = allocate(SIZE);
    pageable = (char *)aligned_alloc(4096, 2 * SIZE);
    if (name == "measure") {
        int number = 0;
        for (const Probe &probe : probes()) {
            printf("probe number=%d waits=%d text=%s\n", number++, waits(probe), probe.text);
        }
    } else if (name == "replay") {
        std::vector<Probe> all = probes();
        for (int index = 2; index < argc; index++) {
            all.at(atoi(argv[index])).prepare();
            all.at(atoi(argv[index])).make();
        }
    } else {
        if (argc > 2) microseconds = atoi(argv[2]);
        CASES.at(name)();
    }
    CHECK(hipDeviceSynchronize());
}
