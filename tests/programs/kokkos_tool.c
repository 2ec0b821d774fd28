// A user's Kokkos tool, which prints what it is told.
// Flags: -shared -fPIC
#include <stdint.h>
#include <stdio.h>

struct space {
    char name[64];
};

void kokkosp_init_library(int order, uint64_t version, uint32_t devices, void *list) {
    printf("init order=%d version=%lu\n", order, version);
}

void kokkosp_begin_parallel_for(const char *label, uint32_t device, uint64_t *id) {
    *id = 77;
    printf("begin label=%s\n", label);
}

void kokkosp_end_parallel_for(uint64_t id) { printf("end id=%lu\n", id); }

void kokkosp_push_profile_region(const char *label) { printf("region label=%s\n", label); }

void kokkosp_allocate_data(struct space space, const char *label, const void *address, uint64_t size) {
    printf("allocate space=%s label=%s size=%lu\n", space.name, label, size);
}

void kokkosp_finalize_library(void) { puts("finalize"); }
