// Counters in a mapped file, which tell how far a program had come however it ends.
#pragma once
#include <fcntl.h>
#include <sys/mman.h>

#include "report.h"

static inline volatile uint64_t *map_counters(const char *path) {
    int file = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
    REQUIRE(file >= 0 && ftruncate(file, 4096) == 0);
    void *counters = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    REQUIRE(counters != MAP_FAILED && close(file) == 0);
    return (volatile uint64_t *)counters;
}
