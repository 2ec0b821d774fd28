// rccl_calls CALLS: all-reduces of no data in one group. They launch nothing, which would drown the
// tracer's cost.
#include <hip/hip_runtime.h>
#include <rccl/rccl.h>

#include "loop.h"

int main(int argc, char **argv) {
    ncclComm_t comm;
    float *data;
    REQUIRE(argc == 2 && setenv("NCCL_SOCKET_IFNAME", "lo", 1) == 0);
    REQUIRE(setenv("NCCL_RAS_ENABLE", "0", 1) == 0 && setenv("NCCL_MAX_NCHANNELS", "1", 1) == 0);
    REQUIRE(hipMalloc(&data, 4) == hipSuccess && ncclCommInitAll(&comm, 1, nullptr) == ncclSuccess);
    const long calls = atol(argv[1]);
    REQUIRE(ncclGroupStart() == ncclSuccess);
    struct moment start = now();
    for (long i = 0; i < calls; i++)
        REQUIRE(ncclAllReduce(data, data, 0, ncclFloat, ncclSum, comm, nullptr) == ncclSuccess);
    report_loop(start);
    REQUIRE(ncclGroupEnd() == ncclSuccess && ncclCommDestroy(comm) == ncclSuccess);
}
