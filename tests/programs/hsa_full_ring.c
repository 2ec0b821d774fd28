// hsa_full_ring CODE_OBJECT SIZE one|each: fills a whole ring with signalled dispatches behind a
// barrier, rings once or for each packet, and only then opens the barrier. Does so three times, the
// later ones across the ring's end.
// Flags: -lhsa-runtime64
#include "plain_hsa.h"

int main(int argc, char **argv) {
    REQUIRE(argc == 4);
    start_hsa();
    struct kernel kernel = load_kernel(read_from_file(argv[1]), "loaded.kd");
    hsa_queue_t *queue = new_queue(atoi(argv[2]));
    bool ring_each = strcmp(argv[3], "each") == 0;
    for (int round = 0; round < 3; round++) {
        hsa_signal_t gate = new_signal(1), done = new_signal(queue->size - 1);
        hsa_barrier_and_packet_t barrier = {
            .header = HSA_PACKET_TYPE_BARRIER_AND | 1 << HSA_PACKET_HEADER_BARRIER,
            .dep_signal = {gate},
        };
        uint64_t index = write_packet(queue, &barrier);
        for (uint32_t i = 1; i < queue->size; i++) {
            if (ring_each) ring(queue, index);
            index = write_dispatch(queue, kernel, i, done);
        }
        ring(queue, index);
        hsa_signal_store_screlease(gate, 0);
        wait_for_zero(done);
        run_once(queue, kernel);
    }
    CHECK(hsa_queue_destroy(queue));
    CHECK(hsa_shut_down());
}
