// OpenMP offload, on two GPUs. It is built with GCC and with clang.
#include <omp.h>

#include "transfers.h"

enum { COUNT = 100000, BYTES = COUNT * sizeof(int) };

static void enter(int *data) {
#pragma omp target enter data map(to : data[0 : COUNT])
}

static void update(int *data) {
#pragma omp target update from(data[0 : COUNT / 2])
}

static void leave(int *data) {
#pragma omp target exit data map(from : data[0 : COUNT])
}

static void compute(int *data, int *result) {
#ifdef __clang__
    // Debian's clang has no runtime library for the GPU, and only such a kernel does without.
#pragma omp target teams ompx_bare num_teams(1) thread_limit(1) map(from : result[0 : 300])
#else
#pragma omp target teams distribute parallel for map(from : result[0 : 300])
#endif
    for (int i = 0; i < 300; i++) result[i] = data[i];
}

int main(void) {
    REQUIRE(omp_get_num_devices() == 2);
    int *data = calloc(1, BYTES), *result = calloc(1, BYTES), host = omp_get_initial_device();
    void *a = omp_target_alloc(BYTES, 0), *b = omp_target_alloc(BYTES, 0);
    void *far = omp_target_alloc(BYTES, 1);
    data[999] = 5;
    STEP(UP, 4000, -1, 0, CHECK(omp_target_memcpy(a, data, 4000, 0, 0, 0, host)));
    STEP(ACROSS, 4000, 0, 0, CHECK(omp_target_memcpy(b, a, 4000, 0, 0, 0, 0)));
    STEP(DOWN, 4000, 0, -1, CHECK(omp_target_memcpy(result, b, 4000, 0, 0, host, 0)));
    REQUIRE(result[999] == 5);
    STEP(UP, BYTES, -1, 1, CHECK(omp_target_memcpy(far, data, BYTES, 0, 0, 1, host)));

    // The runtimes add copies of their own to these.
    enter(data);
    for (int round = 0; round < 10; round++) {
        compute(data, result);
        STEP(DOWN, BYTES / 2, 0, -1, update(data));
    }
    STEP(DOWN, BYTES, 0, -1, leave(data));
}
