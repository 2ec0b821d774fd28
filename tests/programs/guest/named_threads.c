// named_threads exit|kill: names its threads in every way and at every time. Each marks the name that it will have.
// Flags: -fPIC -Wl,-z,dynamic-undefined-weak
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

#include "../report.h"
#include "roctx.h"

static pthread_barrier_t marked;

static void *work(void *argument) {
    const char *name = argument;
    if (!strcmp(name, "before")) CHECK(pthread_setname_np(pthread_self(), name));
    if (!strcmp(name, "a name from ROCTx, which is long")) roctxNameOsThread(name), prctl(PR_SET_NAME, "outranked");
    mark(name);
    if (!strcmp(name, "after")) CHECK(prctl(PR_SET_NAME, name));
    if (!strcmp(name, "by another")) pthread_barrier_wait(&marked), pause();
    return NULL;
}

int main(int count, char **words) {
    char *names[] = {"before", "after", "a name from ROCTx, which is long", "", "by another"};
    pthread_t thread;
    CHECK(pthread_barrier_init(&marked, NULL, 2));
    for (int i = 0; i < 5; i++) {
        if (i) CHECK(pthread_join(thread, NULL));
        CHECK(pthread_create(&thread, NULL, work, names[i]));
    }
    pthread_barrier_wait(&marked);
    CHECK(pthread_setname_np(thread, names[4]));
    mark("renamed");
    CHECK(pthread_setname_np(pthread_self(), "renamed"));
    if (!strcmp(words[1], "kill")) raise(SIGKILL);
}
