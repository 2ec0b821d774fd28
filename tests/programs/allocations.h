// Counts each thread's allocations, also those made inside libraries. The allocator's instructions
// are left out of a watch: they depend on the state of the heap, which differs from run to run.
#pragma once
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "watched.h"

#ifdef __cplusplus
extern "C" {
#endif

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t), __libc_free(void *);

static __thread volatile long malloc_calls;

static inline void begin_allocation(void) { malloc_calls++, skip_instructions(true); }
static inline void *end_allocation(void *memory) { return skip_instructions(false), memory; }

#define COUNTED(call) (begin_allocation(), end_allocation(call))
void *malloc(size_t size) { return COUNTED(__libc_malloc(size)); }
void *calloc(size_t count, size_t size) { return COUNTED(__libc_calloc(count, size)); }
void *realloc(void *old, size_t size) { return COUNTED(__libc_realloc(old, size)); }
void *aligned_alloc(size_t align, size_t size) { return COUNTED(__libc_memalign(align, size)); }
int posix_memalign(void **out, size_t align, size_t size) { return !(*out = aligned_alloc(align, size)); }
void free(void *memory) { skip_instructions(true), __libc_free(memory), skip_instructions(false); }
#undef COUNTED

static int watch_heap_of(struct dl_phdr_info *library, size_t size, void *unused) {
    char command[4096];
    unsigned long offset;
    if (!strstr(library->dlpi_name, "-tracer-")) return 0;
    snprintf(command, sizeof command, "nm '%s' | grep 'heap..Heap.*GlobalAlloc.*5alloc'", library->dlpi_name);
    FILE *symbols = popen(command, "r");
    REQUIRE(symbols && fscanf(symbols, "%lx", &offset) == 1 && pclose(symbols) == 0);
    count_passes(library->dlpi_addr + offset);
    return 1;
}

// The tracer has a heap of its own. For the watched thread.
static inline void count_tracers_allocations(void) { dl_iterate_phdr(watch_heap_of, NULL); }
static inline long allocations(void) { return malloc_calls + watch_state->passes; }

#ifdef __cplusplus
}
#endif
