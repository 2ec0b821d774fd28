// mpi_calls collective|messages ROUNDS: one rank that needs no launcher. A round is an all-reduce,
// or a receive, a send to itself and the wait for both.
#include <mpi.h>
#include <string.h>

#include "loop.h"

int main(int argc, char **argv) {
    double out = 1, in;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    REQUIRE(argc == 3 && setenv("UCX_TLS", "self", 1) == 0);
    const long rounds = atol(argv[2]), is_collective = strcmp(argv[1], "collective") == 0;
    MPI_Init(&argc, &argv);
    struct moment start = now();
    for (long i = 0; i < rounds; i++) {
        if (is_collective) {
            MPI_Allreduce(&out, &in, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        } else {
            MPI_Irecv(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[0]);
            MPI_Isend(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[1]);
            MPI_Waitall(2, requests, statuses);
        }
    }
    report_loop(start);
    MPI_Finalize();
}
