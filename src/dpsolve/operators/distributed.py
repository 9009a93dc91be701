"""The ranks of an MPI job as a communicator: each backs up its block of states, and all gather the results."""

import atexit
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dpsolve import jit
from dpsolve.errors import InputError
from dpsolve.model.arrays import Ints
from dpsolve.operators.communicator import Communicator


class Ranks(Communicator):
    def __init__(self, mpi: Any) -> None:
        self.mpi, self.communicator = mpi, mpi.COMM_WORLD
        self.rank, self.size = self.communicator.rank, self.communicator.size
        neighbours = self.communicator.Split_type(mpi.COMM_TYPE_SHARED).size
        self.threads = max(min(jit.thread_count(), (os.cpu_count() or 1) // neighbours), 1)  # its share of the node

    def exchange(self, shares: Sequence[Ints], *arrays: NDArray[Any]) -> None:
        counts = [len(share) for share in shares]
        for array in arrays if self.size > 1 else ():
            gathered = np.empty(sum(counts), array.dtype)
            self.communicator.Allgatherv(array.take(shares[self.rank]), [gathered, counts])
            for rank, part in enumerate(np.split(gathered, np.cumsum(counts)[:-1])):
                if rank != self.rank:
                    array[shares[rank]] = part

    @contextmanager
    def together(self) -> Iterator[None]:
        failure: Exception | None = None
        try:
            yield
        except (InputError, MemoryError, OSError) as error:
            failure = MemoryError() if isinstance(error, MemoryError) else error
        for first in filter(None, self.communicator.allgather(failure)):
            raise first

    def largest(self, number: float) -> float:
        return max(self.communicator.allgather(number))

    def finish(self) -> None:
        """Waits for the rank that writes. The command exits too abruptly for mpi4py's own finalising."""
        if not self.mpi.Is_finalized():
            for stream in sys.stdout, sys.stderr:
                with suppress(OSError, ValueError):
                    stream.flush()
            self.communicator.Barrier()
            self.mpi.Finalize()

    def abort(self, status: int) -> None:
        """Ends every rank, since the others would wait for this one for ever."""
        self.communicator.Abort(status)


@cache
def world() -> Ranks:
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:  # the latter if it finds no MPI library
        hint = "Install it with: pip install 'dpsolve[mpi]'. If this machine has no MPI, add: pip install mpich"
        raise InputError("--distributed needs mpi4py and an MPI library", hint) from error
    ranks = Ranks(MPI)
    atexit.register(ranks.finish)
    return ranks
