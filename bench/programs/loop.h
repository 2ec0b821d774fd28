// Brackets the measured loop of a benchmark program, and prints what it cost as `loop key=value...`.
#pragma once
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define REQUIRE(condition)                                                  \
    do {                                                                    \
        if (!(condition)) {                                                 \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
            exit(1);                                                        \
        }                                                                   \
    } while (0)

static inline unsigned long clock_ns(clockid_t clock) {
    struct timespec time;
    REQUIRE(clock_gettime(clock, &time) == 0);
    return time.tv_sec * 1000000000ul + time.tv_nsec;
}

// The parent is the launcher, whose work while the loop runs counts too.
struct moment {
    unsigned long wall, own_cpu, parent_cpu;
};

static inline struct moment now(void) {
    clockid_t parent;
    REQUIRE(clock_getcpuclockid(getppid(), &parent) == 0);
    struct moment moment = {clock_ns(CLOCK_BOOTTIME), clock_ns(CLOCK_PROCESS_CPUTIME_ID), clock_ns(parent)};
    return moment;
}

static inline unsigned long peak_kib(void) {
    char line[256];
    unsigned long kib = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status)) sscanf(line, "VmHWM: %lu", &kib);
    REQUIRE(kib > 0);
    fclose(status);
    return kib;
}

static inline void report_loop(struct moment start) {
    struct moment end = now();
    unsigned long cpu_before = start.own_cpu + start.parent_cpu;
    printf("loop loop_start=%lu loop_wall=%lu cpu_before=%lu loop_cpu=%lu peak_kib=%lu\n", start.wall,
           end.wall - start.wall, cpu_before, end.own_cpu + end.parent_cpu - cpu_before, peak_kib());
}
