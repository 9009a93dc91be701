"""The Bellman operator of a model that is stored as sparse rows, one for each state-action pair."""

from math import inf

import numpy as np

from dpsolve.jit import AHEAD, Kernel, prefetch
from dpsolve.model.arrays import EPS, Bools, Floats, Ints, gather
from dpsolve.model.mdp import MDP, REWARD_ROUNDING
from dpsolve.model.submodels import packed
from dpsolve.operators.base import Backup, QValues, Rounding, remembering_the_last
lazy from dpsolve.operators.fractions import lookahead

_NEGLIGIBLE = 1e-11  # as an error in every reward
_LONG_ROW = 8
_NO_FLOATS, _NO_INTS = np.empty(0), np.empty(0, np.int32)


class SparseOperator:
    """A policy is the index of a pair for each state."""

    def __init__(self, mdp: MDP, gamma: float) -> None:
        self.mdp, self.gamma = mdp, gamma

    @property
    def n_states(self) -> int:
        return self.mdp.n_states

    @property
    def rounding(self) -> Rounding:
        mdp, relative = self.mdp, _relative_rounding(self.mdp)
        if mdp.reward_error > mdp.cancellation_error + _NEGLIGIBLE:  # one huge reward would blur all the others
            return Rounding(relative + REWARD_ROUNDING, mdp.cancellation_error)
        return Rounding(relative, mdp.reward_error)

    @remembering_the_last
    def backup(self, values: Floats, slack: float = 0.0) -> Backup:
        return backup(self.mdp, self.gamma, values, slack)

    def apply(self, values: Floats) -> Floats:
        return sweep(self.mdp, self.gamma, values)

    def for_policy(self, policy: Ints) -> SparseOperator:
        return SparseOperator(packed(self.mdp, policy), self.gamma)

    def q_values(self, values: Floats, states: Ints | None = None) -> QValues:
        mdp = self.mdp
        if states is None:
            return QValues(mdp.state_of_pair, mdp.action, q_values(mdp, self.gamma, values))
        starts, pairs = gather(mdp.first_pair, states)
        chosen = packed(mdp, pairs, starts)
        return QValues(np.repeat(states, np.diff(starts)), chosen.action, q_values(chosen, self.gamma, values))

    def actions(self, policy: Ints) -> Ints:
        return self.mdp.action.take(policy)


def _relative_rounding(mdp: MDP) -> float:
    """One rounding for each entry of a row, and one each for the reward, gamma and the probabilities themselves."""
    return (mdp.longest_row + 3) * EPS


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
    relative = _relative_rounding(mdp)
    rows = _NO_INTS if mdp.row_of_pair is None else mdp.row_of_pair
    work = mdp.n_pairs + (0 if len(pooled) else mdp.expanded_entries)
    blocks = _backup.over(
        mdp.n_states, work, mdp.first_pair, mdp.reward, rows, mdp.row_start, mdp.next_state, mdp.probability,
        pooled, float(gamma), float(slack), relative, values, new, pairs,
    )  # fmt: skip
    lows, highs, sizes = zip(*blocks, strict=True)
    return Backup(
        new, pairs, min(lows), max(highs), 2 * relative * max(sizes) + mdp.reward_error, pooled if len(pooled) else None
    )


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
    if mdp.is_exact:
        ahead = lookahead(mdp, 1, 0, values)
        return ahead.reduced(ahead.numbers)
    expected = _expect_rows(mdp, values)
    return expected if mdp.row_of_pair is None else expected[mdp.row_of_pair]


def sweep(mdp: MDP, gamma: float, values: Floats) -> Floats:
    """TV and nothing else, which is twice as fast for a policy whose rows are packed."""
    if mdp.row_of_pair is None and mdp.n_pairs == mdp.n_states:
        return _expect_rows(mdp, values, mdp.reward, gamma)
    return backup(mdp, gamma, values).values


def q_values(mdp: MDP, gamma: float, values: Floats) -> Floats:
    return mdp.reward + gamma * expect(mdp, values)


def best_per_state(mdp: MDP, score: Floats) -> Floats:
    return np.maximum.reduceat(score, mdp.first_pair[:-1])


def first_per_state(mdp: MDP, chosen: Bools) -> Ints:
    """The first chosen pair of each state. Every state must have one."""
    pairs = mdp.first_pair[:-1].copy()
    _advance_to_chosen.over(mdp.n_states, mdp.n_states, chosen, pairs)
    return pairs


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


@Kernel
def _advance_to_chosen(start: int, stop: int, chosen: Bools, pairs: Ints) -> None:
    for state in range(start, stop):
        while pairs[state] + 1 < len(chosen) and not chosen[pairs[state]]:
            pairs[state] += 1
