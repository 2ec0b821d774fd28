// An HSA tool that calls the program's callbacks itself. ROCr would end the program at an exception or a
// cancellation in one, where HIP and other libraries let them pass.
// Flags: -shared -fPIC
#include <hsa/hsa.h>
#include <stdbool.h>

#include "../report.h"

// The first functions of the core table come after three words of header.
enum { ITERATE_AGENTS = 3 + 5, ITERATE_REGIONS = 3 + 33 };

static hsa_status_t iterate_agents(hsa_status_t (*callback)(hsa_agent_t, void *), void *data) {
    return callback((hsa_agent_t){0}, data);
}

static hsa_status_t iterate_regions(hsa_agent_t agent, hsa_status_t (*callback)(hsa_region_t, void *), void *data) {
    return callback((hsa_region_t){0}, data);
}

bool OnLoad(void ***root, uint64_t version, uint64_t failures, const char *const *failed) {
    void **core = root[2];
    core[ITERATE_AGENTS] = iterate_agents;
    core[ITERATE_REGIONS] = iterate_regions;
    return true;
}
