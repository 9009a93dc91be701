"""Samples the steps of a finite model under a policy: for many runs at once, or in advance for a few long ones."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from operator import length_hint
from typing import Any, NamedTuple

import numpy as np

from dpsolve.model.arrays import Bools, Floats, Ints, offsets
from dpsolve.model.policy import Rule, numbering
from dpsolve.model.problem import ENDED, Problem
from dpsolve.model.spaces import Column

BLOCK = 128  # neighbouring states whose stacks are refilled together
FEWEST_DRAWS, MOST_DRAWS = 8, 16_384  # per state and refill
FIRST_DRAWS = 2048  # in all states together


class Steps(NamedTuple):
    """Sampled steps, one item for each."""

    action: Ints
    next_state: Ints  # or ENDED
    payoff: Floats
    noise: tuple[Column, ...]
    arrival: Ints | None = None  # as in `Outcomes`

    def take(self, indices: Ints) -> Steps:
        noise = tuple(column._replace(codes=column.codes[indices]) for column in self.noise)
        arrival = None if self.arrival is None else self.arrival[indices]
        return Steps(self.action[indices], self.next_state[indices], self.payoff[indices], noise, arrival)

    @classmethod
    def joined(cls, parts: list[Steps]) -> Steps:
        """The parts end to end. The noise is kept only if they all have the same noise variables."""
        if not parts:
            return cls(np.empty(0, int), np.empty(0, int), np.empty(0), ())
        actions, next_states, payoffs, noises, _ = zip(*parts, strict=True)
        noise = []
        if len(set(map(len, noises))) == 1:
            for columns in zip(*noises, strict=True):
                shifts = np.cumsum([0, *(len(column.levels) for column in columns)])
                codes = np.concatenate([column.codes + shift for column, shift in zip(columns, shifts, strict=False)])
                noise.append(Column(columns[0].name, np.concatenate([column.levels for column in columns]), codes))
        return cls(np.concatenate(actions), np.concatenate(next_states), np.concatenate(payoffs), tuple(noise))


def sample_steps(problem: Problem, t: int, states: Ints, actions: Ints, random: np.random.Generator) -> Steps:
    """One step from each of these states, by these actions."""
    if problem.sample:
        drawn = problem.sample(t, states, actions, random)
        return Steps(actions, drawn.next_state, drawn.payoff, drawn.noise, drawn.arrival)
    # List the outcomes once for each distinct state-action pair.
    width = int(actions.max()) + 1
    pairs, pair_of_step = unique_keys(states.astype(np.int64) * width + actions)
    state, action = (part.astype(np.int32) for part in np.divmod(pairs, width))
    listed = problem.outcomes(t, state, action)
    starts = np.searchsorted(listed.origin, np.arange(len(pairs) + 1))
    outcomes = Steps(action[listed.origin], listed.next_state, listed.payoff, listed.noise, listed.arrival)
    return outcomes.take(_pick(starts, np.cumsum(listed.probability), pair_of_step, random))


class Sampler:
    """Samples one step from many states at once, by inverting the cumulative distribution of actions and outcomes."""

    def __init__(self, problem: Problem, policy: Callable[[int], Rule | Ints], seed: int) -> None:
        """`policy` gives, for a time, a rule with a pair in every state, or an action code for every state."""
        self.problem, self.policy, self.random = problem, policy, np.random.default_rng(seed)
        self._last_rule: tuple[Any, ...] = (None,)  # with the arrays by which it is sampled

    def draw(self, t: int, states: Ints) -> Steps:
        """One step from each of these states, none of which is terminal."""
        return sample_steps(self.problem, t, states, self._actions(t, states), self.random)

    def _actions(self, t: int, states: Ints) -> Ints:
        rule = self.policy(t)
        if not isinstance(rule, Rule):
            return rule[states]
        if self._last_rule[0] is not rule:
            mdp = numbering(self.problem, t)
            self._last_rule = rule, mdp.action[rule.pairs], rule.starts(mdp), np.cumsum(rule.probability)
        _, codes, starts, cumulative = self._last_rule
        return codes[_pick(starts, cumulative, states, self.random)]


class PathSampler:
    """Samples one run at a time, when nothing depends on the time.

    Each state has a stack of independent steps out of it, drawn in advance, and a run pops one at each visit. That is
    the stack representation of a Markov chain (Wilson, "Generating random spanning trees more quickly than the cover
    time", 1996). The draws are vectorised, and the Python loop over the steps does almost nothing.
    """

    def __init__(self, sampler: Sampler, stops: Bools, recording: bool) -> None:
        self._sampler, self._stops, self._recording = sampler, stops, recording
        self._stacks: dict[int, Iterator[tuple[int, int, float]]] = {}  # the draw's number, next state and payoff
        self._numbers: dict[int, Iterator[int]] = {}  # the first part of each stack, which can tell how much is left
        self._sizes = np.zeros(len(stops), np.int64)  # of each stack when it was last filled
        self._fewest = max(FEWEST_DRAWS, FIRST_DRAWS // len(stops))
        self._n_drawn = 0
        self._batches: list[Steps] = []
        self._used: list[int] = []

    def run(self, state: int, steps: int, gamma: float, reached: list[int] | None = None) -> tuple[int, int, float]:
        """Take at most so many steps. Returns the state reached, the steps taken, and their discounted total.

        Every state on the way is added to `reached`.
        """
        stacks, recording, used, total, weight = self._stacks, self._recording, self._used, 0.0, 1.0
        for taken in range(steps):
            try:
                number, state, payoff = next(stacks[state])
            except KeyError, StopIteration:
                if state == ENDED or self._stops[state]:
                    return state, taken, total
                self._refill(state)
                number, state, payoff = next(stacks[state])
            if recording:
                used.append(number)
            if reached is not None:
                reached.append(state)
            total += weight * payoff
            weight *= gamma
        return state, steps, total

    def record(self) -> Steps:
        """The steps taken so far, if `recording`."""
        return Steps.joined(self._batches).take(np.array(self._used, np.intp))

    def _refill(self, state: int) -> None:
        """Draw a new stack, three times as large, for the state and for its neighbours that are half used up.

        One call of the sampler for all of them costs little more than one for the state alone.
        """
        first = state - state % BLOCK
        block = range(first, min(first + BLOCK, len(self._stops)))
        low = np.array([s for s in block if 2 * length_hint(self._numbers.get(s, ())) <= self._sizes[s]], np.int32)
        low = low[~self._stops[low]]
        self._sizes[low] = sizes = np.clip(3 * self._sizes[low], self._fewest, MOST_DRAWS)
        batch = self._sampler.draw(0, np.repeat(low, sizes))
        next_states, payoffs = (np.ascontiguousarray(part).data for part in (batch.next_state, batch.payoff))
        for each, (start, stop) in zip(low.tolist(), pairwise(offsets(sizes).tolist()), strict=True):
            self._numbers[each] = numbers = iter(range(self._n_drawn + start, self._n_drawn + stop))
            self._stacks[each] = zip(numbers, next_states[start:stop], payoffs[start:stop], strict=True)
        self._n_drawn += len(batch.payoff)
        if self._recording:
            self._batches.append(batch)


def _pick(starts: Ints, cumulative: Floats, groups: Ints, random: np.random.Generator) -> Ints:
    """The index of one random item from each of these groups.

    Group g owns the items starts[g]:starts[g + 1], whose probabilities sum to 1. `cumulative` runs over all items.
    """
    first, last = starts[groups], starts[groups + 1] - 1
    if len(cumulative) == len(starts) - 1:  # every group has one item
        return first
    return np.clip(np.searchsorted(cumulative, cumulative[last] - random.random(len(groups))), first, last)


def unique_keys(keys: Ints) -> tuple[Ints, Ints]:
    """As `np.unique` with `return_inverse`, but by counting instead of sorting if the keys lie close together."""
    low = keys.min()
    if keys.max() - low > 4 * len(keys):
        return np.unique(keys, return_inverse=True)
    present = np.bincount(keys - low) > 0
    return np.flatnonzero(present) + low, (np.cumsum(present) - 1)[keys - low]
