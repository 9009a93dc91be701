"""Checks sparse rows of probabilities in one pass, and finds the rows that are the same."""

from math import inf, isqrt

import numpy as np

from dpsolve.jit import Kernel
from dpsolve.model.arrays import EPS, Floats, Ints
from dpsolve.model.rows import Rows

_WORTH_SHARING = 100_000  # entries
_PROBES = 4


def are_clean(rows: Rows, n_states: int) -> bool:
    """Whether every next state exists, every probability is positive and every row sums to 1 within rounding."""
    return all(_are_clean.over(rows.n_rows, len(rows.probability), *rows, n_states))


def shared(rows: Rows) -> tuple[Rows, Ints | None]:
    """The distinct rows and which of them each row is, if that at least halves the work of a backup."""
    entries = len(rows.probability)
    if entries < max(_WORTH_SHARING, 4 * rows.n_rows):
        return rows, None
    # Among m random rows of which D are distinct, about m^2 / 2D repeat an earlier one.
    sample = np.random.default_rng(0).choice(rows.n_rows, min(rows.n_rows, 4 * isqrt(rows.n_rows)), replace=False)
    twins = _first_twins(rows.only(sample), len(sample))
    distinct = len(sample) ** 2 // (2 * int((twins != np.arange(len(sample))).sum()) + 1)
    if distinct > rows.n_rows // 2:
        return rows, None
    twins = _first_twins(rows, max(distinct, len(sample)))
    first = np.zeros(rows.n_rows, bool)
    first[twins] = True
    return rows.only(np.flatnonzero(first)), (np.cumsum(first, dtype=np.int32) - 1)[twins]


def _first_twins(rows: Rows, expected: int) -> Ints:
    twins, table = np.empty(rows.n_rows, np.int32), np.full(1 << (8 * expected).bit_length(), -1, np.int64)
    # Threads share the table. A lost update only leaves two equal rows apart, since every match is compared.
    _find_twins.over(rows.n_rows, len(rows.probability), *rows, table, twins)
    return twins


@Kernel
def _are_clean(start: int, stop: int, row_start: Ints, next_state: Ints, probability: Floats, n_states: int) -> bool:
    wrong = False
    for row in range(start, stop):
        first, last = row_start[row], row_start[row + 1]
        total = 0.0
        for entry in range(first, last):
            total += probability[entry]
            wrong |= not (probability[entry] > 0) & (next_state[entry] >= 0) & (next_state[entry] < n_states)
        wrong |= not abs(total - 1) <= (int(last) - int(first) + 2) * EPS / 2
    return not wrong


@Kernel
def _find_twins(
    start: int, stop: int, row_start: Ints, next_state: Ints, probability: Floats, table: Ints, twins: Ints
) -> None:
    """The key samples a row at three places, so only the comparison reads all of it."""
    for row in range(start, stop):
        twins[row] = row
        targets, chances = (
            next_state[row_start[row] : row_start[row + 1]],
            probability[row_start[row] : row_start[row + 1]],
        )
        length = len(targets)
        key = length
        for position in (0, length // 2, length - 1):
            if length and abs(chances[position]) < inf:
                key = (key * 1_000_003 + int(targets[position]) + int(chances[position] % 1 * 2**30)) % 2_147_483_647
        for probe in range(_PROBES):
            slot = (key * 40_503 // 64 + probe) & (len(table) - 1)
            other = table[slot]
            if other < 0:
                table[slot] = row
                break
            if row_start[other] + length == row_start[other + 1]:
                other_targets, other_chances = next_state[row_start[other] :], probability[row_start[other] :]
                differs = False
                for position in range(length):
                    differs |= (targets[position] != other_targets[position]) | (
                        chances[position] != other_chances[position]
                    )
                if not differs:
                    twins[row] = other
                    break
