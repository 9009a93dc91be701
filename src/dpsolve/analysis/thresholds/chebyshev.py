"""Many functions on [-1, 1] at once, as Chebyshev series: one column of coefficients each."""

from functools import cache

import numpy as np

from dpsolve.model.arrays import Floats, Ints

_FINEST = 2.0**-48


def nodes(count: int) -> Floats:
    """Rising, with both ends. A single node is the middle."""
    return -np.cos(np.linspace(0, np.pi, count)) if count > 1 else np.zeros(1)


def basis(points: Floats, count: int) -> Floats:
    """Multiplies coefficients into the values at these points."""
    return np.cos(np.outer(np.arccos(np.clip(points, -1, 1)), np.arange(count)))


@cache
def fitting(count: int) -> Floats:
    """Multiplies the values at the nodes into coefficients."""
    return np.linalg.inv(basis(nodes(count), count)).astype(float)


def values(series: Floats, point: float) -> Floats:
    return basis(np.array([point]), len(series))[0] @ series


def first_above(series: Floats, level: Floats, start: float, stop: float) -> tuple[float, Ints]:
    """The first point on the way from `start` to `stop` at which some functions are above their level, and which.

    No series exceeds c0 + |c1| + |c2| + ..., so halving the intervals that this does not clear misses nothing.
    If none is above, the point is `stop`.
    """
    count = len(series)
    (left, right), at_start = _halving(count), (-1.0) ** np.arange(count)
    pending = [(start, stop, np.arange(series.shape[1]), _zoom(count, start, stop) @ series)]
    while pending:
        here, there, suspects, piece = pending.pop()
        uncleared = piece[0] + np.abs(piece[1:]).sum(axis=0) > level[suspects]
        suspects, piece = suspects[uncleared], piece[:, uncleared]
        if not len(suspects):
            continue
        above = (at_start @ piece > level[suspects]) | (abs(there - here) <= _FINEST)
        if above.any():
            return here, suspects[above]
        middle = (here + there) / 2
        pending += [(middle, there, suspects, right @ piece), (here, middle, suspects, left @ piece)]
    return stop, np.empty(0, int)


def _zoom(count: int, start: float, stop: float) -> Floats:
    """Multiplies coefficients into those of the part from `start` to `stop`, stretched over [-1, 1]."""
    return np.triu(fitting(count) @ basis(start + (stop - start) * (1 + nodes(count)) / 2, count))


@cache
def _halving(count: int) -> tuple[Floats, Floats]:
    return _zoom(count, -1, 0), _zoom(count, 0, 1)
