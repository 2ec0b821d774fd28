// On one rank: requests whose handles are reused or shared, a wait that fails, and a file.
// Flags: -Wno-stringop-overflow
#include <mpi.h>
#include <pthread.h>

#include "report.h"

static void *exchange(void *tag) {
    int out[3] = {0}, in[10];
    MPI_Request receive, send;
    for (int i = 0; i < 3000; i++) {
        CHECK(MPI_Irecv(in, 10, MPI_INT, 0, (long)tag, MPI_COMM_WORLD, &receive));
        CHECK(MPI_Issend(out, 3, MPI_INT, 0, (long)tag, MPI_COMM_WORLD, &send));
        CHECK(MPI_Wait(&receive, MPI_STATUS_IGNORE) || MPI_Wait(&send, MPI_STATUS_IGNORE));
    }
    return NULL;
}

int main(int argc, char **argv) {
    int provided, out[5] = {0}, in[2][5];
    pthread_t threads[4];
    MPI_Request requests[4];
    MPI_File file;
    CHECK(MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided));
    REQUIRE(provided == MPI_THREAD_MULTIPLE);
    for (long i = 0; i < 4; i++) CHECK(pthread_create(&threads[i], NULL, exchange, (void *)i));
    for (int i = 0; i < 4; i++) CHECK(pthread_join(threads[i], NULL));

    for (int i = 0; i < 3; i++) CHECK(MPI_Ibarrier(MPI_COMM_SELF, &requests[i]));
    CHECK(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
    CHECK(MPI_Waitall(3, requests, MPI_STATUSES_IGNORE));

    CHECK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    CHECK(MPI_Irecv(in[0], 5, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[0]));
    CHECK(MPI_Irecv(in[1], 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &requests[1]));
    CHECK(MPI_Isend(out, 5, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[2]));
    CHECK(MPI_Isend(out, 2, MPI_INT, 0, 1, MPI_COMM_WORLD, &requests[3]));
    // The second message is too long for its receive.
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);

    CHECK(MPI_File_open(MPI_COMM_WORLD, "file", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
    CHECK(MPI_File_write_ordered(file, out, 5, MPI_INT, MPI_STATUS_IGNORE));
    CHECK(MPI_File_close(&file));
    CHECK(MPI_Finalize());
}
