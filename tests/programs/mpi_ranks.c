// mpi_ranks CODE_OBJECT SYMBOL: every rank runs the kernel once more than its number.
// Flags: -lhsa-runtime64 -Wl,--copy-dt-needed-entries -l:libmpi.so.40
#include "plain_hsa.h"

// Open MPI's interface, whose headers would bring in a Fortran compiler.
extern struct communicator ompi_mpi_comm_world;
int MPI_Init(int *, char ***);
int MPI_Comm_rank(struct communicator *, int *);
int MPI_Barrier(struct communicator *);
int MPI_Finalize(void);

int main(int argc, char **argv) {
    int rank;
    REQUIRE(argc == 3);
    CHECK(MPI_Init(&argc, &argv));
    CHECK(MPI_Comm_rank(&ompi_mpi_comm_world, &rank));
    start_hsa();
    hsa_queue_t *queue = new_queue(64);
    struct kernel kernel = load_kernel(read_from_file(argv[1]), argv[2]);
    for (int i = 0; i <= rank; i++) run_once(queue, kernel);
    printf("process rank=%d pid=%d\n", rank, getpid());
    CHECK(MPI_Barrier(&ompi_mpi_comm_world));
    CHECK(MPI_Finalize());
}
