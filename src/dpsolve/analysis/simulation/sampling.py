"""Draws steps of a finite model under a policy: for many runs at once, or ahead of time for a few long ones."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from operator import length_hint
from typing import Any, NamedTuple

import numpy as np

from dpsolve.model.arrays import Bools, Floats, Ints, offsets
from dpsolve.model.policy import Rule
from dpsolve.model.problem import ENDED, Problem
from dpsolve.model.spaces import Column

BLOCK = 128  # neighbouring states whose stocks of draws are topped up together
FEWEST_DRAWS, MOST_DRAWS = 8, 16_384  # per state and refill
FIRST_DRAWS = 2048  # in all states together


class Steps(NamedTuple):
    action: Ints
    next_state: Ints  # or ENDED
    payoff: Floats
    noise: tuple[Column, ...]

    def taken(self, at: Ints) -> "Steps":
        noise = tuple(column._replace(codes=column.codes[at]) for column in self.noise)
        return Steps(self.action[at], self.next_state[at], self.payoff[at], noise)

    @classmethod
    def joined(cls, parts: list["Steps"]) -> "Steps":
        *arrays, noises = zip(*parts, strict=True) if parts else ([np.empty(0, int)],) * 3 + ([],)
        noise = []
        for columns in zip(*noises, strict=True) if len(set(map(len, noises))) == 1 else ():
            shifts = np.cumsum([0, *(len(column.levels) for column in columns)])
            codes = np.concatenate([column.codes + shift for column, shift in zip(columns, shifts, strict=False)])
            noise.append(Column(columns[0].name, np.concatenate([column.levels for column in columns]), codes))
        action, next_state, payoff = map(np.concatenate, arrays)
        return cls(action, next_state, payoff, tuple(noise))


class Sampler:
    def __init__(self, problem: Problem, choose: Callable[[int], Rule | Ints], seed: int) -> None:
        """`choose` gives, for a time, a rule with a pair in every state or an action code for each."""
        self.problem, self.choose, self.random = problem, choose, np.random.default_rng(seed)
        self._menu: tuple[Any, ...] = (None,)

    def draw(self, t: int, states: Ints) -> Steps:
        """One step from each of these states, none of which is terminal."""
        problem, actions = self.problem, self._actions(t, states)
        if problem.sample:
            drawn = problem.sample(t, states, actions, self.random)
            return Steps(actions, drawn.next_state, drawn.payoff, drawn.noise)
        width = int(actions.max()) + 1
        pairs, asked = _distinct(states.astype(np.int64) * width + actions)
        listed = problem.outcomes(t, (pairs // width).astype(np.int32), (pairs % width).astype(np.int32))
        starts = np.searchsorted(listed.origin, np.arange(len(pairs) + 1))
        every = Steps((pairs % width).astype(np.int32)[listed.origin], listed.next_state, listed.payoff, listed.noise)
        return every.taken(self._pick(starts, np.cumsum(listed.probability), asked))

    def _actions(self, t: int, states: Ints) -> Ints:
        if not isinstance(rule := self.choose(t), Rule):
            return rule[states]
        if self._menu[0] is not rule:
            mdp = self.problem.stage(t)
            self._menu = rule, mdp.action[rule.pairs], rule.starts(mdp), np.cumsum(rule.probability)
        _, codes, starts, cumulative = self._menu
        return codes[self._pick(starts, cumulative, states)]

    def _pick(self, starts: Ints, cumulative: Floats, groups: Ints) -> Ints:
        """One item from each of these groups, whose probabilities sum to 1, given their cumulative sum."""
        first, last = starts[groups], starts[groups + 1] - 1
        if len(cumulative) == len(starts) - 1:
            return first
        return np.clip(np.searchsorted(cumulative, cumulative[last] - self.random.random(len(groups))), first, last)


class Walker:
    """Follows one run at a time, when nothing depends on the time.

    The steps out of each state are drawn ahead, many at once, and used up in order. They are independent of how
    the run got there, so it is a true run of the chain, and the loop over its steps does almost nothing.
    """

    def __init__(self, sampler: Sampler, over: Bools, recording: bool) -> None:
        self.sampler, self.over, self.recording = sampler, over, recording
        self.stocks: dict[int, Iterator[tuple[int, int, float]]] = {}
        self.serials: dict[int, Iterator[int]] = {}  # the numbers of the draws left in each stock
        self.sizes = np.zeros(len(over), np.int64)
        self.batches: list[Steps] = []
        self.drawn, self.fewest = 0, max(FEWEST_DRAWS, FIRST_DRAWS // len(over))
        self.used: list[int] = []

    def walk(self, state: int, steps: int, gamma: float) -> tuple[int, int, float]:
        """The state reached, the steps taken, and their discounted total."""
        stocks, note, total, weight = self.stocks, self.used.append if self.recording else int, 0.0, 1.0
        for taken in range(steps):
            try:
                serial, state, payoff = next(stocks[state])
            except (KeyError, StopIteration):
                if state == ENDED or self.over[state]:
                    return state, taken, total
                self._refill(state)
                serial, state, payoff = next(stocks[state])
            note(serial)
            total += weight * payoff
            weight *= gamma
        return state, steps, total

    def record(self) -> Steps:
        return Steps.joined(self.batches).taken(np.array(self.used, np.intp))

    def _refill(self, state: int) -> None:
        """Neighbours that run low are topped up too, since one call for all costs little more than one for itself."""
        block = range(state - state % BLOCK, min(state - state % BLOCK + BLOCK, len(self.over)))
        near = np.array([s for s in block if 2 * length_hint(self.serials.get(s, ())) <= self.sizes[s]], np.int32)
        near = near[~self.over[near]]
        self.sizes[near] = sizes = np.clip(3 * self.sizes[near], self.fewest, MOST_DRAWS)
        batch = self.sampler.draw(0, np.repeat(near, sizes))
        reached, payoffs = (np.ascontiguousarray(part).data for part in (batch.next_state, batch.payoff))
        for each, (low, high) in zip(near.tolist(), pairwise(offsets(sizes).tolist()), strict=True):
            self.serials[each] = serials = iter(range(self.drawn + low, self.drawn + high))
            self.stocks[each] = zip(serials, reached[low:high], payoffs[low:high], strict=True)
        self.drawn += len(batch.payoff)
        self.batches += [batch] * self.recording


def _distinct(keys: Ints) -> tuple[Ints, Ints]:
    """The different keys in rising order, and the place of each key among them."""
    low = keys.min()
    if keys.max() - low > 4 * len(keys):
        return np.unique(keys, return_inverse=True)
    present = np.bincount(keys - low) > 0
    return np.flatnonzero(present) + low, (np.cumsum(present) - 1)[keys - low]
