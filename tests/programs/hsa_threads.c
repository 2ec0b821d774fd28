// hsa_threads CODE_OBJECT: four threads write to one small queue, so that one's doorbell releases
// another's packets. A kernel's grid is the id of its thread.
// Flags: -lhsa-runtime64
#include <pthread.h>

#include "plain_hsa.h"

enum { THREADS = 4, COUNT = 2000 };

static hsa_queue_t *queue;
static struct kernel kernel;

static void *work(void *unused) {
    hsa_signal_t none = {0}, done = new_signal(1);
    for (int i = 1; i <= COUNT; i++)
        ring(queue, write_dispatch(queue, kernel, gettid(), i == COUNT ? done : none));
    wait_for_zero(done);
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[THREADS];
    REQUIRE(argc == 2);
    start_hsa();
    kernel = load_kernel(read_from_file(argv[1]), "loaded.kd");
    queue = new_queue(64);
    for (int i = 0; i < THREADS; i++) CHECK(pthread_create(&threads[i], NULL, work, NULL));
    for (int i = 0; i < THREADS; i++) CHECK(pthread_join(threads[i], NULL));
    CHECK(hsa_shut_down());
}
