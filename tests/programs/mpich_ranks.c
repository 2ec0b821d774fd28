// mpich_ranks CODE_OBJECT SYMBOL: every rank runs the kernel once more than its number.
// Flags: -lhsa-runtime64 -I/usr/include/x86_64-linux-gnu/mpich -lmpich
#include <mpi.h>

#include "plain_hsa.h"

int main(int argc, char **argv) {
    int rank;
    REQUIRE(argc == 3);
    CHECK(MPI_Init(&argc, &argv));
    CHECK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
    start_hsa();
    hsa_queue_t *queue = new_queue(64);
    struct kernel kernel = load_kernel(read_from_file(argv[1]), argv[2]);
    for (int i = 0; i <= rank; i++) run_once(queue, kernel);
    // In one write: MPICH takes the buffer from the standard output, and the ranks' lines would mix.
    dprintf(1, "process rank=%d pid=%d\n", rank, getpid());
    CHECK(MPI_Barrier(MPI_COMM_WORLD));
    CHECK(MPI_Finalize());
}
