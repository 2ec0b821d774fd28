// sanitized clean|race|overflow|leak: threads and a forked child that make events, with that fault of its own.
// Flags: -fPIC -Wl,-z,dynamic-undefined-weak -g
#include <pthread.h>
#include <setjmp.h>
#include <string.h>
#include <sys/wait.h>

#include "../report.h"
#include "roctx.h"

enum { THREADS = 4, WAVES = 3, ROUNDS = 400 };
static const char *fault;
static volatile long shared;

static void *work(void *unused) {
    for (int round = 0; round < ROUNDS; round++) one_of_each_kind("a message that helps to fill the buffer");
    // ThreadSanitizer cannot read the buffers of this glibc, and stops any program that jumps.
#if !(defined(__SANITIZE_THREAD__) && __GLIBC_PREREQ(2, 44))
    jmp_buf back;
    if (!setjmp(back)) longjmp(back, 1);
#endif
    if (!strcmp(fault, "race"))
        for (int round = 0; round < 100; round++) shared++, usleep(100);
    return unused;
}

int main(int count, char **words) {
    fault = words[1];
    mark("first");
    int status;
    pid_t child = fork();
    for (int wave = 0; wave < WAVES; wave++) {
        pthread_t threads[THREADS];
        for (int i = 0; i < THREADS; i++) CHECK(pthread_create(&threads[i], NULL, work, NULL));
        for (int i = 0; i < THREADS; i++) CHECK(pthread_join(threads[i], NULL));
    }
    if (!child) _exit(0);
    REQUIRE(waitpid(child, &status, 0) == child);
    printf("made events=%d child=%d\n", 1 + 2 * WAVES * THREADS * ROUNDS * EVENTS_OF_EACH_KIND, status);
    fflush(stdout);
    volatile char *volatile block = malloc(8);
    if (!strcmp(fault, "overflow")) block[8] = 1;
    for (int i = 0; !strcmp(fault, "leak") && i < 100; i++) block = malloc(8);
    free((void *)block);
}
