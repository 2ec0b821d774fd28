// last_thread early|late|child: its main thread ends by pthread_exit, before or after the first event, or
// in a forked child.
// Flags: -fPIC -Wl,-z,dynamic-undefined-weak
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "../report.h"
#include "roctx.h"

static pthread_t main_thread;

static void say_goodbye(void) {
    mark("exit handler");
    puts("goodbye");
}

static void *outlive_main(void *unused) {
    CHECK(pthread_join(main_thread, NULL));
    mark("worker");
    // Long enough for a hasty tracer to end the process.
    usleep(100000);
    puts("worked");
    return unused;
}

int main(int count, char **words) {
    if (strcmp(words[1], "early")) mark("main");
    if (!strcmp(words[1], "child") && fork()) {
        int status;
        return wait(&status) < 0 || status;
    }
    // It would end the program, were it unblocked.
    sigset_t waiting;
    sigemptyset(&waiting), sigaddset(&waiting, SIGALRM);
    CHECK(sigprocmask(SIG_BLOCK, &waiting, NULL) || kill(getpid(), SIGALRM));
    main_thread = pthread_self();
    atexit(say_goodbye);
    pthread_t worker;
    CHECK(pthread_create(&worker, NULL, outlive_main, NULL));
    pthread_exit(NULL);
}
