// What a program needs to run kernels with HSA alone.
#pragma once
#include <fcntl.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <stdbool.h>
#include <string.h>

#include "report.h"

static hsa_agent_t cpu, gpu;

struct kernel {
    hsa_executable_t executable;
    uint64_t address;
    uint32_t lds, scratch, kernarg;
};

static inline hsa_status_t note_agent(hsa_agent_t agent, void *unused) {
    hsa_device_type_t type;
    CHECK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
    hsa_agent_t *first = type == HSA_DEVICE_TYPE_GPU ? &gpu : &cpu;
    if (!first->handle) *first = agent;
    return HSA_STATUS_SUCCESS;
}

static inline void start_hsa(void) {
    cpu.handle = gpu.handle = 0;
    CHECK(hsa_init());
    CHECK(hsa_iterate_agents(note_agent, NULL));
    REQUIRE(gpu.handle);
}

static inline hsa_status_t note_pool(hsa_amd_memory_pool_t pool, void *first) {
    hsa_amd_segment_t segment;
    CHECK(hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT, &segment));
    if (segment != HSA_AMD_SEGMENT_GLOBAL) return HSA_STATUS_SUCCESS;
    *(hsa_amd_memory_pool_t *)first = pool;
    return HSA_STATUS_INFO_BREAK;
}

static inline char *allocate(hsa_agent_t owner, size_t size) {
    hsa_amd_memory_pool_t pool;
    void *memory;
    REQUIRE(hsa_amd_agent_iterate_memory_pools(owner, note_pool, &pool) == HSA_STATUS_INFO_BREAK);
    CHECK(hsa_amd_memory_pool_allocate(pool, size, 0, &memory));
    CHECK(hsa_amd_agents_allow_access(1, &gpu, NULL, memory));
    return memory;
}

static inline hsa_code_object_reader_t read_from_file(const char *path) {
    hsa_code_object_reader_t reader;
    CHECK(hsa_code_object_reader_create_from_file(open(path, O_RDONLY), &reader));
    return reader;
}

// `symbol_name` is the kernel's name and ".kd".
static inline struct kernel load_kernel(hsa_code_object_reader_t reader, const char *symbol_name) {
    struct kernel kernel;
    hsa_executable_symbol_t symbol;
    CHECK(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL,
                                    &kernel.executable));
    CHECK(hsa_executable_load_agent_code_object(kernel.executable, gpu, reader, NULL, NULL));
    CHECK(hsa_executable_freeze(kernel.executable, NULL));
    CHECK(hsa_executable_get_symbol_by_name(kernel.executable, symbol_name, &gpu, &symbol));
#define GET(what, field)                                                                           \
    CHECK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_##what, &field))
    GET(OBJECT, kernel.address);
    GET(GROUP_SEGMENT_SIZE, kernel.lds);
    GET(PRIVATE_SEGMENT_SIZE, kernel.scratch);
    GET(KERNARG_SEGMENT_SIZE, kernel.kernarg);
#undef GET
    printf("kernel symbol=%s address=%" PRIu64 " lds=%u scratch=%u kernarg=%u\n", symbol_name,
           kernel.address, kernel.lds, kernel.scratch, kernel.kernarg);
    return kernel;
}

static inline hsa_queue_t *new_queue(uint32_t size) {
    hsa_queue_t *queue;
    CHECK(hsa_queue_create(gpu, size, HSA_QUEUE_TYPE_MULTI, NULL, NULL, UINT32_MAX, UINT32_MAX,
                           &queue));
    printf("queue address=%p id=%" PRIu64 " size=%u\n", (void *)queue, queue->id, queue->size);
    return queue;
}

static inline hsa_signal_t new_signal(hsa_signal_value_t value) {
    hsa_signal_t signal;
    CHECK(hsa_signal_create(value, 0, NULL, &signal));
    return signal;
}

static inline void wait_for_zero(hsa_signal_t signal) {
    while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX,
                                     HSA_WAIT_STATE_BLOCKED) != 0) {}
}

// Writes a 64-byte packet into a reserved slot, once that is free, and its first word last.
static inline void fill_slot(hsa_queue_t *queue, uint64_t index, const void *packet) {
    uint32_t first_word;
    while (index - hsa_queue_load_read_index_scacquire(queue) >= queue->size) usleep(100);
    char *slot = (char *)queue->base_address + index % queue->size * 64;
    memcpy(slot + 4, (const char *)packet + 4, 60);
    memcpy(&first_word, packet, 4);
    __atomic_store_n((uint32_t *)slot, first_word, __ATOMIC_RELEASE);
}

static inline uint64_t write_packet(hsa_queue_t *queue, const void *packet) {
    uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
    fill_slot(queue, index, packet);
    return index;
}

static inline void ring(hsa_queue_t *queue, uint64_t index) {
    hsa_signal_store_screlease(queue->doorbell_signal, index);
}

// Whether a dispatch waits for the packets before it.
static bool in_order = true;

static inline hsa_kernel_dispatch_packet_t dispatch_packet(struct kernel kernel, uint32_t grid,
                                                           hsa_signal_t done) {
    return (hsa_kernel_dispatch_packet_t){
        .header = HSA_PACKET_TYPE_KERNEL_DISPATCH | in_order << HSA_PACKET_HEADER_BARRIER,
        .setup = 1,
        .workgroup_size_x = 1, .workgroup_size_y = 1, .workgroup_size_z = 1,
        .grid_size_x = grid, .grid_size_y = 1, .grid_size_z = 1,
        .private_segment_size = kernel.scratch,
        .group_segment_size = kernel.lds,
        .kernel_object = kernel.address,
        .completion_signal = done,
    };
}

static inline uint64_t write_dispatch(hsa_queue_t *queue, struct kernel kernel, uint32_t grid,
                                      hsa_signal_t done) {
    hsa_kernel_dispatch_packet_t packet = dispatch_packet(kernel, grid, done);
    return write_packet(queue, &packet);
}

// Holds the queue up until the returned signal is set to 0.
static inline hsa_signal_t close_gate(hsa_queue_t *queue) {
    hsa_barrier_and_packet_t barrier = {.header = HSA_PACKET_TYPE_BARRIER_AND, .dep_signal = {new_signal(1)}};
    ring(queue, write_packet(queue, &barrier));
    return barrier.dep_signal[0];
}

static inline void run_once(hsa_queue_t *queue, struct kernel kernel) {
    hsa_signal_t done = new_signal(1);
    ring(queue, write_dispatch(queue, kernel, 1, done));
    wait_for_zero(done);
    CHECK(hsa_signal_destroy(done));
}

struct test_case {
    const char *name;
    void (*run)(void);
};

#define CASE(function) {#function, function}

// The list ends with an empty case.
static inline void run_case(const struct test_case *cases, const char *name) {
    while (cases->name && strcmp(cases->name, name) != 0) cases++;
    REQUIRE(cases->name);
    cases->run();
}
