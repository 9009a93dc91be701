"""Checks sparse rows of probabilities in one pass, and finds the rows that are the same."""

from math import isqrt

import numpy as np

from dpsolve.jit import AHEAD, Kernel, prefetch
from dpsolve.model.arrays import EPS, Floats, Ints
from dpsolve.model.rows import Rows

_WORTH_SHARING = 100_000  # entries
_LONG_ROW = 16  # a shorter row is read as fast as its expectation is looked up
_PROBES, _BATCH = 4, 32


def are_clean(rows: Rows, n_states: int) -> bool:
    """Whether every next state exists, every probability is positive and every row sums to 1 within rounding."""
    return all(_are_clean.over(rows.n_rows, len(rows.probability), *rows, n_states))


def shared(rows: Rows) -> tuple[Rows, Ints | None]:
    """Deduplicates rows if that at least halves the work of a backup.

    Returns the distinct rows and, for each original row, its index among them; or else the same rows and None.
    """
    entries = len(rows.probability)
    if entries < max(_WORTH_SHARING, _LONG_ROW * rows.n_rows):
        return rows, None
    # Among m random rows of which D are distinct, about m^2 / 2D repeat an earlier one.
    sample = np.random.default_rng(0).choice(rows.n_rows, min(rows.n_rows, 4 * isqrt(rows.n_rows)), replace=False)
    first_equal = _first_equal_rows(rows.only(sample), len(sample))
    distinct = len(sample) ** 2 // (2 * int((first_equal != np.arange(len(sample))).sum()) + 1)
    if distinct > rows.n_rows // 2:
        return rows, None
    first_equal = _first_equal_rows(rows, max(distinct, len(sample)))
    first = np.zeros(rows.n_rows, bool)
    first[first_equal] = True
    return rows.only(np.flatnonzero(first)), (np.cumsum(first, dtype=np.int32) - 1)[first_equal]


def _first_equal_rows(rows: Rows, expected: int) -> Ints:
    """For each row, the index of an earlier row that equals it, or else its own. `expected` sizes the hash table."""
    first_equal, table = np.empty(rows.n_rows, np.int32), np.full(1 << (8 * expected).bit_length(), -1, np.int64)
    # Threads share the table. A lost update only leaves two equal rows apart, since every match is compared.
    _find_equal_rows.over(rows.n_rows, len(rows.probability), *rows, table, first_equal)
    return first_equal


@Kernel
def _are_clean(start: int, stop: int, row_start: Ints, next_state: Ints, probability: Floats, n_states: int) -> bool:
    wrong = False
    for batch in range(start, stop, _BATCH):  # small enough to stay in the cache between the two loops
        end = min(batch + _BATCH, stop)
        for entry in range(row_start[batch], row_start[end]):
            wrong |= (probability[entry] <= 0) | (next_state[entry] < 0) | (next_state[entry] >= n_states)
        for row in range(batch, end):
            first, last = row_start[row], row_start[row + 1]
            total = 0.0
            for entry in range(first, last):
                total += probability[entry]
            wrong |= not abs(total - 1) <= (2 + last - first) * EPS / 2
    return not wrong


@Kernel
def _find_equal_rows(
    start: int, stop: int, row_start: Ints, next_state: Ints, probability: Floats, table: Ints, first_equal: Ints
) -> None:
    """Hashing with linear probing. The hash samples a row at three places, so only the comparison reads all of it."""
    for row in range(start, stop):
        first_equal[row], first = row, row_start[row]
        for entry in range(first, row_start[row + 1], 8):
            prefetch(probability, entry + AHEAD)
            prefetch(next_state, entry + AHEAD)
        key = length = 0 + row_start[row + 1] - first
        for position in (0, length // 2, length - 1):
            if length and 0 <= probability[first + position] <= 1:
                key = key * 40_503 + next_state[first + position] + int(probability[first + position] * 2**40)
                key = (key ^ key >> 23) & 2**40 - 1
        for probe in range(_PROBES):
            slot = (key + probe) & (len(table) - 1)
            other = table[slot]
            if other < 0:
                table[slot] = row
                break
            if row_start[other] + length == row_start[other + 1]:
                # Left unsigned, which lets the loop use vector instructions; wrapping round does no harm.
                differs, back = False, first - row_start[other]
                for entry in range(first, row_start[row + 1]):
                    differs |= next_state[entry] != next_state[entry - back]
                    differs |= probability[entry] != probability[entry - back]
                if not differs:
                    first_equal[row] = other
                    break
