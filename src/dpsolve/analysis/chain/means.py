"""The means of the `report` formulas under a distribution of the states."""

import math
from typing import NamedTuple

import numpy as np

from dpsolve.analysis.chain.decisions import reported
from dpsolve.model.arrays import EPS, Bools, Floats, Ints
from dpsolve.model.policy import Rule
from dpsolve.model.problem import Problem

_ROUNDINGS = 100  # in a formula's mean over the noise, and in the sum over the states


class Mean(NamedTuple):
    value: float
    size: float  # the largest absolute value of the formula in any state that may be occupied

    def error(self, distribution_error: float) -> float:
        if not (distribution_error and 0 < self.size < math.inf):
            return 0.0
        return float(self.size) * (distribution_error + _ROUNDINGS * EPS)


class Occupied(NamedTuple):
    """The share of each state, and the states whose share may be above 0 even if it was computed as 0."""

    shares: Floats
    possible: Bools


def means(problem: Problem, t: int, choice: Rule | Ints, acting: Occupied, over: Occupied) -> dict[str, Mean]:
    """`acting` are the runs that go on, and `over` those that ended in a state. The rest count as 0."""
    found = {}
    for name, report in problem.reports.items():
        value, size = 0 * acting.shares[0], 0.0
        for (shares, possible), taken in ((acting, choice), (over, None)):
            if len(states := np.flatnonzero(possible)):
                values = reported(problem, report, t, taken, states)
                terms = np.where(abs(values) == math.inf, 1, shares[states]) * values  # infinite, however rare
                with np.errstate(invalid="ignore"):
                    value, size = value + terms.sum(), max(size, float(abs(values).max()))
        found[name] = Mean(value, size)
    return found
