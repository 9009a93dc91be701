"""Chebyshev interpolation of many functions on [-1, 1] at once. Each series is one column of coefficients.

See Trefethen, "Approximation Theory and Approximation Practice", chapters 2 to 4.
"""

from functools import cache

import numpy as np

from dpsolve.model.arrays import Floats, Ints

_FINEST = 2.0**-48


def nodes(count: int) -> Floats:
    """The Chebyshev points of the second kind, in rising order. A single node is the middle."""
    return -np.cos(np.linspace(0, np.pi, count)) if count > 1 else np.zeros(1)


def basis(points: Floats, count: int) -> Floats:
    """The matrix that maps coefficients to the values at these points."""
    return np.cos(np.outer(np.arccos(np.clip(points, -1, 1)), np.arange(count)))


@cache
def fitting(count: int) -> Floats:
    """The matrix that maps the values at the nodes to coefficients."""
    return np.linalg.inv(basis(nodes(count), count)).astype(float)


def values(series: Floats, point: float) -> Floats:
    return basis(np.array([point]), len(series))[0] @ series


def first_above(series: Floats, level: Floats, start: float, stop: float) -> tuple[float, Ints]:
    """The first point on the way from `start` to `stop` at which some functions are above their level, and which.

    This is branch and bound. On an interval no series exceeds c0 + |c1| + |c2| + ..., so halving each interval on
    which that bound is above the level misses nothing. If no function is ever above, the point is `stop`.
    """
    count = len(series)
    (left, right), at_start = _halving(count), (-1.0) ** np.arange(count)
    pending = [(start, stop, np.arange(series.shape[1]), _zoom(count, start, stop) @ series)]
    while pending:
        here, there, functions, piece = pending.pop()
        may_be_above = piece[0] + np.abs(piece[1:]).sum(axis=0) > level[functions]
        functions, piece = functions[may_be_above], piece[:, may_be_above]
        if not len(functions):
            continue
        above = (at_start @ piece > level[functions]) | (abs(there - here) <= _FINEST)
        if above.any():
            return here, functions[above]
        middle = (here + there) / 2
        pending += [(middle, there, functions, right @ piece), (here, middle, functions, left @ piece)]
    return stop, np.empty(0, int)


def _zoom(count: int, start: float, stop: float) -> Floats:
    """The matrix that maps coefficients to those of the part from `start` to `stop`, stretched over [-1, 1]."""
    return np.triu(fitting(count) @ basis(start + (stop - start) * (1 + nodes(count)) / 2, count))


@cache
def _halving(count: int) -> tuple[Floats, Floats]:
    return _zoom(count, -1, 0), _zoom(count, 0, 1)
