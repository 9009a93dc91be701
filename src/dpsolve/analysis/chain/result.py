"""What was asked of a policy's Markov chain, and the answers.

The error of a distribution is the sum of the absolute errors of its probabilities. A bound is inf where none is known.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from dpsolve.model.arrays import Bools, Floats, Ints, offsets, sums_by
from dpsolve.model.display import Displayed
from dpsolve.model.problem import Problem


class Target(NamedTuple):
    name: str
    states: Bools


class Question(NamedTuple):
    start: int | None = None  # in place of the problem's own
    steps: float | None = None  # in continuous time, a length of time
    to: Target | None = None


class Reach(NamedTuple):
    """From each state: the probability of reaching the target, and the expected steps; inf if arrival is not sure."""

    target: Target
    probability: Floats
    steps: Floats
    probability_error: float  # a bound for every state
    steps_error: float


class CommunicatingClass(NamedTuple):
    states: Ints
    recurrent: bool
    period: int | None  # None for a state to which no run returns


class Partition(NamedTuple):
    """The communicating classes, numbered in the order of their first states."""

    of_state: Ints
    recurrent: Bools
    period: Ints  # 0 for none

    def members(self) -> tuple[Ints, Ints]:
        """The states class by class, and where each class starts."""
        return np.argsort(self.of_state, kind="stable"), offsets(np.bincount(self.of_state))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Chain(Displayed):
    """With a horizon, `long_run`, `ended` and `means` are over its stages, and `reach` is within it."""

    problem: Problem
    policy_name: str | None  # None for the optimal policy
    has_choices: bool
    start: Floats  # the distribution of the first state
    start_is_assumed: bool  # none was given, and the uniform one that was used affects the answer
    long_run: Floats  # the share of time in each state
    ended: float  # the share that is in no state, because the run has ended
    error_bound: float  # of `long_run` and `ended` together
    residual: float  # the sum of |pi P - pi|
    means: Mapping[str, float]
    mean_errors: Mapping[str, float]
    partition: Partition | None = None  # None with a horizon, and for a chain that is too large to store
    steps: float | None = None
    after: Floats | None = None  # the distribution after `steps`
    after_ended: float = 0.0
    after_error: float = 0.0
    reach: Reach | None = None
    fractions: Self | None = None  # the same answers exactly, if they were asked for so

    @cached_property
    def classes(self) -> list[CommunicatingClass] | None:
        if self.partition is None:
            return None
        members, starts = self.partition.members()
        facts = zip(self.partition.recurrent.tolist(), self.partition.period.tolist(), strict=True)
        return [
            CommunicatingClass(states, recurrent, period or None)
            for states, (recurrent, period) in zip(np.split(members, starts[1:-1]), facts, strict=True)
        ]

    def marginals(self, shares: Floats | None = None) -> dict[str, Floats]:
        """For each state variable, the share of each of its values: in the long run, or in this distribution."""
        shares = self.long_run if shares is None else shares
        return {each.name: sums_by(each.codes, shares, len(each.levels)) for each in self.problem.states.columns()}

    def __repr__(self) -> str:
        return f"<chain of {len(self.long_run):,} states: error bound {self.error_bound:.1e}>"
