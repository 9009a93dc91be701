"""The Bellman operator of a model that is not stored: its transitions are computed on the fly, a block at a time.

This needs no structure, and is slow. The factored operator overrides its loops, and falls back on it for any state in
which a formula may have failed: there it either names the mistake or gives the right value.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from math import inf

import numpy as np

from dpsolve import jit, limits
from dpsolve.jit import Kernel
from dpsolve.model.arrays import EPS, Bools, Floats, Ints
from dpsolve.model.factored import Implicit
from dpsolve.model.mdp import MDP, NO_ACTION
from dpsolve.operators import sparse
from dpsolve.operators.base import Backup, QValues, Rounding, remembering_the_last
from dpsolve.operators.communicator import ONE_PROCESS, Communicator

BLOCK = 1_000_000  # pairs and entries that are listed at once
FEWEST_SEARCHED = 128  # actions in a state
AROUND = np.array([0, -3, -2, -1, 1, 2, 3])


def joined(parts: Sequence[QValues]) -> QValues:
    """State by state."""
    nothing = QValues(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))
    whole = QValues._make(map(np.concatenate, zip(nothing, *parts, strict=True)))
    order = np.argsort(whole.state, kind="stable")
    return QValues._make(part[order] for part in whole)


def is_within(state: Ints, q: Floats, margin: float) -> Bools:
    """Which Q-values are within a margin of the best in their state."""
    firsts = np.flatnonzero(np.diff(state, prepend=-1))
    return q >= np.repeat(np.fmax.reduceat(q, firsts), np.diff(firsts, append=len(q))) - margin


def within(ahead: QValues, margin: float) -> QValues:
    near = is_within(ahead.state, ahead.q, margin)
    return QValues._make(part[near] for part in ahead)


class OnTheFlyOperator:
    """A policy is an action code for each state."""

    def __init__(self, model: Implicit, t: int, gamma: float, communicator: Communicator = ONE_PROCESS) -> None:
        self.model, self.t, self.gamma, self.communicator = model, t, gamma, communicator
        self.idle = np.flatnonzero(model.idle)
        self.infeasible: Ints = np.empty(0, int)  # states that are known to be worth -inf, and are left out
        self._listed = [Rounding(3 * EPS)]  # of the blocks that have been listed so far
        self._incumbent: Ints | None = None  # the last policy, which is where the next search starts
        self._reach = inf  # how far from it that search looks

    @property
    def n_states(self) -> int:
        return len(self.model.idle)

    @property
    def rounding(self) -> Rounding:
        self._listed = [Rounding._make(map(max, zip(*self._listed, strict=True)))]
        return self._listed[0]

    @remembering_the_last
    def backup(self, values: Floats, slack: float = 0.0) -> Backup:
        return self.completed(values, *self._maximise(self.masked(values), slack))

    @property
    def can_search(self) -> bool:
        """Whether `search` is much quicker than a backup."""
        return self.model.size.pairs >= FEWEST_SEARCHED * self.n_states

    def search(self, values: Floats) -> Backup:
        """Like a backup, which must have gone before, but its policy is only locally greedy. It proves nothing."""
        new, policy = np.empty(self.n_states), np.empty(self.n_states, np.int32)
        with self.communicator.together():
            self._search(self.masked(values), new, policy)
        self.communicator.exchange(self.shares, new, policy)
        return self.completed(values, new, policy)

    def _search(self, values: Floats, new: Floats, policy: Ints) -> None:
        def in_block(block: Ints) -> None:
            assert self._incumbent is not None
            policy[block] = self._incumbent[block]
            for distance in self._distances():
                mdp = self.listed(block, self._around(policy[block], distance))
                new[block], policy[block] = self._greedy(mdp, values, 0.0)

        jit.each(in_block, self.blocks(self.shares[self.communicator.rank], len(AROUND)))

    def _distances(self) -> Iterator[int]:
        """Pattern search tries a few actions on either side of the best so far, at ever shorter distances."""
        distance = int(min(self.model.n_codes(self.t), self._reach))
        while True:
            yield (distance := -(-distance // 4))
            if distance == 1:
                return

    def _around(self, actions: Ints, distance: int) -> Ints:
        return np.clip(actions[:, None] + distance * AROUND, 0, self.model.n_codes(self.t) - 1)

    def apply(self, values: Floats) -> Floats:
        return self.backup(values).values

    def for_policy(self, policy: Ints) -> PolicyOperator:
        return _StoredPolicy(self, policy)

    def q_values(self, values: Floats, states: Ints | None = None) -> QValues:
        parts = [
            QValues(block[mdp.state_of_pair], mdp.action, sparse.q_values(mdp, self.gamma, values))
            for block, mdp in self.parts(np.arange(self.n_states) if states is None else states)
        ]
        return joined(parts)

    def near_best(self, values: Floats, margin: float) -> QValues:
        """The actions whose Q-value is within a margin of the best in their state."""
        return joined([within(self.q_values(values, block), margin) for block in self.model.blocks()])

    def actions(self, policy: Ints) -> Ints:
        return policy

    def blocks(self, states: Ints, actions: float | None = None) -> list[Ints]:
        """Runs of these states whose transitions can be listed at once, with so many actions each or with all."""
        size = self.model.size
        count = int(BLOCK / (actions or max(size.pairs / self.n_states, 1)) / (size.row_length + 1)) + 1
        return [states[start : start + count].astype(np.int32) for start in range(0, len(states), count)]

    def listed(self, states: Ints, actions: Ints | None = None) -> MDP:
        mdp = self.model.part(self.t, states, actions)
        self._listed.append(sparse.SparseOperator(mdp, self.gamma).rounding)
        return mdp

    def parts(self, states: Ints, policy: Ints | None = None) -> Iterator[tuple[Ints, MDP]]:
        """The stored models of blocks of these states, with all their actions or with the policy's."""
        for block in self.blocks(states, None if policy is None else 1):
            yield block, self.listed(block, None if policy is None else policy[block])

    @cached_property
    def shares(self) -> list[Ints]:
        """The states of each member of the communicator."""
        return np.array_split(np.flatnonzero(~self.model.idle), self.communicator.size)

    def _maximise(self, values: Floats, slack: float) -> tuple[Floats, Ints]:
        new, policy = np.empty(self.n_states), np.empty(self.n_states, np.int32)
        with self.communicator.together():
            self.maximise_in(self.shares[self.communicator.rank], values, slack, new, policy)
        self.communicator.exchange(self.shares, new, policy)
        return new, policy

    def maximise_in(self, states: Ints, values: Floats, slack: float, new: Floats, policy: Ints) -> None:
        def in_block(block: Ints) -> None:
            new[block], policy[block] = self._greedy(self.listed(block), values, slack)

        jit.each(in_block, self.blocks(states) if len(states) else ())

    def _greedy(self, mdp: MDP, values: Floats, slack: float) -> tuple[Floats, Ints]:
        q = np.fmax(sparse.q_values(mdp, self.gamma, values), -inf)
        best, relative = sparse.best_per_state(mdp, q), sparse.SparseOperator(mdp, self.gamma).rounding.relative
        bar = best - slack - np.where(np.isfinite(best), relative * np.abs(best), 0.0)
        return best, mdp.action[sparse.first_per_state(mdp, q >= bar[mdp.state_of_pair])]

    def masked(self, values: Floats) -> Floats:
        if len(self.infeasible):
            values = values.copy()
            values[self.infeasible] = -inf
        return values

    def fill_in(self, values: Floats, new: Floats) -> Floats:
        """Adds the states that do not act. An infeasible one changes as some other does, so that no bound sees it."""
        new[self.idle] = self.gamma * values[self.idle]
        if len(self.infeasible):
            other = int(np.isfinite(new).argmax())
            change = new[other] - values[other] if np.isfinite(new[other]) else 0.0
            new[self.infeasible] = values[self.infeasible] + change
        return new

    def completed(self, values: Floats, new: Floats, policy: Ints) -> Backup:
        """From the best values and actions of the acting states."""
        policy[self.idle] = NO_ACTION
        if self.can_search:
            if self._incumbent is not None:
                self._reach = 4 + 2 * int(np.abs(policy - self._incumbent).max())
            self._incumbent = policy
        return self.measured(values, self.fill_in(values, new), policy)

    def measured(self, values: Floats, new: Floats, policy: Ints) -> Backup:
        lows, highs, sizes = zip(*_measure.over(len(new), len(new), values, new), strict=True)
        relative, absolute = map(self.communicator.largest, self.rounding)
        # The reward of a good action is at most |TV| + |V| in size, and V is read relative to the sink's value.
        return Backup(new, policy, min(lows), max(highs), 5 * relative * max(sizes) + absolute)


class PolicyOperator(ABC):
    """The operator T_pi of one policy of a model that is not stored."""

    def __init__(self, whole: OnTheFlyOperator, policy: Ints) -> None:
        self.whole, self.policy, self.gamma, self.n_states = whole, policy, whole.gamma, whole.n_states

    @abstractmethod
    def sweep(self, values: Floats) -> Floats:
        """An array in which this member's states have their new values."""

    @property
    def rounding(self) -> Rounding:
        return self.whole.rounding

    def apply(self, values: Floats) -> Floats:
        whole = self.whole
        with whole.communicator.together():
            new = self.sweep(whole.masked(values))
        whole.communicator.exchange(whole.shares, new)
        return whole.fill_in(values, new)

    def backup(self, values: Floats, slack: float = 0.0) -> Backup:
        return self.whole.measured(values, self.apply(values), self.policy)

    def for_policy(self, policy: Ints) -> PolicyOperator:
        return self

    def q_values(self, values: Floats, states: Ints | None = None) -> QValues:
        states = np.arange(self.n_states) if states is None else states
        return QValues(states, self.policy[states], self.apply(values)[states])

    def actions(self, policy: Ints) -> Ints:
        return policy


class _StoredPolicy(PolicyOperator):
    """Keeps the policy's rows for as many states as a quarter of the memory holds."""

    def __init__(self, whole: OnTheFlyOperator, policy: Ints) -> None:
        super().__init__(whole, policy)
        self._kept: list[tuple[Ints, MDP]] = []
        self._rest, self._room = (
            whole.shares[whole.communicator.rank],
            limits.available_memory() / 4 / whole.communicator.size,
        )

    def sweep(self, values: Floats) -> Floats:
        new = np.empty(self.n_states)
        for block, mdp in self._kept:
            new[block] = sparse.q_values(mdp, self.gamma, values)
        for block, mdp in self.whole.parts(self._rest, self.policy):
            new[block] = sparse.q_values(mdp, self.gamma, values)
            self._room -= 16 * mdp.n_entries + 32 * mdp.n_pairs
            if self._room > 0:
                self._kept.append((block, mdp))
                self._rest = self._rest[len(block) :]
        return new


@Kernel
def _measure(start: int, stop: int, values: Floats, new: Floats) -> tuple[float, float, float]:
    low, high, size = inf, -inf, 0.0
    for state in range(start, stop):
        change, magnitude = new[state] - values[state], max(abs(new[state]), abs(values[state]))
        low, high = min(low, change), max(high, change)
        size = max(size, magnitude if magnitude < inf else 0.0)
    return low, high, size
