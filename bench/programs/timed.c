// timed COMMAND...: runs it, then prints its start, its end, the CPU time of all its processes and
// the peak memory of the largest. It runs inside the ROCm stack, so that entering the stack is not measured.
#include <sys/resource.h>
#include <sys/wait.h>

#include "loop.h"

static unsigned long ns_of(struct timeval time) { return time.tv_sec * 1000000000ul + time.tv_usec * 1000ul; }

int main(int argc, char **argv) {
    int status;
    struct rusage usage;
    REQUIRE(argc > 1);
    unsigned long start = clock_ns(CLOCK_BOOTTIME);
    pid_t child = fork();
    if (child == 0) {
        execvp(argv[1], argv + 1);
        perror(argv[1]);
        _exit(127);
    }
    REQUIRE(child > 0 && wait4(child, &status, 0, &usage) == child);
    printf("timed start=%lu end=%lu cpu=%lu whole_peak_kib=%ld\n", start, clock_ns(CLOCK_BOOTTIME),
           ns_of(usage.ru_utime) + ns_of(usage.ru_stime), usage.ru_maxrss);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
