"""An all-reduce of 80 bytes, and a pickled message from rank 0 to rank 1."""

import os
from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
total = array("d", [0] * 10)
world.Allreduce(array("d", [1] * 10), total)
assert total[0] == world.size
message = {"step": 7}
if world.rank == 0:
    world.send(message, dest=1)
    os.write(1, f"pickled bytes={len(MPI.pickle.dumps(message))}\n".encode())
if world.rank == 1:
    assert world.recv(source=0) == message
