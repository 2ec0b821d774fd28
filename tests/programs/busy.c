// busy CODE_OBJECT SYMBOL STEPS MICROSECONDS [launcher]: the program of scripts/stress. Threads
// call, mark and launch. When they have made STEPS steps, it kills the launcher if asked to, and
// sets a timer that kills it MICROSECONDS later, wherever they are then.
// The file `counters` holds the finished steps of each worker, and then the finished kernels.
// Flags: -lhsa-runtime64
#include <pthread.h>
#include <signal.h>

#include "counters.h"
#include "plain_hsa.h"

__attribute__((weak)) void roctxMarkA(const char *);

enum { WORKERS = 3, LONGEST_MARK = 12000, STEPS_PAST_TIMER = 4000 };

static volatile uint64_t *counters;
static long steps, last_step, microseconds;
static bool with_launcher;

static void set_timer(void) {
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec delay = {.it_value.tv_nsec = 1000 * microseconds + 1};
    if (with_launcher) CHECK(kill(getppid(), SIGKILL));
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer));
    CHECK(timer_settime(timer, 0, &delay, NULL));
}

static void *work(void *argument) {
    long worker = (long)argument;
    unsigned seed = last_step + worker;
    char text[LONGEST_MARK + 64];
    for (long step; (step = __atomic_add_fetch(&steps, 1, __ATOMIC_RELAXED));) {
        uint16_t version;
        if (step == last_step) set_timer();
        if (step > last_step + STEPS_PAST_TIMER) break;
        // Some marks need a packet of several pages.
        int padding = rand_r(&seed) % 32 ? 0 : rand_r(&seed) % LONGEST_MARK;
        sprintf(text, "%ld %" PRIu64 " %*s", worker, counters[worker], padding, "");
        roctxMarkA(text);
        CHECK(hsa_system_get_info(HSA_SYSTEM_INFO_VERSION_MAJOR, &version));
        counters[worker]++;
    }
    return NULL;
}

int main(int argc, char **argv) {
    REQUIRE(argc >= 5);
    last_step = atol(argv[3]);
    microseconds = atol(argv[4]);
    with_launcher = argc > 5;
    counters = map_counters("counters");
    if (last_step == 0) set_timer();
    start_hsa();
    hsa_queue_t *queue = new_queue(64);
    struct kernel kernel = load_kernel(read_from_file(argv[1]), argv[2]);
    for (long round = 0;; round++) {
        pthread_t thread;
        run_once(queue, kernel);
        counters[WORKERS]++;
        if (round < WORKERS) CHECK(pthread_create(&thread, NULL, work, (void *)round));
    }
}
