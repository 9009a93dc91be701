"""Sparse rows of next states."""

from typing import NamedTuple

import numpy as np

from dpsolve.jit import Kernel
from dpsolve.model.arrays import Floats, Ints, offsets


class Rows(NamedTuple):
    start: Ints
    next_state: Ints
    probability: Floats

    @property
    def n_rows(self) -> int:
        return len(self.start) - 1

    def only(self, rows: Ints, new_number: Ints | None = None) -> "Rows":
        """These rows laid end to end, which makes sweeping them much faster; perhaps with the states renumbered."""
        source = self.start.take(rows)
        start = offsets(self.start[1:].take(rows) - source)
        packed = Rows(start, np.empty(start[-1], np.int32), np.empty(start[-1]))
        numbers = np.empty(0, np.int32) if new_number is None else new_number
        _copy.over(len(rows), 2 * int(start[-1]), source, self.next_state, self.probability, numbers, *packed)
        return packed


@Kernel
def _copy(
    first: int, last: int, source: Ints, next_state: Ints, probability: Floats, new_number: Ints,
    start: Ints, packed_state: Ints, packed_probability: Floats,
) -> None:  # fmt: skip
    for row in range(first, last):
        entry = source[row]
        for slot in range(start[row], start[row + 1]):
            packed_state[slot] = new_number[next_state[entry]] if len(new_number) else next_state[entry]
            packed_probability[slot] = probability[entry]
            entry += 1
