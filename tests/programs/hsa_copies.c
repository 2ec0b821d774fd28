// Asynchronous copies with HSA alone. Prints each with the times that the runtime gives for it.
// Flags: -lhsa-runtime64
#include "plain_hsa.h"

enum { SIZE = 1 << 20, PITCH = 1024 };

static void finish(const char *name, size_t bytes, hsa_signal_t done) {
    hsa_amd_profiling_async_copy_time_t time;
    wait_for_zero(done);
    CHECK(hsa_amd_profiling_get_async_copy_time(done, &time));
    printf("copy name=%s bytes=%zu start=%" PRIu64 " end=%" PRIu64 "\n", name, bytes, time.start,
           time.end);
}

int main(void) {
    start_hsa();
    CHECK(hsa_amd_profiling_async_copy_enable(true));
    char *up = allocate(cpu, SIZE), *down = allocate(cpu, SIZE);
    char *a = allocate(gpu, SIZE), *b = allocate(gpu, SIZE);
    for (int i = 0; i < SIZE; i++) up[i] = i % 251;

    // A chain, which starts only after all of it has been queued.
    hsa_signal_t gate = new_signal(1), uploaded = new_signal(1), moved = new_signal(1);
    hsa_signal_t downloaded = new_signal(1), boxed = new_signal(1);
    CHECK(hsa_amd_memory_async_copy(a, gpu, up, cpu, SIZE, 1, &gate, uploaded));
    CHECK(hsa_amd_memory_async_copy(b, gpu, a, gpu, SIZE / 2, 1, &uploaded, moved));
    CHECK(hsa_amd_memory_async_copy(down, cpu, b, gpu, SIZE / 4, 1, &moved, downloaded));
    hsa_signal_store_screlease(gate, 0);
    finish("CopyHostToDevice", SIZE, uploaded);
    finish("CopyDeviceToDevice", SIZE / 2, moved);
    finish("CopyDeviceToHost", SIZE / 4, downloaded);
    REQUIRE(memcmp(up, down, SIZE / 4) == 0);

    hsa_pitched_ptr_t to = {a, PITCH, PITCH * 16}, from = {up, PITCH, PITCH * 16};
    hsa_dim3_t origin = {0, 0, 0}, box = {256, 8, 2};
    CHECK(hsa_amd_memory_async_copy_rect(&to, &origin, &from, &origin, &box, gpu, hsaHostToDevice,
                                         0, NULL, boxed));
    finish("CopyHostToDevice", 256 * 8 * 2, boxed);

    // A refused copy leaves its signal alone.
    hsa_signal_t untouched = new_signal(1);
    REQUIRE(hsa_amd_memory_async_copy(NULL, gpu, up, cpu, SIZE, 0, NULL, untouched) != 0);
    REQUIRE(hsa_signal_load_relaxed(untouched) == 1);
    CHECK(hsa_shut_down());
}
