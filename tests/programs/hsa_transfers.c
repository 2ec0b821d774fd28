// Moves bytes in each way that HSA has, on two GPUs. The argument chooses a family of ways.
// Flags: -lhsa-runtime64
#include <dlfcn.h>
#include <hsa/hsa_ext_image.h>
#include <signal.h>

#include "plain_hsa.h"
#include "transfers.h"

enum { SIZE = 2 << 20 };

static hsa_agent_t second;
static char *a, *b, *far, *pinned, *pageable;

static hsa_status_t note_last(hsa_agent_t agent, void *unused) {
    second = agent;
    return HSA_STATUS_SUCCESS;
}

static void copy(void *to, hsa_agent_t to_agent, void *from, hsa_agent_t from_agent, size_t bytes) {
    hsa_signal_t done = new_signal(1);
    CHECK(hsa_amd_memory_async_copy(to, to_agent, from, from_agent, bytes, 0, NULL, done));
    wait_for_zero(done);
    CHECK(hsa_signal_destroy(done));
}

static void blocking(void) {
    memset(pageable, 7, SIZE);
    STEP(UP, SIZE, -1, 0, CHECK(hsa_memory_copy(a, pageable, SIZE)));
    STEP(UP, 3, -1, 0, CHECK(hsa_memory_copy(a + 1, pinned, 3)));
    STEP(ACROSS, 5000, 0, 0, CHECK(hsa_memory_copy(b, a, 5000)));
    STEP(ACROSS, 6000, 0, 1, CHECK(hsa_memory_copy(far, a, 6000)));
    STEP(DOWN, 7000, 1, -1, CHECK(hsa_memory_copy(pageable, far, 7000)));
    REQUIRE(pageable[1] == 0 && pageable[5999] == 7 && pageable[6000] == 0);
    STEP(FILL, 400, -1, 1, CHECK(hsa_amd_memory_fill(far, 1, 100)));
    STEP(FILL, 800, -1, -1, CHECK(hsa_amd_memory_fill(pinned, 1, 200)));

    STEP(NOTHING, 0, -1, -1, CHECK(hsa_memory_copy(pinned, pageable, SIZE)));
    STEP(NOTHING, 0, -1, -1, CHECK(hsa_memory_copy(a, pinned, 0)));
    STEP(NOTHING, 0, -1, -1, REQUIRE(hsa_memory_copy(a, NULL, 100) != 0));
    STEP(NOTHING, 0, -1, -1, REQUIRE(hsa_amd_memory_fill(pageable, 1, 100) != 0));
}

// The agents only choose an engine, and so does a box's direction.
static void misnamed(void) {
    void *locked;
    CHECK(hsa_amd_memory_lock(pageable, SIZE, NULL, 0, &locked));
    STEP(UP, 1000, -1, 0, copy(a, gpu, pinned, gpu, 1000));
    STEP(DOWN, SIZE, 0, -1, copy(locked, gpu, a, gpu, SIZE));
    STEP(ACROSS, 2000, 0, 0, copy(b, cpu, a, gpu, 2000));
    STEP(ACROSS, 3000, 1, 0, copy(a, gpu, far, gpu, 3000));
    STEP(ACROSS, 4000, 0, 1, copy(far, second, a, gpu, 4000));

    hsa_pitched_ptr_t to = {pinned, 1024, 1024 * 16}, from = {a, 1024, 1024 * 16};
    hsa_dim3_t origin = {0, 0, 0}, box = {256, 8, 2};
    hsa_signal_t done = new_signal(1);
    STEP(DOWN, 256 * 8 * 2, 0, -1,
         CHECK(hsa_amd_memory_async_copy_rect(&to, &origin, &from, &origin, &box, gpu,
                                              hsaHostToDevice, 0, NULL, done));
         wait_for_zero(done));
}

static hsa_ext_image_t new_image(char *memory) {
    hsa_ext_image_descriptor_t descriptor = {
        HSA_EXT_IMAGE_GEOMETRY_2D, 64, 32, 0, 0,
        {HSA_EXT_IMAGE_CHANNEL_TYPE_UNSIGNED_INT16, HSA_EXT_IMAGE_CHANNEL_ORDER_RGBA}};
    hsa_ext_image_t image;
    CHECK(hsa_ext_image_create(gpu, &descriptor, memory, HSA_ACCESS_PERMISSION_RW, &image));
    return image;
}

static void images(void) {
    hsa_ext_image_t first = new_image(a), other = new_image(b);
    hsa_ext_image_region_t region = {{1, 2, 0}, {10, 5, 1}};
    uint32_t pixel[4] = {0};
    STEP(UP, 400, -1, 0, CHECK(hsa_ext_image_import(gpu, pinned, 0, 0, first, &region)));
    STEP(DOWN, 400, 0, -1, CHECK(hsa_ext_image_export(gpu, first, pinned, 0, 0, &region)));
    STEP(ACROSS, 400, 0, 0,
         CHECK(hsa_ext_image_copy(gpu, first, &region.offset, other, &region.offset, &region.range)));
    STEP(FILL, 400, -1, 0, CHECK(hsa_ext_image_clear(gpu, other, pixel, &region)));
    CHECK(hsa_ext_image_destroy(gpu, first));
}

// The headers of ROCm 5.2, with which 6.3 is tested too, lack these functions.
#define NEWER(name, first, ...)                                                                    \
    CHECK(((hsa_status_t(*)(typeof(first), ...))dlsym(RTLD_DEFAULT, name))(first, ##__VA_ARGS__))

static void mapped(void) {
    struct { hsa_access_permission_t permission; hsa_agent_t agent; } access = {HSA_ACCESS_PERMISSION_RW, gpu};
    hsa_amd_memory_pool_t pool;
    uint64_t handle, none = 0, size = SIZE;
    char *memory;
    hsa_amd_agent_iterate_memory_pools(second, note_pool, &pool);
    NEWER("hsa_amd_vmem_address_reserve", &memory, size, none, none);
    NEWER("hsa_amd_vmem_handle_create", pool, size, 0, none, &handle);
    NEWER("hsa_amd_vmem_map", memory, size, none, handle, none);
    NEWER("hsa_amd_vmem_handle_release", handle);
    NEWER("hsa_amd_vmem_set_access", memory, size, &access, (size_t)1);
    STEP(ACROSS, 1000, 0, 1, copy(memory + 8192, gpu, a, gpu, 1000));
    STEP(DOWN, 2000, 1, -1, copy(pinned, cpu, memory, gpu, 2000));
}

static void on_cpu(void) {
    char *other = allocate(cpu, SIZE);
    STEP("CopyHostToHost", SIZE, -1, -1, copy(other, cpu, pinned, cpu, SIZE));
}

static void killed(void) {
    STEP(ACROSS, 4000, 0, 1, copy(far, second, a, gpu, 4000));
    STEP(DOWN, 7000, 1, -1, CHECK(hsa_memory_copy(pageable, far, 7000)));
    fflush(stdout);
    raise(SIGKILL);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    start_hsa();
    CHECK(hsa_iterate_agents(note_last, NULL));
    a = allocate(gpu, SIZE), b = allocate(gpu, SIZE), far = allocate(second, SIZE);
    pinned = memset(allocate(cpu, SIZE), 0, SIZE), pageable = calloc(1, SIZE);
    struct test_case cases[] = {CASE(blocking), CASE(misnamed), CASE(images), CASE(mapped),
                                CASE(on_cpu), CASE(killed), {}};
    run_case(cases, argv[1]);
}
