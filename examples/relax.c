// relax [slow RANK | stuck RANK]: the communication of a relaxation solver, with a fault to find.
// In each of 20 steps, a rank works, swaps an edge with its neighbours, and adds to the residual.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EDGE 1024

int main(int argc, char **argv) {
    static double edge[EDGE], halo[EDGE];
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const char *fault = argc == 3 && atoi(argv[2]) == rank ? argv[1] : "";
    for (int step = 1; step <= 20; step++) {
        // A sleep stands for the work, so that the ranks need no core each.
        usleep(strcmp(fault, "slow") == 0 ? 80000 : 40000);
        MPI_Sendrecv(edge, EDGE, MPI_DOUBLE, (rank + 1) % size, 0, halo, EDGE, MPI_DOUBLE,
                     (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (step == 6 && strcmp(fault, "stuck") == 0) pause();
        double own = 1.0 / step, residual;
        MPI_Allreduce(&own, &residual, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
