"""Names for the array types, and the index arithmetic of ragged arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

EPS = float(np.finfo(np.float64).eps)


def offsets(lengths: Ints | Bools) -> Ints:
    """Where each run starts, and where the last one ends, when runs of these lengths are laid end to end."""
    starts = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths, out=starts[1:])
    return starts


def owners(starts: Ints) -> Ints:
    """The run that each position belongs to: the inverse of `offsets`."""
    return np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))


def gather(starts: Ints, runs: Ints) -> tuple[Ints, Ints]:
    """The chosen runs laid end to end: their new offsets, and the old position of each item."""
    lengths = starts[runs + 1] - starts[runs]
    packed = offsets(lengths)
    return packed, np.repeat(starts[runs] - packed[:-1], lengths) + np.arange(packed[-1], dtype=np.int32)


def is_finite(numbers: Floats) -> Bools:
    """As `np.isfinite`, for fractions too."""
    if not numbers.dtype.hasobject:
        return np.isfinite(numbers)
    with np.errstate(invalid="ignore"):
        return np.abs(numbers) < np.inf


def sums_by(group: Ints, numbers: Floats, count: int = 0) -> Floats:
    """The sum of the numbers in each of at least `count` groups: `np.bincount`, for fractions too."""
    if not numbers.dtype.hasobject:
        return np.bincount(group, numbers, count).astype(float, copy=False)
    sums = np.zeros(max(count, int(group.max(initial=-1)) + 1), object)
    np.add.at(sums, group, numbers)
    return sums


def differences(these: Floats, those: Floats) -> Floats:
    """|these - those|, where equal infinities do not differ."""
    gaps = np.subtract(these, those, out=np.zeros_like(these), where=these != those)
    return np.abs(gaps, out=gaps)


def distance(these: Floats, those: Floats) -> float:
    return float(differences(these, those).max())
