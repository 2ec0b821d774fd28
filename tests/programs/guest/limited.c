// limited file|memory BYTES first|later: lowers a resource limit before or after its first event, then makes
// more, also on a new thread. It fails if it gets a signal, or loses one of its own.
// Flags: -fPIC -Wl,-z,dynamic-undefined-weak
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "../report.h"
#include "roctx.h"

enum { ROUNDS = 3000 };
static pthread_barrier_t limited;

static void *work(void *unused) {
    pthread_barrier_wait(&limited);
    for (int round = 0; round < ROUNDS; round++) one_of_each_kind("a message that helps to fill the buffer");
    return unused;
}

int main(int count, char **words) {
    int resource = strcmp(words[1], "file") ? RLIMIT_AS : RLIMIT_FSIZE, is_later = !strcmp(words[3], "later");
    if (is_later) mark("first");
    pthread_t thread;
    CHECK(pthread_barrier_init(&limited, NULL, 2) || pthread_create(&thread, NULL, work, NULL));
    // The main thread has one waiting, and the other would die of one.
    sigset_t own, pending;
    sigemptyset(&own), sigaddset(&own, SIGXFSZ);
    CHECK(pthread_sigmask(SIG_BLOCK, &own, NULL) || raise(SIGXFSZ));
    struct rlimit usual, low;
    CHECK(getrlimit(resource, &usual));
    low = (struct rlimit){atol(words[2]), usual.rlim_max};
    CHECK(setrlimit(resource, &low));
    work(NULL);
    CHECK(pthread_join(thread, NULL) || setrlimit(resource, &usual) || sigpending(&pending));
    REQUIRE(sigismember(&pending, SIGXFSZ));
    printf("made events=%d\n", is_later + 2 * ROUNDS * EVENTS_OF_EACH_KIND);
}
