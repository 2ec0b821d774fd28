// tsc CALLS: the floor of any tracer, two reads of the time stamp counter for each call.
#include <x86intrin.h>

#include "loop.h"

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    struct moment start = now();
    for (long left = atol(argv[1]); left > 0; left--) {
        uint64_t begin = __rdtsc(), end = __rdtsc();
        __asm__ volatile("" : : "r"(begin), "r"(end));
    }
    report_loop(start);
}
