"""Sparse rows of next states."""

from typing import NamedTuple

import numpy as np

from dpsolve.jit import Kernel, prefetch
from dpsolve.model.arrays import Floats, Ints


class Rows(NamedTuple):
    start: Ints
    next_state: Ints
    probability: Floats

    @property
    def n_rows(self) -> int:
        return len(self.start) - 1

    def only(self, rows: Ints, place: Ints | None = None) -> Rows:
        """These rows laid end to end, which makes sweeping them much faster.

        With `place`, there is a row for each state, and state s is renumbered place[s].
        """
        rows, place = np.ascontiguousarray(rows, np.int32), np.empty(0, np.int32) if place is None else place
        source, start = np.empty(len(rows), np.int32), np.zeros(len(rows) + 1, np.int32)
        _lay_out(2 * len(rows), self.start, rows, place, source, start)
        packed = Rows(start, np.empty(start[-1], np.int32), np.empty(start[-1], self.probability.dtype))
        # Reading in order and scattering the writes waits less for memory than the other way round.
        _copy.over(len(rows), 2 * int(start[-1]), source, self.next_state, self.probability, place, *packed)
        return packed


@Kernel
def _lay_out(old_start: Ints, rows: Ints, place: Ints, source: Ints, start: Ints) -> None:
    """Finds where each row begins now, and where it will begin in the copy."""
    for i in range(len(rows)):
        source[i] = old_start[rows[i]]
        start[1 + (place[i] if len(place) else i)] = old_start[rows[i] + 1] - source[i]
    total = 0
    for i in range(len(start)):
        total += start[i]
        start[i] = total


@Kernel
def _copy(
    first: int, last: int, source: Ints, next_state: Ints, probability: Floats, place: Ints,
    start: Ints, packed_state: Ints, packed_probability: Floats,
) -> None:  # fmt: skip
    for row in range(first, last):
        coming = source[min(row + 16, last - 1)]
        for offset in (0, 8):
            prefetch(probability, coming + offset)
            prefetch(next_state, coming + offset)
        entry, target = source[row], place[row] if len(place) else row
        for slot in range(start[target], start[target + 1]):
            packed_state[slot] = place[next_state[entry]] if len(place) else next_state[entry]
            packed_probability[slot] = probability[entry]
            entry += 1
