// On four ranks: one of each kind of exchange, with sizes that tell them apart, and with garbage in
// every argument that MPI says it ignores.
// Flags: -Wno-stringop-overflow
#include <mpi.h>

#include "report.h"

#define GARBAGE_TYPE ((MPI_Datatype)0xdead0)

static int rank, right, left;
static double out[1024], in[1024];

static void collectives(void) {
    const int counts[4] = {1, 2, 3, 4}, places[4] = {0, 10, 20, 30};
    const int mine[4] = {rank + 1, rank + 1, rank + 1, rank + 1};
    for (int i = 0; i < 3; i++) CHECK(MPI_Allreduce(out, in, 100, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD));
    CHECK(MPI_Barrier(MPI_COMM_WORLD));
    CHECK(MPI_Bcast(out, 7, MPI_INT, 2, MPI_COMM_WORLD));
    CHECK(MPI_Allgather(MPI_IN_PLACE, -5, GARBAGE_TYPE, in, 5, MPI_INT, MPI_COMM_WORLD));
    if (rank == 1) CHECK(MPI_Gather(MPI_IN_PLACE, 99, GARBAGE_TYPE, in, 3, MPI_INT, 1, MPI_COMM_WORLD));
    else CHECK(MPI_Gather(out, 3, MPI_INT, NULL, 99, GARBAGE_TYPE, 1, MPI_COMM_WORLD));
    if (rank == 0) CHECK(MPI_Scatterv(out, counts, places, MPI_INT, MPI_IN_PLACE, 99, GARBAGE_TYPE, 0, MPI_COMM_WORLD));
    else CHECK(MPI_Scatterv(NULL, NULL, NULL, GARBAGE_TYPE, in, rank + 1, MPI_INT, 0, MPI_COMM_WORLD));
    CHECK(MPI_Alltoallv(out, counts, places, MPI_DOUBLE, in, mine, places, MPI_DOUBLE, MPI_COMM_WORLD));
    MPI_Request request;
    CHECK(MPI_Ireduce(out, in, 6, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD, &request));
    CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

static void messages(void) {
    MPI_Datatype triple;
    CHECK(MPI_Type_vector(3, 1, 2, MPI_INT, &triple));
    CHECK(MPI_Type_commit(&triple));
    if (rank == 0) CHECK(MPI_Send(out, 2, triple, 1, 5, MPI_COMM_WORLD));
    MPI_Status status;
    if (rank == 1) {
        CHECK(MPI_Recv(in, 1000, MPI_INT, MPI_ANY_SOURCE, 5, MPI_COMM_WORLD, &status));
        REQUIRE(status.MPI_SOURCE == 0 && status.MPI_TAG == 5);
    }
    CHECK(MPI_Type_free(&triple));
    CHECK(MPI_Send(out, 1000, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD));
    CHECK(MPI_Sendrecv(out, 4, MPI_INT, right, 1, in, 500, MPI_INT, left, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE));

    MPI_Request requests[20];
    for (int i = 0; i < 10; i++) {
        CHECK(MPI_Irecv(in + 100 * i, 100, MPI_DOUBLE, left, 2, MPI_COMM_WORLD, &requests[2 * i]));
        CHECK(MPI_Isend(out, i + 1, MPI_DOUBLE, right, 2, MPI_COMM_WORLD, &requests[2 * i + 1]));
    }
    int index, done = 1, some, indices[4];
    CHECK(MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE));
    CHECK(MPI_Waitsome(4, requests + 2, &some, indices, MPI_STATUSES_IGNORE));
    do CHECK(MPI_Test(&requests[6], &done, MPI_STATUS_IGNORE));
    while (!done);
    CHECK(MPI_Waitall(20, requests, MPI_STATUSES_IGNORE));

    CHECK(MPI_Recv_init(in, 500, MPI_INT, left, 3, MPI_COMM_WORLD, &requests[0]));
    CHECK(MPI_Send_init(out, 9, MPI_INT, right, 3, MPI_COMM_WORLD, &requests[1]));
    for (int i = 0; i < 2; i++) {
        CHECK(MPI_Startall(2, requests));
        CHECK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    }
    CHECK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    for (int i = 0; i < 2; i++) CHECK(MPI_Request_free(&requests[i]));
}

// Each new communicator has one scan, whose size names it.
static void use(MPI_Comm comm, int name) {
    CHECK(MPI_Scan(out, in, name, MPI_INT, MPI_SUM, comm));
    CHECK(MPI_Comm_free(&comm));
}

static void communicators(void) {
    MPI_Comm half, made, between;
    CHECK(MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half));
    CHECK(MPI_Comm_split(MPI_COMM_WORLD, rank == 3 ? MPI_UNDEFINED : 0, 0, &made));
    if (rank != 3) use(made, 1);
    MPI_Request request;
    CHECK(MPI_Comm_idup(MPI_COMM_WORLD, &made, &request));
    CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    use(made, 2);
    CHECK(MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank % 2 ? 2 : 3, 9, &between));
    int root = rank % 2 ? 0 : rank == 2 ? MPI_ROOT : MPI_PROC_NULL;
    CHECK(MPI_Scatter(out, 2, MPI_INT, in, 2, root < 0 ? GARBAGE_TYPE : MPI_INT, root, between));
    CHECK(MPI_Intercomm_merge(between, rank % 2, &made));
    use(made, 3);
    use(half, 4);
    CHECK(MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){4}, (int[]){1}, 0, &made));
    const int counts[2] = {3, 3}, places[2] = {0, 10};
    CHECK(MPI_Neighbor_alltoallv(out, counts, places, MPI_INT, in, counts, places, MPI_INT, made));
    use(made, 5);
}

// The program survives its own mistake, so we must not ask MPI about that type.
static void refused_call(void) {
    MPI_Comm lenient;
    CHECK(MPI_Comm_dup(MPI_COMM_WORLD, &lenient));
    CHECK(MPI_Comm_set_errhandler(lenient, MPI_ERRORS_RETURN));
    REQUIRE(MPI_Ssend(out, 1, MPI_DATATYPE_NULL, right, 0, lenient) != MPI_SUCCESS);
    use(lenient, 6);
}

int main(int argc, char **argv) {
    CHECK(MPI_Init(&argc, &argv));
    CHECK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
    right = (rank + 1) % 4, left = (rank + 3) % 4;
    collectives();
    messages();
    communicators();
    refused_call();
    CHECK(MPI_Finalize());
}
