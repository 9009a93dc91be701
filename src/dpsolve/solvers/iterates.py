"""What methods yield, and what certificates make of it. Payoffs are rewards, and a hidden sink is a state."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dpsolve.model.arrays import Bools, Floats, Ints, is_finite
from dpsolve.model.options import Method
from dpsolve.model.tolerance import ROUNDING_ALLOWANCE, UNDERFLOW, Tolerance


class Answer(NamedTuple):
    """Values with error bounds, and a policy whose own values are within the same bounds of them."""

    values: Floats
    policy: Ints
    bounds: Floats | float  # for each state, or one for all
    gain: Floats | None = None
    gain_bounds: Floats | float | None = None
    # For each pair of a stored model, where a lookahead on the values alone would not tell:
    optimal: Bools | None = None
    q: Floats | None = None
    keeps_gain: Bools | None = None  # the pairs among which a lookahead is to choose

    @property
    def bound(self) -> float:
        return float(np.max(self.bounds))

    @property
    def gain_bound(self) -> float:
        return np.inf if self.gain_bounds is None else float(np.max(self.gain_bounds))

    def meets(self, tolerance: Tolerance) -> bool:
        return tolerance.is_met(self.bounds, self.values)

    def meets_up_to_rounding(self, tolerance: Tolerance) -> bool:
        if self.gain is None:
            return self.meets(tolerance.allowing_rounding())
        if tolerance.absolute <= UNDERFLOW < tolerance.relative and self.gain.any() and not self.gain_meets(tolerance):
            return False  # a relative error was asked for, and a tiny gain may not borrow the size of the bias
        # The bias has a long-run mean of 0, so its entries near 0 inherit the rounding of the largest.
        size = max(float(np.abs(part[is_finite(part)]).max(initial=0)) for part in (self.values, self.gain))
        return self.meets(tolerance) or self.bound <= max(ROUNDING_ALLOWANCE, tolerance.relative) * size

    def gain_meets(self, tolerance: Tolerance) -> bool:
        if self.gain is None or self.gain_bounds is None:
            return False
        return tolerance.allowing_rounding().is_met(self.gain_bounds, self.gain)


class Iterate(NamedTuple):
    method: Method
    values: Floats
    policy: Ints | None = None  # in policy iteration, the policy that has these values
    gain: Floats | None = None
    answer: Answer | None = None  # on the last iterate of a solver that ends with a certificate


Iterates = Iterator[Iterate]


def certified(answer: Answer) -> Iterate:
    return Iterate(Method.POLICY_ITERATION, answer.values, answer.policy, answer.gain, answer)


def answer_of(iterates: Iterates) -> Answer:
    """Runs a solver that ends with a certificate, without looking at its other iterates."""
    [last] = deque(iterates, maxlen=1)
    assert last.answer is not None
    return last.answer
