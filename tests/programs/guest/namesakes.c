// namesakes processes|threads|exec: as the first process of a pid namespace, has three processes or threads
// with the id 100, one after the other, or one process that runs two programs.
// Flags: -fPIC -Wl,-z,dynamic-undefined-weak
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "../report.h"
#include "roctx.h"

static void next_id_is_100(void) {
    // The kernel frees a thread's id a little after it can be joined.
    while (!access("/proc/100", F_OK)) usleep(1000);
    FILE *last = fopen("/proc/sys/kernel/ns_last_pid", "w");
    REQUIRE(last && fputs("99", last) >= 0 && !fclose(last));
}

static void *work(void *name) {
    if (syscall(SYS_gettid) != 100) return NULL;
    CHECK(pthread_setname_np(pthread_self(), name));
    mark(name);
    return name;
}

int main(int count, char **words) {
    char *names[] = {"first", "second", "third"};
    if (!strcmp(words[1], "one")) return !work(words[2]);
    if (!strcmp(words[1], "exec")) {
        mark("before");
        execl(words[0], words[0], "after", NULL);
    }
    if (!strcmp(words[1], "after")) return mark("after"), 0;
    for (int i = 0; i < 3;) {
        next_id_is_100();
        if (!strcmp(words[1], "threads")) {
            pthread_t thread;
            void *has_id;
            CHECK(pthread_create(&thread, NULL, work, names[i]) || pthread_join(thread, &has_id));
            i += has_id != NULL;
            continue;
        }
        int status;
        if (!fork()) {
            if (i) execl(words[0], words[0], "one", names[i], NULL);
            _exit(!work(names[i]));
        }
        REQUIRE(wait(&status) == 100 && status == 0);
        i++;
    }
}
