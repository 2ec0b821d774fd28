// rccl_ranks STEPS [hang]: one of two Slurm tasks, each with a GPU. A step is a kernel and an
// all-reduce. With `hang`, rank 1's kernel of a further step never ends.
// Flags: -lrccl
#include <hip/hip_runtime.h>
#include <rccl/rccl.h>

#include "report.h"

extern "C" __global__ void compute() {}
extern "C" __global__ void vgpu_hang() {}

static ncclUniqueId shared_id(int rank) {
    ncclUniqueId id;
    FILE *file;
    if (rank == 0) {
        CHECK(ncclGetUniqueId(&id));
        REQUIRE((file = fopen("id.new", "w")) && fwrite(&id, sizeof id, 1, file) == 1);
        REQUIRE(fclose(file) == 0 && rename("id.new", "id") == 0);
    }
    while (!(file = fopen("id", "r"))) usleep(1000);
    REQUIRE(fread(&id, sizeof id, 1, file) == 1 && fclose(file) == 0);
    return id;
}

int main(int argc, char **argv) {
    const int rank = atoi(getenv("SLURM_PROCID")), steps = atoi(argv[1]);
    ncclComm_t comm;
    hipStream_t stream;
    float *data;
    CHECK(hipSetDevice(rank));
    CHECK(hipStreamCreate(&stream));
    CHECK(hipMalloc(&data, 4000));
    CHECK(ncclCommInitRank(&comm, 2, shared_id(rank), rank));
    for (int step = 0; step < steps + (argc > 2); step++) {
        (step == steps && rank == 1 ? vgpu_hang : compute)<<<1, 1, 0, stream>>>();
        CHECK(ncclAllReduce(data, data, 1000, ncclFloat, ncclSum, comm, stream));
    }
    CHECK(hipStreamSynchronize(stream));
    dprintf(1, "done rank=%d\n", rank);
    if (argc > 2) pause();
    CHECK(ncclCommDestroy(comm));
}
