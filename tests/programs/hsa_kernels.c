// hsa_kernels CODE_OBJECT COUNT [ROUNDS]: dispatches through a small ring, with a signal on every
// tenth packet and on the last. Each round starts HSA and shuts it down.
// Flags: -lhsa-runtime64
#include "plain_hsa.h"

static void one_round(const char *path, int count) {
    start_hsa();
    struct kernel kernel = load_kernel(read_from_file(path), "loaded.kd");
    hsa_queue_t *queue = new_queue(64);
    hsa_signal_t none = {0}, done = new_signal((count + 9) / 10);
    for (int i = 1; i <= count; i++)
        ring(queue, write_dispatch(queue, kernel, i, i % 10 == 0 || i == count ? done : none));
    wait_for_zero(done);
    printf("done signal=%" PRIu64 " time=%" PRIu64 "\n", done.handle, boot_time());
    CHECK(hsa_queue_destroy(queue));
    CHECK(hsa_signal_destroy(done));
    CHECK(hsa_executable_destroy(kernel.executable));
    CHECK(hsa_shut_down());
}

int main(int argc, char **argv) {
    REQUIRE(argc >= 3);
    for (int round = argc > 3 ? atoi(argv[3]) : 1; round > 0; round--)
        one_round(argv[1], atoi(argv[2]));
}
