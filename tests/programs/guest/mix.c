// mix SEED: threads, signal handlers, jumps and forks in a random mix. It prints how many events they made.
// Flags: -fPIC -Wl,-z,dynamic-undefined-weak,-z,now -lhsa-runtime64
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "../plain_hsa.h"
#include "roctx.h"

enum { MOST_THREADS = 6, STEPS = 1500, JUMP = SIGUSR1 };

// Shared with the children.
static struct {
    atomic_long events, abandoned, handlers, forks, threads;
} *made;
static _Atomic uint64_t state;
static __thread sigjmp_buf *target;
static __thread int open_calls;
static bool is_child;
// Their handlers fork, which takes the locks of `malloc` and of `fork`: they must interrupt neither.
static sigset_t ticks;

// SplitMix64, which a handler may interrupt.
static unsigned below(unsigned limit) {
    uint64_t x = state += 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return (x ^ x >> 31) % limit;
}

static void act(int depth);

static void jump(int signal) { siglongjmp(*target, 1); }

static hsa_status_t inside_call(hsa_agent_t agent, void *depth) {
    act((intptr_t)depth);
    if (target && !below(4)) {
        if (below(2)) raise(JUMP);
        jump(0);
    }
    return HSA_STATUS_INFO_BREAK;
}

static void call(int depth) {
    made->events += 2;
    open_calls++;
    hsa_iterate_agents(inside_call, (void *)(intptr_t)depth);
    open_calls--;
}

static void call_and_catch(int depth) {
    sigjmp_buf here, *outer = target;
    int before = open_calls;
    if (sigsetjmp(here, 1)) made->abandoned += open_calls - before;
    else target = &here, call(depth);
    target = outer, open_calls = before;
}

static void fork_and_wait(void) {
    int status;
    sigset_t before;
    CHECK(pthread_sigmask(SIG_BLOCK, &ticks, &before));
    pid_t child = fork();
    CHECK(pthread_sigmask(SIG_SETMASK, &before, NULL));
    REQUIRE(child >= 0);
    if (!child) {
        is_child = true, target = NULL;
        for (int steps = below(30); steps; steps--) act(0);
        if (below(2)) _exit(0);
        raise(SIGKILL);
    }
    made->forks++;
    REQUIRE(waitpid(child, &status, 0) == child && (status == 0 || status == SIGKILL));
}

static void act(int depth) {
    static const char text[3000] = {[0 ... 2998] = 'x'};
    unsigned choice = below(depth < 4 ? 1000 : 500);
    if (choice < 250) made->events++, mark(text + (below(50) ? 2990 : below(3000)));
    else if (choice < 500) made->events += EVENTS_OF_EACH_KIND, one_of_each_kind("range");
    else if (choice < 750) call(depth + 1);
    else if (choice < 999) call_and_catch(depth + 1);
    else if (!is_child) fork_and_wait();
}

// It may have interrupted the program's own counting, so its jumps stay within it.
static void tick(int signal) {
    int error = errno;
    sigjmp_buf *outer = target;
    target = NULL;
    made->handlers++;
    act(2);
    target = outer, errno = error;
}

static void *work(void *steps) {
    CHECK(pthread_sigmask(SIG_UNBLOCK, &ticks, NULL));
    for (intptr_t left = (intptr_t)steps; left; left--) act(0);
    CHECK(pthread_sigmask(SIG_BLOCK, &ticks, NULL));
    return NULL;
}

int main(int count, char **words) {
    state = strtoull(words[1], NULL, 10);
    made = mmap(NULL, sizeof *made, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sigemptyset(&ticks), sigaddset(&ticks, SIGALRM), sigaddset(&ticks, SIGPROF);
    CHECK(pthread_sigmask(SIG_BLOCK, &ticks, NULL));
    CHECK(hsa_init());
    struct sigaction action = {.sa_handler = tick, .sa_flags = SA_RESTART};
    CHECK(sigaction(SIGALRM, &action, NULL) || sigaction(SIGPROF, &action, NULL));
    signal(JUMP, jump);
    struct itimerval period = {{0, 100 + below(400)}, {0, 100}};
    CHECK(setitimer(ITIMER_REAL, &period, NULL) || setitimer(ITIMER_PROF, &period, NULL));
    for (int wave = 0; wave < 3; wave++) {
        pthread_t threads[MOST_THREADS];
        int size = 1 + below(MOST_THREADS);
        for (int i = 0; i < size; i++) CHECK(pthread_create(&threads[i], NULL, work, (void *)(intptr_t)below(STEPS)));
        for (int i = 0; i < size; i++) CHECK(pthread_join(threads[i], NULL));
        made->threads += size;
    }
    printf("made events=%ld abandoned=%ld handlers=%ld forks=%ld threads=%ld\n", (long)made->events,
           (long)made->abandoned, (long)made->handlers, (long)made->forks, (long)made->threads);
}
