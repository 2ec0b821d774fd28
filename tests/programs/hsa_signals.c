// hsa_signals CODE_OBJECT: completion signals used in every way that makes time stamps short-lived.
// Flags: -lhsa-runtime64
#include "plain_hsa.h"

enum { COUNT = 200, SIZE = 65536 };

static hsa_queue_t *queue;
static struct kernel kernel;
static char *host, *device;

static void dispatch(hsa_signal_t done) { ring(queue, write_dispatch(queue, kernel, 1, done)); }

static void upload(hsa_signal_t done) {
    CHECK(hsa_amd_memory_async_copy(device, gpu, host, cpu, SIZE, 0, NULL, done));
}

static void reuse_one_signal(void (*start)(hsa_signal_t)) {
    hsa_signal_t done = new_signal(0);
    for (int i = 0; i < COUNT; i++) {
        hsa_signal_store_relaxed(done, 1);
        start(done);
        wait_for_zero(done);
    }
}

static void share_one_signal(void (*start)(hsa_signal_t)) {
    hsa_signal_t done = new_signal(COUNT);
    for (int i = 0; i < COUNT; i++) start(done);
    wait_for_zero(done);
    CHECK(hsa_signal_destroy(done));
}

static bool block(hsa_signal_value_t value, void *steps) {
    __atomic_store_n((int *)steps, 1, __ATOMIC_RELEASE);
    while (__atomic_load_n((int *)steps, __ATOMIC_ACQUIRE) != 2) usleep(100);
    return false;
}

// While a callback blocks the runtime's thread, shared signals still complete, and one that is
// destroyed right after its work leaves its successor at the same address alone.
static void share_while_a_callback_blocks(void) {
    static int steps;
    CHECK(hsa_amd_signal_async_handler(new_signal(0), HSA_SIGNAL_CONDITION_EQ, 0, block, &steps));
    while (__atomic_load_n(&steps, __ATOMIC_ACQUIRE) != 1) usleep(100);
    hsa_signal_t shared = new_signal(2), last = new_signal(1);
    dispatch(shared);
    dispatch(shared);
    in_order = true;
    dispatch(last);
    in_order = false;
    wait_for_zero(last);
    CHECK(hsa_signal_destroy(shared));
    hsa_signal_t successor = new_signal(5);
    share_one_signal(dispatch);
    REQUIRE(hsa_signal_load_scacquire(successor) == 5);
    __atomic_store_n(&steps, 2, __ATOMIC_RELEASE);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    start_hsa();
    kernel = load_kernel(read_from_file(argv[1]), "loaded.kd");
    queue = new_queue(64);
    host = allocate(cpu, SIZE);
    device = allocate(gpu, SIZE);

    for (int i = 0; i < COUNT; i++) run_once(queue, kernel);
    reuse_one_signal(dispatch);
    share_one_signal(dispatch);
    in_order = false;
    share_one_signal(dispatch);
    share_while_a_callback_blocks();
    reuse_one_signal(upload);
    share_one_signal(upload);
    CHECK(hsa_shut_down());
}
