! Two all-reduces of 80 bytes, one of them in place, a ring of 12-byte messages, and a barrier.
! -DF08 takes the newer bindings.
program exchanges
#ifdef F08
    use mpi_f08
    implicit none
    type(MPI_Request) :: requests(2)
#else
    use mpi
    implicit none
    integer :: requests(2)
#endif
    integer :: rank, error, sent(3) = 1, received(100) = 0
    double precision :: own(10) = 1, total(10)

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Allreduce(own, total, 10, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
    call MPI_Allreduce(MPI_IN_PLACE, total, 10, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
    call MPI_Irecv(received, 100, MPI_INTEGER, mod(rank + 3, 4), 0, MPI_COMM_WORLD, requests(1), error)
    call MPI_Isend(sent, 3, MPI_INTEGER, mod(rank + 1, 4), 0, MPI_COMM_WORLD, requests(2), error)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
    call MPI_Barrier(MPI_COMM_WORLD, error)
    if (nint(total(1)) /= 16) error stop
    call MPI_Finalize(error)
end program
