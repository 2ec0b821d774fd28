// mpi_faults FAULT: four ranks do three all-reduces, and then hang in that way. Those that are
// in no call say `idle`.
// Flags: -g
#include <mpi.h>
#include <signal.h>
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
    } else if (strcmp(fault, "cancel") == 0) {
        if (rank == 2) CHECK(MPI_Irecv(in, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request));
        if (rank == 2) CHECK(MPI_Cancel(&request) || MPI_Wait(&request, MPI_STATUS_IGNORE));
        CHECK(MPI_Barrier(MPI_COMM_WORLD));
        if (rank == 0) CHECK(MPI_Ssend(out, 1, MPI_INT, 2, 0, MPI_COMM_WORLD));
    } else if (strcmp(fault, "window") == 0 && rank != 2) {
        MPI_Win window;
        void *base;
        CHECK(MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window));
    } else if (strcmp(fault, "spare") == 0) {
        // No fault: 0 waits for 2, which keeps working with 3, and 1 looks for a message now and then.
        if (rank == 0) CHECK(MPI_Recv(in, 1, MPI_INT, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        for (int found;; usleep(10000))
            if (rank == 1) CHECK(MPI_Iprobe(0, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE));
            else reduce(1, pair);
    } else if (strncmp(fault, "end-", 4) == 0) {
        if (rank != 2) return;
        // The others are out of the last all-reduce once they have made their files.
        while (access("0", F_OK) || access("1", F_OK) || access("3", F_OK)) usleep(1000);
        if (strcmp(fault, "end-abort") == 0) MPI_Abort(MPI_COMM_WORLD, 1);
        if (strcmp(fault, "end-exit") == 0) exit(1);
        raise(strcmp(fault, "end-kill") == 0 ? SIGKILL : SIGABRT);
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
    REQUIRE(fopen((char[]){'0' + rank, 0}, "w"));
    pause();
}
