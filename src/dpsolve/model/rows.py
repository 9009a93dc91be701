"""Sparse rows of next states."""

from typing import NamedTuple

import numpy as np

from dpsolve.jit import Kernel, prefetch
from dpsolve.model.arrays import Floats, Ints, offsets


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
        source = self.start.take(rows)
        lengths = ordered = self.start[1:].take(rows) - source
        if place is not None:
            ordered = np.empty_like(lengths)
            ordered[place] = lengths
        start = offsets(ordered)
        packed = Rows(start, np.empty(start[-1], np.int32), np.empty(start[-1], self.probability.dtype))
        # Reading in order and scattering the writes waits less for memory than the other way round.
        numbers = np.empty(0, np.int32) if place is None else place
        _copy.over(len(rows), 2 * int(start[-1]), source, self.next_state, self.probability, numbers, *packed)
        return packed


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
