// Test programs print what they did as `KIND key=value...` lines, and exit with 1 on any surprise.
#pragma once
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition);              \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

// HIP, HSA and OpenCL all report success as 0.
#define CHECK(call)                                                                                \
    do {                                                                                           \
        int status_ = (call);                                                                      \
        if (status_ != 0) {                                                                        \
            fprintf(stderr, "%s:%d: status %d: %s\n", __FILE__, __LINE__, status_, #call);         \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

static inline uint64_t boot_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}
