// hsa_stepped_launch CODE_OBJECT PACKETS [tamper]: single-steps one reservation of so many dispatches,
// from the write index to the doorbell. A GPU may fetch a packet as soon as the real write index covers
// it and its header is valid, so from then on it must not change. `tamper` changes one, as a control.
// Flags: -lhsa-runtime64
#include <errno.h>
#include <hsa/amd_hsa_queue.h>

#include "plain_hsa.h"
#include "watched.h"

enum { MOST_PACKETS = 16, RING = 64 };

typedef hsa_kernel_dispatch_packet_t packet_t;

static struct {
    // The child fills in these, with its own addresses.
    int count;
    uint64_t first_index;
    const volatile uint64_t *write_index;
    const packet_t *ring;
    // The parent fills in these.
    struct fetch {
        packet_t copy;
        bool fetched, changed;
    } fetches[MOST_PACKETS];
} *shared;

static void peek(pid_t child, const volatile void *from, void *to, size_t size) {
    for (size_t at = 0; at < size; at += sizeof(long)) {
        errno = 0;
        long word = ptrace(PTRACE_PEEKDATA, child, (const volatile char *)from + at, 0);
        REQUIRE(errno == 0);
        memcpy((char *)to + at, &word, sizeof word);
    }
}

// Plays the most eager GPU that HSA allows.
static void fetch_packets(pid_t child) {
    uint64_t write_index;
    peek(child, shared->write_index, &write_index, sizeof write_index);
    for (int i = 0; i < shared->count && shared->first_index + i < write_index; i++) {
        struct fetch *fetch = &shared->fetches[i];
        packet_t now;
        peek(child, &shared->ring[(shared->first_index + i) % RING], &now, sizeof now);
        if (fetch->fetched) {
            fetch->changed |= memcmp(&now, &fetch->copy, sizeof now) != 0;
        } else if ((uint8_t)now.header != HSA_PACKET_TYPE_INVALID) {
            fetch->copy = now;
            fetch->fetched = true;
        }
    }
}

static void launch(hsa_queue_t *queue, struct kernel kernel, int count, bool tamper) {
    packet_t *slots = queue->base_address;
    uint64_t first = hsa_queue_add_write_index_relaxed(queue, count);
    for (int i = 0; i < count; i++) {
        packet_t *slot = &slots[(first + i) % RING], packet = {
            .header = HSA_PACKET_TYPE_KERNEL_DISPATCH | 1 << HSA_PACKET_HEADER_BARRIER,
            .setup = 1,
            .workgroup_size_x = 1, .workgroup_size_y = 1, .workgroup_size_z = 1,
            .grid_size_x = i + 1, .grid_size_y = 1, .grid_size_z = 1,
            .private_segment_size = kernel.scratch,
            .group_segment_size = kernel.lds,
            .kernel_object = kernel.address,
        };
        memcpy(&slot->setup, &packet.setup, sizeof packet - sizeof packet.header);
        __atomic_store_n(&slot->header, packet.header, __ATOMIC_RELEASE);
    }
    ring(queue, first + count - 1);
    if (tamper) {
        // Undone at once, so that only a look after every instruction can see it.
        volatile uint32_t *grid = &slots[(first + count - 1) % RING].grid_size_x;
        ++*grid;
        --*grid;
    }
}

static uint64_t barrier(hsa_queue_t *queue, hsa_signal_t gate, hsa_signal_t done) {
    hsa_barrier_and_packet_t packet = {
        .header = HSA_PACKET_TYPE_BARRIER_AND | 1 << HSA_PACKET_HEADER_BARRIER,
        .dep_signal = {gate},
        .completion_signal = done,
    };
    uint64_t index = write_packet(queue, &packet);
    ring(queue, index);
    return index;
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3 || argc == 4);
    int count = atoi(argv[2]);
    REQUIRE(count <= MOST_PACKETS);
    shared = shared_memory(sizeof *shared);
    after_instruction = fetch_packets;
    fork_watched();

    start_hsa();
    struct kernel kernel = load_kernel(read_from_file(argv[1]), "loaded.kd");
    hsa_queue_t *queue = new_queue(RING);
    REQUIRE(queue->size == RING);
    hsa_signal_t gate = new_signal(1), done = new_signal(1), none = {0};
    // What a tracer sets up for its first kernel would take long to step through.
    launch(queue, kernel, 1, false);

    // The closed barrier keeps the virtual GPU from running the packets, which invalidates them.
    shared->first_index = barrier(queue, gate, none) + 1;
    shared->count = count;
    shared->write_index = &((amd_queue_t *)queue)->write_dispatch_id;
    shared->ring = queue->base_address;
    // Or else a tracer's thread would take the packets for stalled, and publish them unobserved.
    hold_other_threads();
    watch(INSTRUCTIONS);
    launch(queue, kernel, count, argc == 4);
    stop_watching();
    release_other_threads();

    hsa_signal_store_screlease(gate, 0);
    barrier(queue, none, done);
    wait_for_zero(done);
    for (int i = 0; i < count; i++) {
        struct fetch *fetch = &shared->fetches[i];
        printf("packet fetched=%d changed=%d signal=%" PRIu64 "\n", fetch->fetched, fetch->changed,
               fetch->copy.completion_signal.handle);
    }
    CHECK(hsa_signal_destroy(gate));
    CHECK(hsa_signal_destroy(done));
    CHECK(hsa_queue_destroy(queue));
    CHECK(hsa_shut_down());
}
