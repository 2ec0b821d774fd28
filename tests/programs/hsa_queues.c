// hsa_queues CODE_OBJECT CASE: the ways to fill a queue that a write index of ours could get wrong.
// Flags: -lhsa-runtime64
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <pthread.h>

#include "plain_hsa.h"

__attribute__((weak)) int roctxProfilerPause(uint64_t), roctxProfilerResume(uint64_t);

enum { SIZE = 64, PM4 = 1, CLUSTER_DISPATCH = 3 };

static const hsa_signal_t NONE;
static hsa_queue_t *queue;
static struct kernel kernel;

static amd_queue_t *real(void) { return (amd_queue_t *)queue; }

static hsa_kernel_dispatch_packet_t *slot(uint64_t index) {
    return (hsa_kernel_dispatch_packet_t *)queue->base_address + index % queue->size;
}

static uint64_t reserve(uint64_t count) { return hsa_queue_add_write_index_screlease(queue, count); }

static void fill(uint64_t index, uint32_t grid, hsa_signal_t done) {
    hsa_kernel_dispatch_packet_t packet = dispatch_packet(kernel, grid, done);
    fill_slot(queue, index, &packet);
}

static void depth(void) {
    hsa_signal_t gate = close_gate(queue);
    for (int i = 1; i < SIZE; i++) ring(queue, write_dispatch(queue, kernel, i, NONE));
    uint64_t waiting = hsa_queue_load_write_index_relaxed(queue) - hsa_queue_load_read_index_relaxed(queue);
    printf("depth packets=%" PRIu64 "\n", waiting);
    hsa_signal_store_screlease(gate, 0);
}

static void *launch_with_thread_id(void *unused) {
    ring(queue, write_dispatch(queue, kernel, gettid(), NONE));
    return NULL;
}

// A second thread rings for its packet while the one before it is still unwritten.
static void out_of_order(void) {
    pthread_t other;
    uint64_t first = reserve(1);
    CHECK(pthread_create(&other, NULL, launch_with_thread_id, NULL));
    CHECK(pthread_join(other, NULL));
    REQUIRE(real()->write_dispatch_id == first);
    fill(first, gettid(), NONE);
    ring(queue, first);
    REQUIRE(real()->write_dispatch_id == first + 2);
}

// A slot is reserved beyond the full ring, where the last lap's packet is still valid.
static void beyond_the_ring(void) {
    hsa_signal_t gate = close_gate(queue);
    for (int i = 1; i < SIZE; i++) write_dispatch(queue, kernel, i, NONE);
    uint64_t index = reserve(1);
    ring(queue, SIZE - 1);
    REQUIRE(real()->write_dispatch_id == SIZE);
    hsa_signal_store_screlease(gate, 0);
    fill(index, SIZE, NONE);
    ring(queue, index);
}

static void large_batch(void) {
    uint64_t first = reserve(3 * SIZE);
    for (uint64_t index = first; index < first + 3 * SIZE; index++) {
        fill(index, 2, NONE);
        if (index % 16 == 15) ring(queue, index);
    }
}

static void late_header(void) {
    hsa_signal_t done = new_signal(1);
    uint64_t index = reserve(1);
    ring(queue, index);
    fill(index, 2, done);
    wait_for_zero(done);
}

static void store_and_swap(void) {
    uint64_t index = hsa_queue_load_write_index_relaxed(queue);
    fill(index, 2, NONE);
    hsa_queue_store_write_index_screlease(queue, index + 1);
    ring(queue, index++);
    REQUIRE(hsa_queue_cas_write_index_relaxed(queue, index + 5, index + 6) == index);
    REQUIRE(hsa_queue_cas_write_index_scacq_screl(queue, index, index + 1) == index);
    fill(index, 3, NONE);
    hsa_signal_silent_store_screlease(queue->doorbell_signal, index);
}

// The capture is switched between each reservation and its doorbell. Even grids are reserved while it is on.
static void pause_and_resume(void) {
    for (int grid = 2; grid < 200; grid++) {
        uint64_t index = reserve(1);
        CHECK(grid % 2 ? roctxProfilerResume(0) : roctxProfilerPause(0));
        fill(index, grid, NONE);
        ring(queue, index);
    }
}

static void cooperative(void) {
    hsa_queue_t *handles[2];
    for (int i = 0; i < 2; i++) {
        CHECK(hsa_queue_create(gpu, SIZE, HSA_QUEUE_TYPE_COOPERATIVE, NULL, NULL, 0, 0, &handles[i]));
        run_once(handles[i], kernel);
    }
    CHECK(hsa_queue_destroy(handles[0]));
    run_once(handles[1], kernel);
    CHECK(hsa_queue_destroy(handles[1]));
}

static void without_the_api(void) {
    run_once(queue, kernel);
    for (int i = 0; i < 3; i++) {
        uint64_t index = __atomic_fetch_add(&real()->write_dispatch_id, 1, __ATOMIC_ACQ_REL);
        fill(index, 7, NONE);
        ring(queue, index);
    }
}

static void our_signal(void) {
    REQUIRE(real()->queue_properties & AMD_QUEUE_PROPERTIES_ENABLE_PROFILING);
    CHECK(hsa_amd_profiling_set_profiler_enabled(queue, 0));
    hsa_signal_t gate = close_gate(queue);
    uint64_t index = write_dispatch(queue, kernel, 2, NONE);
    ring(queue, index);
    hsa_signal_t ours = slot(index)->completion_signal;
    const amd_signal_t *fields = (amd_signal_t *)ours.handle;
    REQUIRE(fields && !fields->event_id && !fields->event_mailbox_ptr);
    // The runtime checks that the signal is one of its own.
    hsa_amd_profiling_dispatch_time_t time;
    CHECK(hsa_amd_profiling_get_dispatch_time(gpu, ours, &time));
    hsa_signal_store_screlease(gate, 0);
}

static void write_cluster(hsa_signal_t done) {
    hsa_kernel_dispatch_packet_t packet = dispatch_packet(kernel, 5, done);
    packet.header = HSA_PACKET_TYPE_VENDOR_SPECIFIC | 1 << HSA_PACKET_HEADER_BARRIER;
    packet.setup = CLUSTER_DISPATCH | 3 << 8;
    packet.workgroup_size_x = 64, packet.workgroup_size_y = 2;
    packet.grid_size_y = 6 | 7 << 16;
    packet.grid_size_z = 2 | 3 << 8 | 4 << 16;
    ring(queue, write_packet(queue, &packet));
}

static void cluster(void) {
    hsa_signal_t done = new_signal(1);
    write_cluster(NONE);
    write_cluster(done);
    wait_for_zero(done);
}

static void cluster_sharing(void) {
    hsa_signal_t gate = close_gate(queue), done = new_signal(2);
    write_cluster(done);
    write_cluster(done);
    hsa_signal_store_screlease(gate, 0);
    wait_for_zero(done);
    printf("shared signal=%" PRIu64 "\n", done.handle);
}

static void pm4(void) {
    uint16_t packet[32] = {HSA_PACKET_TYPE_VENDOR_SPECIFIC, PM4};
    for (int i = 0; i < 3; i++) ring(queue, write_packet(queue, packet));
}

static void bad_header(void) {
    uint16_t packet[32] = {0x77};
    ring(queue, write_packet(queue, packet));
}

static void bad_signal(void) { ring(queue, write_dispatch(queue, kernel, 1, (hsa_signal_t){0x1000})); }

static void no_kernel(void) { ring(queue, write_dispatch(queue, (struct kernel){0}, 1, NONE)); }

// With a kernel that lasts as many microseconds as its grid. Each ends 7 ms from its neighbour,
// which is longer than finished work is held.
static void overlap(bool ends_in_order) {
    in_order = false;
    for (int i = 1; i <= 100; i++)
        ring(queue, write_dispatch(queue, kernel, 7000 * (ends_in_order ? i : 101 - i), NONE));
    in_order = true;
}

static void nested(void) { overlap(false); }

static void staggered(void) { overlap(true); }

int main(int argc, char **argv) {
    const struct test_case cases[] = {
        CASE(depth), CASE(out_of_order), CASE(beyond_the_ring), CASE(large_batch), CASE(late_header),
        CASE(store_and_swap), CASE(pause_and_resume), CASE(cooperative), CASE(without_the_api),
        CASE(our_signal), CASE(cluster), CASE(cluster_sharing), CASE(pm4), CASE(bad_header),
        CASE(bad_signal), CASE(no_kernel), CASE(nested), CASE(staggered), {0},
    };
    REQUIRE(argc == 3);
    start_hsa();
    kernel = load_kernel(read_from_file(argv[1]), getenv("KERNEL") ?: "loaded.kd");
    queue = new_queue(SIZE);
    run_case(cases, argv[2]);
    run_once(queue, kernel);
    CHECK(hsa_queue_destroy(queue));
    CHECK(hsa_shut_down());
}
