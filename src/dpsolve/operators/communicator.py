"""The processes that share the states of a backup."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from numpy.typing import NDArray

from dpsolve.model.arrays import Ints


class Communicator:
    """One process on its own. Every rank of a larger communicator runs the same method on the same values."""

    rank, size = 0, 1

    def exchange(self, shares: Sequence[Ints], *arrays: NDArray[Any]) -> None:
        """Each rank has filled in its own share of the states. Afterwards all have all of them."""

    def together(self) -> AbstractContextManager[None]:
        """If the block fails for any rank, it fails in the same way for all."""
        return nullcontext()

    def largest(self, number: float) -> float:
        return number


ONE_PROCESS = Communicator()
