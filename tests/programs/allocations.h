// Counts each thread's allocations, also those made inside libraries. The allocator's instructions
// are left out of a watch: they depend on the state of the heap, which differs from run to run.
#pragma once
#include <stdlib.h>

#include "watched.h"

#ifdef __cplusplus
extern "C" {
#endif

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t), __libc_free(void *);

static __thread volatile long allocations;

static inline void begin_allocation(void) { allocations++, skip_instructions(true); }
static inline void *end_allocation(void *memory) { return skip_instructions(false), memory; }

#define COUNTED(call) (begin_allocation(), end_allocation(call))
void *malloc(size_t size) { return COUNTED(__libc_malloc(size)); }
void *calloc(size_t count, size_t size) { return COUNTED(__libc_calloc(count, size)); }
void *realloc(void *old, size_t size) { return COUNTED(__libc_realloc(old, size)); }
void *aligned_alloc(size_t align, size_t size) { return COUNTED(__libc_memalign(align, size)); }
int posix_memalign(void **out, size_t align, size_t size) { return !(*out = aligned_alloc(align, size)); }
void free(void *memory) { skip_instructions(true), __libc_free(memory), skip_instructions(false); }
#undef COUNTED

#ifdef __cplusplus
}
#endif
