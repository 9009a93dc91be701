"""The Bellman operator, (TV)(s) = max over a of r(s, a) + gamma E[V(s')], with the rounding that it may incur.

Inside the solvers a model may also have an empty row, which stops the run: nothing follows its reward.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from dpsolve.jit import AHEAD, Kernel, prefetch
from dpsolve.model.arrays import EPS, Bools, Floats, Ints
from dpsolve.model.mdp import MDP

_LONG_ROW = 8
_NO_FLOATS, _NO_INTS = np.empty(0), np.empty(0, np.int32)


class Backup(NamedTuple):
    values: Floats  # TV
    pairs: Ints  # a greedy policy: the first pair within the slack of the best
    low: float  # the least and the greatest of TV - V
    high: float
    expected: Floats  # E[V(s')] by row, where that was computed apart; else empty
    rounding: float  # the most by which any of these is off, the rounding of the model's own numbers included

    @property
    def residual(self) -> float:
        return max(self.high, -self.low)

    @property
    def span(self) -> float:
        return self.high - self.low


class SparseOperator:
    """T for one model and discount. It remembers its last result, so a method and its judge share one backup."""

    def __init__(self, mdp: MDP, gamma: float) -> None:
        self.mdp, self.gamma = mdp, gamma
        self._last: tuple[Floats, Backup] | None = None

    def __call__(self, values: Floats) -> Backup:
        if self._last is None or self._last[0] is not values:
            self._last = values, backup(self.mdp, self.gamma, values)
        return self._last[1]


def backup(mdp: MDP, gamma: float, values: Floats, slack: float = 0.0) -> Backup:
    """One synchronous backup. A later action displaces an earlier one only if better by `slack` plus rounding."""
    # Expectations come first where rows are shared, or long and to be chosen among; else one fused loop is faster.
    worth_keeping = mdp.n_entries >= _LONG_ROW * mdp.n_rows and mdp.n_pairs > 1.1 * mdp.n_states
    apart = mdp.n_rows < mdp.n_pairs or (mdp.n_rows == mdp.n_pairs and worth_keeping)
    if not (values[-1] or values.any()) and mdp.n_rows <= mdp.n_pairs:
        pooled = np.zeros(mdp.n_rows)
    else:
        pooled = _expect_rows(mdp, values) if apart else _NO_FLOATS
    new, pairs = np.empty(mdp.n_states), np.empty(mdp.n_states, np.int32)
    relative = (mdp.longest_row + 3) * EPS
    rows = _NO_INTS if mdp.row_of_pair is None else mdp.row_of_pair
    work = mdp.n_pairs + (0 if len(pooled) else mdp.expanded_entries)
    blocks = _backup.over(
        mdp.n_states, work, mdp.first_pair, mdp.reward, rows, mdp.row_start, mdp.next_state, mdp.probability,
        pooled, float(gamma), float(slack), relative, values, new, pairs,
    )  # fmt: skip
    lows, highs, sizes = zip(*blocks, strict=True)
    return Backup(new, pairs, min(lows), max(highs), pooled, 2 * relative * max(sizes) + mdp.reward_error)


def near_best(mdp: MDP, gamma: float, greedy: Backup, margin: float) -> tuple[Bools, Ints]:
    """The pairs within a margin of the best, and their number in each state. The backup has each pair's expectation."""
    near, counts = np.empty(mdp.n_pairs, bool), np.empty(mdp.n_states, np.int32)
    bar = greedy.values - (margin + greedy.rounding)
    _mark_above.over(
        mdp.n_states, mdp.n_pairs, mdp.first_pair, mdp.reward, greedy.expected, float(gamma), bar, near, counts
    )
    return near, counts


def expect(mdp: MDP, values: Floats) -> Floats:
    """E[V(s')] for each pair."""
    expected = _expect_rows(mdp, values)
    return expected if mdp.row_of_pair is None else expected[mdp.row_of_pair]


def sweep(mdp: MDP, gamma: float, values: Floats) -> Floats:
    """TV and nothing else, which is twice as fast for a policy whose rows are packed."""
    if mdp.row_of_pair is None and mdp.n_pairs == mdp.n_states:
        return _expect_rows(mdp, values, mdp.reward, gamma)
    return backup(mdp, gamma, values).values


def q_values(mdp: MDP, gamma: float, values: Floats) -> Floats:
    return mdp.reward + gamma * expect(mdp, values)


def advantage(mdp: MDP, gamma: float, reward: Floats, values: Floats) -> tuple[Floats, Floats]:
    """r + gamma E[V(s')] - V(s) for each pair, and the most that rounding may have moved it.

    It sums differences V(s') - V(s), so the rounding is that of what changes in a step, however large V is
    and however seldom the state is left.
    """
    gain, noise = np.empty(mdp.n_pairs), np.empty(mdp.n_pairs)
    _advantage.over(
        mdp.n_states, mdp.n_pairs + mdp.expanded_entries, mdp.first_pair, reward, mdp.every_row, mdp.row_start,
        mdp.next_state, mdp.probability, float(gamma), values, gain, noise,
    )  # fmt: skip
    return gain, noise


def possibly_optimal(mdp: MDP, q: Floats, values: Floats, bound: float) -> Bools:
    """The pairs whose lookahead on values this accurate does not rule them out."""
    best = best_per_state(mdp, q)
    size = np.where(np.isinf(best), 0, np.abs(best)) + np.abs(values[np.isfinite(values)]).max(initial=0) * (bound > 0)
    margin = 2 * bound + 2 * (mdp.longest_row + 3) * EPS * size
    return q >= (best - margin)[mdp.state_of_pair] if bound < inf else np.ones(mdp.n_pairs, bool)


def best_per_state(mdp: MDP, score: Floats) -> Floats:
    return np.maximum.reduceat(score, mdp.first_pair[:-1])


def first_per_state(mdp: MDP, chosen: Bools) -> Ints:
    """The first chosen pair of each state. Every state must have one."""
    pairs = np.flatnonzero(chosen).astype(np.int32)
    return pairs[np.searchsorted(pairs, mdp.first_pair[:-1])]


def _expect_rows(mdp: MDP, values: Floats, reward: Floats = _NO_FLOATS, gamma: float = 1.0) -> Floats:
    expected, rows = np.empty(mdp.n_rows), (mdp.row_start, mdp.next_state, mdp.probability)
    _expect.over(mdp.n_rows, mdp.n_entries, *rows, mdp.longest_row >= _LONG_ROW, reward, float(gamma), values, expected)
    return expected


@Kernel
def _expect(
    start: int, stop: int, row_start: Ints, next_state: Ints, probability: Floats, long_rows: bool, reward: Floats,
    gamma: float, values: Floats, expected: Floats,
) -> None:  # fmt: skip
    for row in range(start, stop):
        if long_rows:  # lookups of values fill the processor's queue, so that it reads ahead too little
            for entry in range(row_start[row], min(row_start[row + 1], row_start[row] + 64), 8):
                prefetch(probability, entry + AHEAD)
                prefetch(next_state, entry + AHEAD)
        total = 0.0
        for entry in range(row_start[row], row_start[row + 1]):
            total += probability[entry] * values[next_state[entry]]
        expected[row] = reward[row] + gamma * total if len(reward) else total


@Kernel
def _backup(
    start: int, stop: int, first_pair: Ints, reward: Floats, rows: Ints, row_start: Ints, next_state: Ints,
    probability: Floats, pooled: Floats, gamma: float, slack: float, relative: float, values: Floats,
    new: Floats, pairs: Ints,
) -> tuple[float, float, float]:  # fmt: skip
    low, high, size = inf, -inf, 0.0
    for state in range(start, stop):
        best = bar = -inf
        choice = first_pair[state]
        for pair in range(first_pair[state], first_pair[state + 1]):
            row = rows[pair] if len(rows) else pair
            if len(pooled):
                total = pooled[row]
            else:
                total = 0.0
                for entry in range(row_start[row], row_start[row + 1]):
                    total += probability[entry] * values[next_state[entry]]
            q = reward[pair] + gamma * total
            if q > best:
                best = q
                if q > bar:
                    choice, bar = pair, q + slack + relative * abs(q)
        new[state], pairs[state] = best, choice
        low, high = min(low, best - values[state]), max(high, best - values[state])
        # An action far from the best cannot disturb it, so a huge penalty elsewhere does not loosen the bound.
        magnitude = abs(reward[choice]) + abs(values[state])
        size = max(size, magnitude if magnitude < inf else 0.0)
    return low, high, size


@Kernel
def _advantage(
    start: int, stop: int, first_pair: Ints, reward: Floats, rows: Ints, row_start: Ints, next_state: Ints,
    probability: Floats, gamma: float, values: Floats, gain: Floats, noise: Floats,
) -> None:  # fmt: skip
    for state in range(start, stop):
        here = values[state]
        for pair in range(first_pair[state], first_pair[state + 1]):
            first, last = row_start[rows[pair]], row_start[rows[pair] + 1]
            total = size = 0.0
            for entry in range(first, last):
                change = probability[entry] * (values[next_state[entry]] - here)
                total += change
                size += abs(change)
            lost = (1 - gamma) * here if first < last else here
            gain[pair] = reward[pair] + gamma * total - lost
            noise[pair] = (3 + last - first) * EPS * (abs(reward[pair]) + size + abs(lost))


@Kernel
def _mark_above(
    start: int, stop: int, first_pair: Ints, reward: Floats, expected: Floats, gamma: float, bar: Floats,
    above: Bools, counts: Ints,
) -> None:  # fmt: skip
    for state in range(start, stop):
        count = 0
        for pair in range(first_pair[state], first_pair[state + 1]):
            above[pair] = is_above = reward[pair] + gamma * expected[pair] >= bar[state]
            count += is_above
        counts[state] = count
