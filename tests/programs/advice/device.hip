// Kernels that waste the GPU (`planted`), their twins (`clean`), and driver events (`driver`).
#include <hip/hip_runtime.h>

#include <cassert>

#include "../report.h"

// The time of each follows from its grid in x, so the grids that fill the GPU do so in y.
#define KERNEL(name)                                                                               \
    extern "C" __global__ __attribute__((amdgpu_flat_work_group_size(256, 256))) void name##_vgpu_grid_us
#define HIGHEST_REGISTER(name) asm volatile("" ::: name)

KERNEL(registers)() { HIGHEST_REGISTER("v255"); }
KERNEL(rare_registers)() { HIGHEST_REGISTER("v255"); }
KERNEL(Cijk_tuned)() { HIGHEST_REGISTER("v255"); }
KERNEL(fewer_registers)() { HIGHEST_REGISTER("v127"); }
KERNEL(small_grid)() { HIGHEST_REGISTER("v39"); }
KERNEL(trivial)() {}
KERNEL(dynamic_lds)() {}
KERNEL(asserting)(int at) { assert(at == 0); }

KERNEL(lds)(int at) {
    __shared__ volatile char tile[48 << 10];
    tile[0] = tile[at];
}

KERNEL(scratch)(int at) {
    volatile float values[64];
    values[0] = values[at];
}

// It has less scratch memory than an assert can take.
KERNEL(spilling)(int at) {
    HIGHEST_REGISTER("v127");
    volatile float values[32];
    values[0] = values[at];
}

extern "C" __global__ void narrow_vgpu_grid_us() { HIGHEST_REGISTER("v39"); }
extern "C" __global__ void vgpu_smi() {}

constexpr int kLaunches = 6, kGroup = 256, kGroups = 20;
static const dim3 kFull(kGroups, 1000);

static void planted() {
    for (int i = 0; i < kLaunches; i++) {
        registers_vgpu_grid_us<<<kFull, kGroup>>>();
        lds_vgpu_grid_us<<<kFull, kGroup>>>(0);
        dynamic_lds_vgpu_grid_us<<<kGroups, kGroup, 64 << 10>>>();
        scratch_vgpu_grid_us<<<kFull, kGroup>>>(0);
        spilling_vgpu_grid_us<<<kFull, kGroup>>>(0);
        small_grid_vgpu_grid_us<<<kGroups, kGroup>>>();
        narrow_vgpu_grid_us<<<dim3(kGroups * kGroup / 8, 1000), 8>>>();
    }
}

static void clean() {
    hipStream_t streams[2];
    for (auto &stream : streams) CHECK(hipStreamCreate(&stream));
    for (int i = 0; i < kLaunches; i++) {
        fewer_registers_vgpu_grid_us<<<kFull, kGroup>>>();
        dynamic_lds_vgpu_grid_us<<<kFull, kGroup, 16 << 10>>>();
        asserting_vgpu_grid_us<<<kFull, kGroup>>>(0);
        Cijk_tuned_vgpu_grid_us<<<kFull, kGroup>>>();
        rare_registers_vgpu_grid_us<<<dim3(1, 20000), kGroup>>>();
        trivial_vgpu_grid_us<<<kGroups, kGroup>>>();
    }
    // These wait for the null stream, and then run side by side.
    for (int i = 0; i < kLaunches; i++)
        small_grid_vgpu_grid_us<<<kGroups, kGroup, 0, streams[i % 2]>>>();
}

static void driver() {
    for (int i = 0; i < 24; i++) vgpu_smi<<<1, 1>>>();
    trivial_vgpu_grid_us<<<kGroups, kGroup>>>();
}

int main(int count, char **words) {
    REQUIRE(count == 2);
    (!strcmp(words[1], "planted") ? planted : !strcmp(words[1], "clean") ? clean : driver)();
    CHECK(hipGetLastError());
    CHECK(hipDeviceSynchronize());
}
