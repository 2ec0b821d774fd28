// clock COUNT: ten times a second, prints CLOCK_BOOTTIME just before and just after one traced call.
#include <hsa/hsa.h>

#include "loop.h"

int main(int argc, char **argv) {
    hsa_signal_t signal;
    REQUIRE(argc == 2 && hsa_init() == HSA_STATUS_SUCCESS);
    REQUIRE(hsa_signal_create(0, 0, NULL, &signal) == HSA_STATUS_SUCCESS);
    struct moment start = now();
    for (long left = atol(argv[1]); left > 0; left--) {
        usleep(100000);
        // With cold caches the bracket would be wider than the error that it is to reveal.
        for (int i = 0; i < 3; i++) hsa_signal_load_scacquire(signal), clock_ns(CLOCK_BOOTTIME);
        unsigned long before = clock_ns(CLOCK_BOOTTIME);
        hsa_signal_load_relaxed(signal);
        unsigned long after = clock_ns(CLOCK_BOOTTIME);
        printf("bracket %lu %lu\n", before, after);
    }
    report_loop(start);
}
