// Another HSA tool, which times kernels and copies in the ways that rocprofiler-sdk does, and prints
// what it sees. PEER_KIND names its way. PEER_START says when it wraps the table: at `load`, when the
// program makes a `call` of peer_start, or in a `replay` of the tables that this call asks for.
// Flags: -shared -fPIC -ldl
#include <dlfcn.h>
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_ext_amd.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>

#include "report.h"

// Slots of the core table, and of the AMD table. ROCm 5.2's has the last two 2 places earlier.
enum { GET_INFO = 2, QUEUE_CREATE = 7, LOAD_INDEX = 13, STORE_INDEX = 15, ADD_INDEX = 21 };
enum { SIGNAL_CREATE = 37, SIGNAL_DESTROY = 38, SIGNAL_STORE = 41, SIGNAL_SUBTRACT = 65 };
enum { SET_PROFILING = 2, COPY_PROFILING = 3, DISPATCH_TIME = 4, COPY_TIME = 5, COPY = 15 };
enum { INTERCEPT_CREATE = 37, INTERCEPT_REGISTER = 38, MOST_SLOTS = 200, MOST_QUEUES = 64 };

struct table {
    uint32_t major, bytes, step, reserved;
    void *slots[MOST_SLOTS];
};

static struct root {
    uint32_t header[4];
    struct table *core, *amd;
} *root;

typedef hsa_kernel_dispatch_packet_t packet_t;
typedef void writer_t(const packet_t *, uint64_t);
typedef void handler_t(const packet_t *, uint64_t, uint64_t, void *, writer_t *);

static struct table core, amd, core_at_load;
static hsa_agent_t gpu;
static bool is_stopped;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

#define CORE(slot, function) ((typeof(&function))core.slots[slot])
#define AMD(slot, function) ((typeof(&function))amd.slots[slot])

static bool is(const char *variable, const char *value) { return !strcmp(getenv(variable) ?: "load", value); }

static bool is_kernel(const packet_t *packet) { return (packet->header & 0xff) == HSA_PACKET_TYPE_KERNEL_DISPATCH; }

static amd_signal_t *fields(hsa_signal_t signal) { return (amd_signal_t *)signal.handle; }

static hsa_signal_t new_signal(hsa_signal_value_t value) {
    hsa_signal_t signal;
    CHECK(CORE(SIGNAL_CREATE, hsa_signal_create)(value, 0, NULL, &signal));
    return signal;
}

// ------------------------------------------------------------------ the thread that awaits work

// Once `signal` is below `value`, its times are printed. Then `owed` is counted down, if there is one.
struct awaited {
    struct awaited *next;
    hsa_signal_t signal, owed;
    int64_t value;
    bool is_copy;
};

static struct awaited *awaited;
static pthread_mutex_t awaited_lock = PTHREAD_MUTEX_INITIALIZER;

static void await(hsa_signal_t signal, hsa_signal_t owed, bool is_copy) {
    struct awaited *one = malloc(sizeof *one);
    pthread_mutex_lock(&awaited_lock);
    *one = (struct awaited){awaited, signal, owed, fields(signal)->value, is_copy};
    awaited = one;
    pthread_mutex_unlock(&awaited_lock);
}

static void report(const struct awaited *one) {
    uint64_t times[2], rate;
    if (one->is_copy) CHECK(AMD(COPY_TIME, hsa_amd_profiling_get_async_copy_time)(one->signal, (void *)times));
    else CHECK(AMD(DISPATCH_TIME, hsa_amd_profiling_get_dispatch_time)(gpu, one->signal, (void *)times));
    CHECK(CORE(GET_INFO, hsa_system_get_info)(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &rate));
    printf("peer_%s start=%" PRIu64 " end=%" PRIu64 "\n", one->is_copy ? "copy" : "kernel",
           times[0] * (1000000000 / rate), times[1] * (1000000000 / rate));
    if (one->owed.handle) CORE(SIGNAL_SUBTRACT, hsa_signal_subtract_relaxed)(one->owed, 1);
    if (one->owed.handle != one->signal.handle) CHECK(CORE(SIGNAL_DESTROY, hsa_signal_destroy)(one->signal));
}

// Returns whether any work is left.
static bool reap(void) {
    pthread_mutex_lock(&awaited_lock);
    for (struct awaited **link = &awaited, *one; (one = *link);) {
        if (fields(one->signal)->value >= one->value) link = &one->next;
        else report(one), *link = one->next, free(one);
    }
    bool is_busy = awaited;
    pthread_mutex_unlock(&awaited_lock);
    return is_busy;
}

static void *keep_reaping(void *unused) {
    for (;; usleep(1000)) reap();
}

// ------------------------------------------------------------------ shadow: a write index of its own

static struct shadow {
    amd_queue_t *queue;
    uint64_t reserved, scanned;
} shadows[MOST_QUEUES];

static struct shadow *shadow_of(const void *queue, bool may_add) {
    struct shadow *one = shadows;
    while (one->queue && one->queue != queue) one++;
    if (!one->queue && may_add) {
        one->queue = (amd_queue_t *)queue;
        one->reserved = one->scanned = one->queue->write_dispatch_id;
        CHECK(AMD(SET_PROFILING, hsa_amd_profiling_set_profiler_enabled)((void *)queue, 1));
    }
    return one->queue ? one : NULL;
}

static uint64_t add_index(const hsa_queue_t *queue, uint64_t count) {
    if (is_stopped) return CORE(ADD_INDEX, hsa_queue_add_write_index_relaxed)(queue, count);
    pthread_mutex_lock(&lock);
    uint64_t first = (shadow_of(queue, true)->reserved += count) - count;
    pthread_mutex_unlock(&lock);
    return first;
}

static uint64_t load_index(const hsa_queue_t *queue) { return add_index(queue, 0); }

static void store_index(const hsa_queue_t *queue, uint64_t value) { add_index(queue, value - load_index(queue)); }

static packet_t *slot_of(const amd_queue_t *queue, uint64_t index) {
    return (packet_t *)queue->hsa_queue.base_address + index % queue->hsa_queue.size;
}

static void publish(struct shadow *shadow) {
    for (; shadow->scanned < shadow->reserved; shadow->scanned++) {
        packet_t *packet = slot_of(shadow->queue, shadow->scanned);
        if ((__atomic_load_n(&packet->header, __ATOMIC_ACQUIRE) & 0xff) == HSA_PACKET_TYPE_INVALID) break;
        if (!is_kernel(packet) || is("PEER_KIND", "index")) continue;
        hsa_signal_t theirs = packet->completion_signal;
        if (!theirs.handle) packet->completion_signal = new_signal(0);
        __atomic_fetch_add(&fields(packet->completion_signal)->value, 1, __ATOMIC_ACQ_REL);
        await(packet->completion_signal, theirs, false);
    }
    __atomic_store_n(&shadow->queue->write_dispatch_id, shadow->scanned, __ATOMIC_RELEASE);
}

static void store_signal(hsa_signal_t signal, hsa_signal_value_t value) {
    bool is_doorbell = fields(signal)->kind == AMD_SIGNAL_KIND_DOORBELL;
    if (!is_doorbell || is_stopped) return CORE(SIGNAL_STORE + 1, hsa_signal_store_screlease)(signal, value);
    pthread_mutex_lock(&lock);
    struct shadow *shadow = shadow_of(fields(signal)->queue_ptr, false);
    if (shadow) publish(shadow), value = shadow->scanned - 1;
    CORE(SIGNAL_STORE + 1, hsa_signal_store_screlease)(signal, value);
    pthread_mutex_unlock(&lock);
}

// ------------------------------------------------------------------ intercept: the runtime's own way

// The kernel gets a signal that goes from 0 to -1, and its own moves to a barrier behind it.
static void intercept(const packet_t *packets, uint64_t count, uint64_t index, void *data, writer_t *write) {
    packet_t out[2 * count], *next = out;
    for (const packet_t *packet = packets; packet < packets + count; packet++) {
        *next++ = *packet;
        if (!is_kernel(packet)) continue;
        await(next[-1].completion_signal = new_signal(0), (hsa_signal_t){0}, false);
        if (packet->completion_signal.handle)
            *next++ = (packet_t){.header = HSA_PACKET_TYPE_BARRIER_AND | 1 << HSA_PACKET_HEADER_BARRIER,
                                 .completion_signal = packet->completion_signal};
    }
    write(out, next - out);
}

static hsa_status_t create_queue(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                                 void (*callback)(hsa_status_t, hsa_queue_t *, void *), void *data,
                                 uint32_t scratch, uint32_t lds, hsa_queue_t **queue) {
    int shift = amd.bytes == 16 + 48 * 8 ? 2 : 0;
    CHECK(AMD(INTERCEPT_CREATE - shift, hsa_queue_create)(agent, size, type, callback, data, scratch, lds, queue));
    CHECK(AMD(SET_PROFILING, hsa_amd_profiling_set_profiler_enabled)(*queue, 1));
    hsa_status_t (*add_handler)(hsa_queue_t *, handler_t *, void *) = amd.slots[INTERCEPT_REGISTER - shift];
    return add_handler(*queue, intercept, NULL);
}

// ------------------------------------------------------------------ copies, and ways to hide kernels

static hsa_signal_t stand_in_for(hsa_signal_t theirs) {
    CHECK(AMD(COPY_PROFILING, hsa_amd_profiling_async_copy_enable)(true));
    hsa_signal_t ours = new_signal(1);
    await(ours, theirs, true);
    return ours;
}

static hsa_status_t copy(void *to, hsa_agent_t to_agent, const void *from, hsa_agent_t from_agent, size_t bytes,
                         uint32_t waits, const hsa_signal_t *list, hsa_signal_t done) {
    return AMD(COPY, hsa_amd_memory_async_copy)(to, to_agent, from, from_agent, bytes, waits, list, stand_in_for(done));
}

static void ring_as_pm4(hsa_signal_t signal, hsa_signal_value_t value) {
    packet_t *packet = fields(signal)->kind == AMD_SIGNAL_KIND_DOORBELL ? slot_of((void *)fields(signal)->queue_ptr, value) : NULL;
    if (packet && is_kernel(packet)) packet->header &= ~0xff, packet->setup = 1;
    CORE(SIGNAL_STORE + 1, hsa_signal_store_screlease)(signal, value);
}

// ------------------------------------------------------------------ starting

static hsa_status_t note_gpu(hsa_agent_t agent, void *unused) { return gpu = agent, HSA_STATUS_SUCCESS; }

static void wrap(void) {
    enum { ITERATE_AGENTS = 5 };
    pthread_t thread;
    void **slots = root->core->slots;
    memcpy(&core, root->core, root->core->bytes);
    memcpy(&amd, root->amd, root->amd->bytes);
    CHECK(CORE(ITERATE_AGENTS, hsa_iterate_agents)(note_gpu, NULL));
    CHECK(pthread_create(&thread, NULL, keep_reaping, NULL));
    if (is("PEER_KIND", "shadow") || is("PEER_KIND", "index")) {
        slots[SIGNAL_STORE] = slots[SIGNAL_STORE + 1] = store_signal;
        slots[LOAD_INDEX] = slots[LOAD_INDEX + 1] = load_index;
        for (int order = 0; order < 4; order++) slots[ADD_INDEX + order] = add_index;
    }
    // The kind `index` times nothing, and overlooks this function.
    if (is("PEER_KIND", "shadow")) slots[STORE_INDEX] = slots[STORE_INDEX + 1] = store_index;
    if (is("PEER_KIND", "intercept")) slots[QUEUE_CREATE] = create_queue;
    if (is("PEER_KIND", "copies")) root->amd->slots[COPY] = copy;
    if (is("PEER_KIND", "pm4")) slots[SIGNAL_STORE] = slots[SIGNAL_STORE + 1] = ring_as_pm4;
    if (is("PEER_KIND", "hidden")) slots[QUEUE_CREATE] = core_at_load.slots[QUEUE_CREATE];
}

// Stands for the function of rocprofiler-register that hands the tables to a late tool.
int rocprofiler_register_invoke_all_registrations(void) { return wrap(), 0; }

void peer_start(void) {
    if (is("PEER_START", "call")) wrap();
    if (is("PEER_START", "replay"))
        CHECK(((int (*)(void))dlsym(RTLD_DEFAULT, "rocprofiler_register_invoke_all_registrations"))());
}

// Waits for the work that is under way. From then on the kind `shadow` only passes calls on.
void peer_stop(void) {
    while (reap()) usleep(1000);
    is_stopped = true;
}

bool OnLoad(struct root *table, uint64_t version, uint64_t failures, const char *const *failed) {
    root = table;
    memcpy(&core_at_load, root->core, root->core->bytes);
    if (is("PEER_START", "load")) wrap();
    return true;
}
