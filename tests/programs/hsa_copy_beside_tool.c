// One asynchronous copy, whose times the program does not ask for.
// Flags: -lhsa-runtime64
#include "plain_hsa.h"

enum { SIZE = 1 << 20 };

int main(void) {
    start_hsa();
    hsa_signal_t done = new_signal(1);
    CHECK(hsa_amd_memory_async_copy(allocate(gpu, SIZE), gpu, allocate(cpu, SIZE), cpu, SIZE, 0, NULL, done));
    wait_for_zero(done);
}
