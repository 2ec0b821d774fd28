// calls hsa|hip CALLS THREADS: the cheapest call of each API that has an argument and a result.
// Neither takes a lock, whose contention between threads would drown the tracer's cost.
#include <hsa/hsa.h>
#include <pthread.h>
#include <string.h>

#include "loop.h"

const char *hipGetErrorName(int error);
int hipInit(unsigned flags);

static long calls_per_thread;
static int uses_hip;
static hsa_signal_t shared_signal;
static pthread_barrier_t all_done;

static void *call(void *unused) {
    if (uses_hip) {
        for (long i = 0; i < calls_per_thread; i++) REQUIRE(hipGetErrorName(0));
    } else {
        for (long i = 0; i < calls_per_thread; i++) REQUIRE(hsa_signal_load_relaxed(shared_signal) == 7);
    }
    // No thread ends early, so that none can hand its buffers to a later one.
    pthread_barrier_wait(&all_done);
    return unused;
}

int main(int argc, char **argv) {
    REQUIRE(argc == 4);
    int count = atoi(argv[3]);
    pthread_t threads[count];
    uses_hip = strcmp(argv[1], "hip") == 0;
    calls_per_thread = atol(argv[2]) / count;
    if (uses_hip) {
        REQUIRE(hipInit(0) == 0);
    } else {
        REQUIRE(hsa_init() == HSA_STATUS_SUCCESS);
        REQUIRE(hsa_signal_create(7, 0, NULL, &shared_signal) == HSA_STATUS_SUCCESS);
    }
    pthread_barrier_init(&all_done, NULL, count);

    struct moment start = now();
    for (int i = 0; i < count; i++) REQUIRE(pthread_create(&threads[i], NULL, call, NULL) == 0);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
    report_loop(start);
}
