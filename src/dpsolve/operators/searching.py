"""The factored operator for many ordered actions, whose rewards are too many to tabulate.

A backup is exact, by branch and bound (Land and Doig, 1960): a range of actions is passed over if an interval bound on
its rewards, plus the best E[V(s')] within it, falls short of an action already found. That assumes nothing of the
model. A local search is far quicker still, but proves nothing, so methods use it between the backups that certify.
"""

from collections.abc import Callable
from functools import cached_property
from math import inf

import numpy as np

from dpsolve import jit
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.factored import RewardFormula, Tables
from dpsolve.operators.base import Backup, QValues
from dpsolve.operators.factored import FactoredOperator
from dpsolve.operators.implicit import joined, within

BRANCHES = 8
CASES = 1 << 15  # evaluated at once
WORST_CASE = 1 << 24  # pairs of the states that are branched on together, should nothing be passed over
_AROUND = np.array([0, -3, -2, -1, 1, 2, 3])


class SearchingOperator(FactoredOperator):
    _incumbent: Ints | None = None  # the last policy, which is where the next search starts
    _reach = inf  # how far from it that search looks

    @property
    def formula(self) -> RewardFormula:
        assert not isinstance(self.form.reward, Tables)
        return self.form.reward

    @cached_property
    def _profiles(self) -> tuple[Ints, Ints]:
        """The distinct rows of addresses of E[V(s')], and which of them each state has."""
        form = self.form
        keys = np.column_stack([form.offset, form.shift.row.reshape(len(form.offset), -1)])
        _, member, profile = np.unique(keys if keys.shape[1] > 1 else keys[:, 0], True, True, axis=0)
        return self.addresses(member), profile

    def search(self, values: Floats) -> Backup:
        """Like a backup, but with a policy that is only locally greedy, and no worse than the last one."""
        new, policy = np.empty(self.n_states), np.empty(self.n_states, np.int32)
        self._in_blocks(self.masked(values), new, policy, CASES // len(_AROUND), self._climb)
        self.team.exchange(self.shares, new, policy)
        return self.completed(values, new, policy)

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
        later = _Later(self.expectations(values)(0, 1), *self._profiles)
        own, ended = self.form.state_reward, self.gamma * self.at_sink(values)
        first = sum(map(len, self.shares[: self.team.rank]))
        last = first + len(self.shares[self.team.rank])

        def in_block(start: int) -> None:
            places = np.arange(start, min(start + size, last))
            with np.errstate(invalid="ignore"):
                best, choice = choose(places, later)
                states = self.slices.state[places]
                new[states], policy[states] = best + ended + (own[places] if len(own) else 0.0), choice

        jit.each(in_block, range(first, last, size))
        if self._incumbent is not None:
            moves = np.abs(policy - self._incumbent)[self.shares[self.team.rank]]
            self._reach = 4 + 2 * int(moves.max(initial=0))
        self._incumbent = policy

    def _q(self, places: Ints, actions: Ints, later: _Later) -> Floats:
        reward = self.formula.exactly(places, actions)
        q = reward + later.at_most(places, 1, actions)
        return np.where(reward == -inf, reward, q) if np.isnan(q).any() else q

    def _climb(self, places: Ints, later: _Later) -> tuple[Floats, Ints]:
        """Pattern search: tries a few actions on either side of the best so far, at ever shorter distances."""
        count, rows = self.form.n_actions, np.arange(len(places))
        choice = rows * 0 if self._incumbent is None else self._incumbent[self.slices.state[places]]
        distance = int(min(count, self._reach))
        while True:
            distance = -(-distance // 4)
            actions = np.clip(choice[:, None] + distance * _AROUND, 0, count - 1)
            q = np.fmax(self._q(places, actions, later), -inf)
            best = q.argmax(axis=1)
            choice = actions[rows, best]
            if distance == 1:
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
            _Later(self.expectations(values)(0, 1), *self._profiles),
            max(WORST_CASE // self.form.n_actions, 1),
        )
        own, ended = self.form.state_reward, self.gamma * self.at_sink(values)

        def in_block(start: int) -> QValues:
            places = np.arange(start, min(start + size, len(self.slices.state)))
            with np.errstate(invalid="ignore"):
                owner, action, q = self._branch_and_bound(places, later, self._climb(places, later)[0] - margin)
                q = q + ended + (own[places[owner]] if len(own) else 0.0)
                return within(QValues(self.slices.state[places[owner]], action.astype(np.int32), q), margin)

        return joined(jit.each(in_block, range(0, len(self.slices.state), size)))


class _Later:
    """Gamma E[V(s')] of each pair, and its greatest value in ranges of actions whose width is a power of BRANCHES."""

    def __init__(self, expected: Floats, addresses: Ints, profile: Ints) -> None:
        self._profile, self._tables = profile, {1: (table := expected.take(addresses))}
        while table.shape[1] > BRANCHES:
            table = np.maximum.reduceat(table, np.arange(0, table.shape[1], BRANCHES), axis=1)
            self._tables[BRANCHES * max(self._tables)] = table
        self.widths = sorted(self._tables, reverse=True)

    def at_most(self, places: Ints, width: int, ranges: Ints) -> Floats:
        table = self._tables[width]
        return table.take(self._profile[places, None] * table.shape[1] + ranges)
