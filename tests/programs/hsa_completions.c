// hsa_completions CODE_OBJECT CASE: the program's own completion signals, and how it learns of them.
// Flags: -lhsa-runtime64
#include <hsa/amd_hsa_signal.h>
#include <signal.h>

#include "plain_hsa.h"

enum { SHARERS = 8, ROUNDS = 200, BYTES = 65536 };

static const hsa_signal_t NONE;
static hsa_queue_t *queue;
static struct kernel kernel;

static void dispatch(hsa_signal_t done) { ring(queue, write_dispatch(queue, kernel, 1, done)); }

static void upload(hsa_signal_t done, hsa_signal_t *gate) {
    static char *host, *device;
    if (!host) host = allocate(cpu, BYTES), device = allocate(gpu, BYTES);
    CHECK(hsa_amd_memory_async_copy(device, gpu, host, cpu, BYTES, gate != NULL, gate, done));
}

// Reads past the runtime and its hooks, as a GPU would.
static void spin_until_zero(hsa_signal_t signal) {
    while (((amd_signal_t *)signal.handle)->value != 0) usleep(100);
}

static hsa_signal_t queue_waiter(hsa_signal_t awaited) {
    hsa_queue_t *other = new_queue(64);
    hsa_barrier_and_packet_t barrier = {
        .header = HSA_PACKET_TYPE_BARRIER_AND, .dep_signal = {awaited}, .completion_signal = new_signal(1)};
    ring(other, write_packet(other, &barrier));
    return barrier.completion_signal;
}

// Kernels share a signal that a second queue waits for, since before them or after them.
static void share_with_gpu(bool waits_first) {
    hsa_signal_t gate = close_gate(queue), shared = new_signal(SHARERS), passed;
    if (waits_first) passed = queue_waiter(shared);
    for (int i = 0; i < SHARERS; i++) dispatch(shared);
    if (!waits_first) passed = queue_waiter(shared);
    hsa_signal_store_screlease(gate, 0);
    spin_until_zero(passed);
    printf("shared signal=%" PRIu64 "\n", shared.handle);
}

static void awaited_before(void) { share_with_gpu(true); }

static void awaited_after(void) { share_with_gpu(false); }

static void copies_awaited_after(void) {
    hsa_signal_t gate = new_signal(1), shared = new_signal(SHARERS);
    for (int i = 0; i < SHARERS; i++) upload(shared, &gate);
    hsa_signal_t passed = queue_waiter(shared);
    hsa_signal_store_screlease(gate, 0);
    spin_until_zero(passed);
    printf("shared signal=%" PRIu64 "\n", shared.handle);
}

// A later packet proves that the sharers have finished.
static void overtaken(void) {
    hsa_signal_t shared = new_signal(0);
    for (int round = 0; round < ROUNDS; round++) {
        if (round % 4 < 2) hsa_signal_store_relaxed(shared, 5);
        else REQUIRE(hsa_signal_exchange_relaxed(shared, 5) == 3);
        dispatch(shared);
        dispatch(shared);
        run_once(queue, kernel);
        if (round % 2) REQUIRE(hsa_signal_load_relaxed(shared) == 3);
    }
    CHECK(hsa_signal_destroy(shared));
}

// Set again in ways that we do not hook, and used by kernels, barriers and copies in turn.
static void used_again(void) {
    hsa_signal_t done = new_signal(0);
    hsa_barrier_and_packet_t barrier = {.header = HSA_PACKET_TYPE_BARRIER_AND, .completion_signal = done};
    for (int round = 0; round < ROUNDS; round++) {
        hsa_signal_add_relaxed(done, 1);
        dispatch(done);
        spin_until_zero(done);
        hsa_signal_exchange_relaxed(done, 1);
        if (round % 2) upload(done, NULL);
        else ring(queue, write_packet(queue, &barrier));
        spin_until_zero(done);
    }
}

static void destroyed_early(void) {
    hsa_signal_t gate = close_gate(queue), done = new_signal(1), last = new_signal(1);
    dispatch(done);
    CHECK(hsa_signal_destroy(done));
    hsa_signal_store_screlease(gate, 0);
    for (int i = 0; i < 9; i++) dispatch(NONE);
    dispatch(last);
    wait_for_zero(last);
}

// As HIP makes a strided copy: a row at a time, on one signal, after the signal of the copy before.
static void chained_rows(void) {
    hsa_signal_t gate = new_signal(1), before = gate;
    for (int copy = 0; copy < 10; copy++) {
        hsa_signal_t rows = new_signal(SHARERS);
        for (int row = 0; row < SHARERS; row++) upload(rows, &before);
        before = rows;
    }
    hsa_signal_store_screlease(gate, 0);
    wait_for_zero(before);
}

static void leave(int number) { exit(0); }

static hsa_signal_t last_gate, last_done;

static void finish_work(void) {
    hsa_signal_store_screlease(last_gate, 0);
    wait_for_zero(last_done);
    CHECK(hsa_signal_destroy(last_done));
}

// Most of the loop's time goes by in the tracer, with one of its locks held.
static void exit_in_handler(void) {
    hsa_signal_t zero = new_signal(0);
    last_gate = close_gate(queue);
    dispatch(last_done = new_signal(1));
    atexit(finish_work);
    signal(SIGALRM, leave);
    for (ualarm(20000, 0);;) hsa_signal_load_relaxed(zero);
}

static void bare_signal(void) {
    amd_signal_t *bare = (amd_signal_t *)allocate(cpu, sizeof *bare);
    *bare = (amd_signal_t){.kind = AMD_SIGNAL_KIND_USER, .value = 1, .start_ts = 11, .end_ts = 12};
    hsa_signal_t gate = close_gate(queue), handle = {(uint64_t)bare};
    dispatch(handle);
    REQUIRE(bare->start_ts == 11 && bare->end_ts == 12);
    hsa_signal_store_screlease(gate, 0);
    spin_until_zero(handle);
    printf("shared signal=%" PRIu64 "\n", handle.handle);
}

// Ten kernels, which are proved finished by a barrier's signal and in no other way.
static hsa_signal_t work_to_die_after(hsa_amd_signal_handler handler) {
    hsa_barrier_and_packet_t barrier = {
        .header = HSA_PACKET_TYPE_BARRIER_AND | 1 << HSA_PACKET_HEADER_BARRIER,
        .completion_signal = new_signal(1)};
    if (handler)
        CHECK(hsa_amd_signal_async_handler(barrier.completion_signal, HSA_SIGNAL_CONDITION_EQ, 0, handler, NULL));
    for (int i = 0; i < 10; i++) dispatch(NONE);
    ring(queue, write_packet(queue, &barrier));
    return barrier.completion_signal;
}

static bool die(hsa_signal_value_t value, void *unused) { return raise(SIGKILL); }

static void die_after_wait(void) { wait_for_zero(work_to_die_after(NULL)), die(0, NULL); }

static void die_after_load(void) {
    for (hsa_signal_t done = work_to_die_after(NULL); hsa_signal_load_scacquire(done);) {}
    die(0, NULL);
}

static void die_after_wait_for_any(void) {
    hsa_signal_t done = work_to_die_after(NULL);
    hsa_signal_condition_t condition = HSA_SIGNAL_CONDITION_EQ;
    hsa_signal_value_t value = 0;
    CHECK(hsa_amd_signal_wait_any(1, &done, &condition, &value, UINT64_MAX, HSA_WAIT_STATE_ACTIVE, &value));
    die(0, NULL);
}

static void die_in_handler(void) {
    for (work_to_die_after(die);;) pause();
}

int main(int argc, char **argv) {
    const struct test_case cases[] = {
        CASE(awaited_before), CASE(awaited_after), CASE(copies_awaited_after), CASE(overtaken),
        CASE(used_again), CASE(destroyed_early), CASE(chained_rows), CASE(exit_in_handler),
        CASE(bare_signal), CASE(die_after_wait), CASE(die_after_load),
        CASE(die_after_wait_for_any), CASE(die_in_handler), {0},
    };
    REQUIRE(argc == 3);
    start_hsa();
    kernel = load_kernel(read_from_file(argv[1]), "loaded.kd");
    queue = new_queue(64);
    run_case(cases, argv[2]);
    CHECK(hsa_shut_down());
}
