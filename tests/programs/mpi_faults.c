// mpi_faults FAULT: four ranks do three all-reduces, and then hang in that way. Those that are
// in no call say `idle`.
// Flags: -g
#include <mpi.h>
#include <string.h>

#include "report.h"

static double out[8], in[8];

static void reduce(int count, MPI_Comm comm) {
    CHECK(MPI_Allreduce(out, in, count, MPI_DOUBLE, MPI_SUM, comm));
}

// Each of these is rank 2's fault.
static void fail(const char *fault, int rank, MPI_Comm pair) {
    MPI_Request request;
    if (strcmp(fault, "operation") == 0) {
        if (rank == 2) CHECK(MPI_Bcast(in, 1, MPI_INT, 0, MPI_COMM_WORLD));
        else CHECK(MPI_Barrier(MPI_COMM_WORLD));
    } else if (strcmp(fault, "size") == 0) {
        // MPI would report the size as an error once the data moves, which takes a wait.
        CHECK(MPI_Ireduce(out, in, rank == 2 ? 1 : 2, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD, &request));
    } else if (strcmp(fault, "chain") == 0) {
        // 3 waits for 2 in their pair, 1 for a message from 3, and 0 for everyone.
        if (rank == 3) reduce(1, pair);
        if (rank == 1) CHECK(MPI_Recv(in, 1, MPI_INT, 3, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        if (rank == 0) CHECK(MPI_Barrier(MPI_COMM_WORLD));
    } else if (strcmp(fault, "request") == 0 && rank != 2) {
        CHECK(MPI_Ibarrier(MPI_COMM_WORLD, &request));
        CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    } else if (strcmp(fault, "cycle") == 0) {
        if (rank >= 2) CHECK(MPI_Recv(in, 1, MPI_INT, 5 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        else CHECK(MPI_Barrier(MPI_COMM_WORLD));
    } else if (strcmp(fault, "crash") == 0 && rank == 2) {
        abort();
    } else if (rank != 2) {
        reduce(1, MPI_COMM_WORLD); // The line that waits.
    }
}

int main(int argc, char **argv) {
    int rank;
    MPI_Comm pair;
    REQUIRE(argc == 2);
    CHECK(MPI_Init(&argc, &argv));
    CHECK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
    CHECK(MPI_Comm_split(MPI_COMM_WORLD, rank / 2, 0, &pair));
    for (int i = 0; i < 3; i++) reduce(1, MPI_COMM_WORLD);
    dprintf(1, "healthy rank=%d\n", rank);
    fail(argv[1], rank, pair);
    dprintf(1, "idle rank=%d\n", rank);
    pause();
}
