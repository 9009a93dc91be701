"""The `report` block of a system: named formulas of the state, the action and the noise."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dpsolve import arithmetic
from dpsolve.io.located import Node
from dpsolve.kinds.system.outcomes import raise_faults
from dpsolve.kinds.system.rewards import Expectation, means
from dpsolve.kinds.system.stages import Stages
from dpsolve.kinds.system.terms import Level, Term
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.mdp import NO_ACTION


@dataclass(frozen=True, eq=False)
class Reported:
    """The mean of one formula over the noise, as a `Report`."""

    stages: Stages
    term: Term
    written: Node

    @cached_property
    def _expectation(self) -> Expectation:
        return Expectation(self.stages.system, self.term)

    def __call__(self, t: int, states: Ints, codes: Ints) -> Floats:
        if self.term.level <= Level.STATE:
            return arithmetic.decoded(replace(self.stages.acting, t=t, state=states).everywhere(self.term) + 0.0)
        acting = np.flatnonzero(codes != NO_ACTION)
        if not len(acting):
            return np.zeros(len(states), arithmetic.dtype())
        pairs = self.stages.pairs(t, states[acting], codes[acting])
        mean, _ = self._expectation.over(pairs, lambda part: means(part, pairs, part.groups(pairs)))
        if (wrong := mean != mean).any():
            pair = pairs[[wrong.argmax()]]
            raise_faults(pair, self.term)
            raise self.written.error(f"the mean of this is not a number where {pair.describe(0)}")
        values = np.zeros(len(states), arithmetic.dtype())
        values[acting] = arithmetic.decoded(mean)
        return values
