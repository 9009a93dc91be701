"""Groups equal cases, so that work is done once for each group, and splits work into cache-sized blocks."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from dpsolve.expr.values import Array
from dpsolve.model.arrays import Floats, Ints

CHUNK = 1 << 16  # cases evaluated at once: their arrays stay in the processor's cache


class Groups(NamedTuple):
    of_case: Ints
    member: Ints  # one case of each group


def group(columns: Iterable[Array], count: int) -> Groups:
    """Groups the cases that are equal in every column. Groups are numbered in the order of their values."""
    key: Ints = np.zeros(count, np.int64)
    span = 1
    for column in columns if count > 1 else ():
        digits, radix = _digits(column)
        if span * radix >= 2**62:
            key, member = _rank(key, span)
            key, span = key.astype(np.int64), len(member)
        key, span = key * radix + digits if span > 1 else digits, span * radix
    return _rank(key, span)


def _digits(column: Array) -> tuple[Ints, int]:
    """Encodes a column as whole numbers below a radix, which are equal exactly where its items are."""
    low, high = float(column.min()), float(column.max())
    if -(2**30) < low <= high < 2**30 and ((digits := column.astype(np.int64)) == column).all():
        return digits - int(low), int(high - low) + 1
    of_case, member = _sorted_rank(column.astype(float, copy=False).view(np.int64))
    return of_case.astype(np.int64), len(member)


def _rank(key: Ints, span: int) -> Groups:
    if span > 4 * len(key) + 1000:
        return _sorted_rank(key)
    case = np.full(span, -1, np.int32)
    case[key] = np.arange(len(key), dtype=np.int32)
    taken = np.flatnonzero(case >= 0)
    member = case[taken]
    case[taken] = np.arange(len(taken), dtype=np.int32)
    return Groups(case[key], member)


def _sorted_rank(key: Ints) -> Groups:
    order = np.argsort(key)
    ordered = key[order]
    fresh = np.ones(len(key), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=fresh[1:])
    of_case = np.empty(len(key), np.int32)
    of_case[order] = np.cumsum(fresh, dtype=np.int32) - 1
    return Groups(of_case, order[fresh])


def in_case_order(groups: Groups) -> Groups:
    """Renumbers groups in the order of their members, which gives a solver better locality of reference."""
    member = np.zeros(len(groups.of_case), bool)
    member[groups.member] = True
    number = np.cumsum(member, dtype=np.int32)[groups.member] - 1
    return Groups(number[groups.of_case], np.flatnonzero(member))


def scattered(count: int, seed: int = 0) -> Floats:
    """A fixed pseudo-random sequence in [0, 1), which spares importing numpy.random."""
    steps = np.arange(1, count + 1, dtype=np.uint64) + np.uint64(seed * 1_000_003)
    return (steps * steps * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(11)) / 2.0**53


def sample(count: int, size: int) -> Ints:
    """About `size` indices spread over range(count), ascending; or all of them, if there are at most twice as many."""
    if count <= 2 * size:
        return np.arange(count)
    cases = np.sort((scattered(size) * count).astype(np.int64))
    return cases[np.diff(cases, prepend=-1) > 0]


def blocks(count: int, width: int = 1) -> Iterator[slice]:
    """Slices of range(count) that make about one chunk each, if every item makes `width` cases."""
    size = math.ceil(CHUNK / max(width, 1))
    return (slice(start, min(start + size, count)) for start in range(0, count, size))
