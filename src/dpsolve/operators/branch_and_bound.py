"""The factored operator for many ordered actions, whose rewards are too many to tabulate.

A backup is exact, by branch and bound (Land and Doig, 1960): a range of actions is passed over if an interval bound on
its rewards, plus the best E[V(s')] within it, falls short of an action already found. That assumes nothing of the
model. A local search is far quicker still, but proves nothing, so methods use it between the backups that certify.
"""

from collections.abc import Callable
from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from dpsolve import jit
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.factored import Factored, RewardFormula, Tables
from dpsolve.operators.base import QValues
from dpsolve.operators.factored import FactoredOperator
from dpsolve.operators.implicit import AROUND, OnTheFlyOperator, joined, within

BRANCHES = 8
CASES = 1 << 15  # evaluated at once
WORST_CASE = 1 << 24  # pairs of the states that are branched on together, should nothing be passed over


class BranchAndBoundOperator(FactoredOperator):
    @property
    def formula(self) -> RewardFormula:
        assert not isinstance(self.form.reward, Tables)
        return self.form.reward

    @cached_property
    def _reaches(self) -> _Reaches:
        return _Reaches(self.form)

    @property
    def can_search(self) -> bool:
        return True

    def _search(self, values: Floats, new: Floats, policy: Ints) -> None:
        self._in_blocks(values, new, policy, CASES // len(AROUND), self._climb)

    def _choose(self, values: Floats, slack: float, new: Floats, policy: Ints) -> bool:
        def exact(places: Ints, later: _Later) -> tuple[Floats, Ints]:
            best, choice = self._climb(places, later)
            owner, action, q = self._branch_and_bound(places, later, best)
            np.maximum.at(best, owner, q)  # NaN where an action that may matter has no value
            tied = np.flatnonzero(q == best[owner])
            firsts = tied[np.diff(owner[tied], prepend=-1) > 0]
            choice[owner[firsts]] = action[firsts]
            return best, choice

        self._in_blocks(values, new, policy, max(WORST_CASE // self.form.n_actions, 1), exact)
        return True

    def _in_blocks(
        self,
        values: Floats,
        new: Floats,
        policy: Ints,
        size: int,
        choose: Callable[[Ints, _Later], tuple[Floats, Ints]],
    ) -> None:
        later = _Later(self.expectations(values)(0, 1), self._reaches)
        own, ended = self.form.state_reward, self.gamma * self.at_sink(values)
        first = sum(map(len, self.shares[: self.communicator.rank]))
        last = first + len(self.shares[self.communicator.rank])

        def in_block(start: int) -> None:
            places = np.arange(start, min(start + size, last))
            with np.errstate(invalid="ignore"):
                best, choice = choose(places, later)
                states = self.slices.state[places]
                new[states], policy[states] = best + ended + (own[places] if len(own) else 0.0), choice

        jit.each(in_block, range(first, last, size))

    def _q(self, places: Ints, actions: Ints, later: _Later) -> Floats:
        reward = self.formula.exactly(places, actions)
        q = reward + later.at_most(places, 1, actions)
        return np.where(reward == -inf, reward, q) if np.isnan(q).any() else q

    def _climb(self, places: Ints, later: _Later) -> tuple[Floats, Ints]:
        rows = np.arange(len(places))
        choice = rows * 0 if self._incumbent is None else self._incumbent[self.slices.state[places]]
        for distance in self._distances():
            actions = self._around(choice, distance)
            q = np.fmax(self._q(places, actions, later), -inf)
            best = q.argmax(axis=1)
            choice = actions[rows, best]
        return q[rows, best], choice

    def _branch_and_bound(self, places: Ints, later: _Later, best: Floats) -> tuple[Ints, Ints, Floats]:
        """The actions that do not fall short of `best`: which of these states has each, its code, and its Q-value."""
        count, owner, ranges = self.form.n_actions, np.arange(len(places)), np.zeros(len(places), np.intp)
        for width in later.widths:
            kept = []
            for start in range(0, len(owner), CASES // BRANCHES):
                own, parent = owner[start:][: CASES // BRANCHES], ranges[start:][: CASES // BRANCHES]
                children = parent[:, None] * BRANCHES + np.arange(BRANCHES)
                within = np.minimum(children, (count - 1) // width)
                if width == 1:
                    bound = self._q(places[own], within, later)
                else:
                    reward = self.formula.at_most(places[own], width, within)
                    bound = np.where(reward == -inf, reward, reward + later.at_most(places[own], width, within))
                at = np.flatnonzero(~(bound < np.maximum(best[own, None], -np.finfo(float).max)) & (within == children))
                kept.append((own[at // BRANCHES], children.take(at), bound.take(at)))
            if not kept:
                return owner, ranges, np.zeros(0)
            owner, ranges, q = map(np.concatenate, zip(*kept, strict=True))
        return owner, ranges, q

    def near_best(self, values: Floats, margin: float) -> QValues:
        later, size = (
            _Later(self.expectations(values)(0, 1), self._reaches),
            max(WORST_CASE // self.form.n_actions, 1),
        )
        own, ended = self.form.state_reward, self.gamma * self.at_sink(values)

        def in_block(start: int) -> QValues:
            places = np.arange(start, min(start + size, len(self.slices.state)))
            with np.errstate(invalid="ignore"):
                owner, action, q = self._branch_and_bound(places, later, self._climb(places, later)[0] - margin)
                q = q + ended + (own[places[owner]] if len(own) else 0.0)
                return within(QValues(self.slices.state[places[owner]], action.astype(np.int32), q), margin)

        found = joined(jit.each(in_block, range(0, len(self.slices.state), size)))
        hopeless = np.setdiff1d(self.slices.state, found.state)
        return joined([found, within(OnTheFlyOperator.q_values(self, values, hopeless), margin)])


class _Reaches:
    """The addresses that ranges of actions reach, for ranges whose width is a power of BRANCHES."""

    def __init__(self, form: Factored) -> None:
        self.offset, shifts = form.offset, form.shift.items.reshape(-1, form.n_actions)
        self.rows = form.shift.row.reshape(-1, form.shift.terms).T
        self.stride = max(int(np.gcd.reduce(np.diff(shifts), axis=None)), 1)
        self.lowest, self.spans, lowest, highest = {1: shifts}, {1: 1}, shifts, shifts
        while lowest.shape[1] > BRANCHES:
            starts, width = np.arange(0, lowest.shape[1], BRANCHES), BRANCHES * max(self.spans)
            lowest, highest = np.minimum.reduceat(lowest, starts, axis=1), np.maximum.reduceat(highest, starts, axis=1)
            self.lowest[width] = lowest
            self.spans[width] = form.shift.terms * int((highest - lowest).max()) // self.stride + 1

    def first(self, places: Ints, width: int, ranges: Ints) -> Ints:
        """The lowest address of each range. The others are among the next `spans[width]`, `stride` apart."""
        table: Any = self.lowest[width]
        address: Ints = self.offset[places, None].astype(np.intp)
        if not self.rows.size:
            return address + table.take(ranges)
        for row in self.rows:
            address = address + table.take(row[places, None] * np.intp(table.shape[1]) + ranges)
        return address


class _Later:
    """Gamma E[V(s')] of each pair, and an upper bound on it in ranges of actions, from maxima over sliding windows."""

    def __init__(self, expected: Floats, reaches: _Reaches) -> None:
        self._reaches, self._maxima, covered = reaches, {}, 1
        for width, span in reaches.spans.items():
            while covered < span:
                further = min(covered, span - covered)
                ahead, expected = expected[further * reaches.stride :], expected.copy()
                np.maximum(expected[: len(ahead)], ahead, out=expected[: len(ahead)])
                covered += further
            self._maxima[width] = expected
        self.widths = sorted(self._maxima, reverse=True)

    def at_most(self, places: Ints, width: int, ranges: Ints) -> Floats:
        return self._maxima[width].take(self._reaches.first(places, width, ranges))
