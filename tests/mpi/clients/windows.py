"""One-sided calls through an unmodified mpi4py."""

import threading
from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
rank, ranks = world.rank, world.size
following, previous = (rank + 1) % ranks, (rank - 1) % ranks


def words(window):
    return memoryview(window.tomemory()).cast("q")


def fence_on_own_memory():
    memory = array("d", [0.0] * 6)
    window = MPI.Win.Create(memory, memory.itemsize, comm=world)
    alternate = MPI.DOUBLE.Create_vector(3, 1, 2).Commit()
    window.Fence()
    window.Put(array("d", [rank, 1, 2]), following, target=(1, 1, alternate))
    window.Fence()
    assert list(memory) == [0, previous, 0, 1, 0, 2], memory
    assert window.flavor == MPI.WIN_FLAVOR_CREATE and window.model == MPI.WIN_UNIFIED
    alternate.Free()
    window.Free()


def tickets_from_threads():
    window = MPI.Win.Allocate(8, 8, comm=world)
    words(window)[0] = 0
    world.Barrier()
    drawn = []

    def draw():
        one, ticket = array("q", [1]), array("q", [0])
        for _ in range(25):
            window.Rget_accumulate(one, ticket, 0, op=MPI.SUM).Wait()
            drawn.append(ticket[0])

    window.Lock_all()
    threads = [threading.Thread(target=draw) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    window.Unlock_all()
    assert sorted(world.allreduce(drawn)) == list(range(50 * ranks))
    window.Free()


def error_on_one_rank():
    window = MPI.Win.Allocate(8, 8, comm=MPI.COMM_SELF)
    window.Lock(0)
    try:
        window.Put(array("q", [1]), 0, target=1)
        raise AssertionError("a put past the end was accepted")
    except MPI.Exception as error:
        assert error.Get_error_class() == MPI.ERR_RMA_RANGE, error
    window.Put(array("q", [7]), 0)
    window.Unlock(0)
    assert words(window)[0] == 7
    window.Free()


fence_on_own_memory()
tickets_from_threads()
error_on_one_rank()
