// hsa_unknown_packet CODE_OBJECT: puts a vendor packet of a format that we do not time between two kernels.
// Flags: -lhsa-runtime64
#include "plain_hsa.h"

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    start_hsa();
    struct kernel kernel = load_kernel(read_from_file(argv[1]), "loaded.kd");
    hsa_queue_t *queue = new_queue(64);
    struct {
        uint16_t header;
        uint8_t format, body[53];
        hsa_signal_t done;
    } packet = {.header = HSA_PACKET_TYPE_VENDOR_SPECIFIC, .format = 3, .done = new_signal(1)};

    run_once(queue, kernel);
    ring(queue, write_packet(queue, &packet));
    wait_for_zero(packet.done);
    run_once(queue, kernel);
    printf("packet signal=%" PRIu64 "\n", packet.done.handle);
    CHECK(hsa_shut_down());
}
