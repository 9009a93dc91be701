"""Simulated runs in the user's sign, and their statistics.

The standard error of one long average comes from batch means (Asmussen and Glynn, "Stochastic Simulation", chapter IV).
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray

from dpsolve.model.arrays import Floats
from dpsolve.model.display import Displayed
from dpsolve.model.spaces import Column

BATCHES = 30
SHORTEST_BATCH = 30  # steps


class Trajectory(NamedTuple):
    """Step t leads from states[t] to states[t + 1]."""

    states: NDArray[Any]  # the last may be ENDED
    actions: NDArray[Any]
    amounts: Floats  # each step's payoff, not discounted
    noise: tuple[Column, ...] = ()
    final: float | None = None  # what was paid at the horizon, if it was reached


class ReportedMean(NamedTuple):
    """Of a formula in the file's `report`."""

    estimate: float
    standard_error: float | None
    exact: float  # as `chain` gives it


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Displayed):
    problem: Any  # a `Problem`; the subclass `LQRSimulation` narrows this and `start` to its own types
    policy_name: str | None  # None for the optimal policy
    start: Any  # the index of a state; None if each run draws its own from the problem's start distribution
    seed: int
    steps: int  # the most in any run
    totals: Floats  # per run: the discounted total, or the mean per step if `per_step`
    remainders: Floats  # per run: the expected payoff that stopping it left out, by the exact values
    cut_short: int  # the runs that had not ended after `steps`
    mean_steps: float
    exact: float
    per_step: bool = False
    trajectory: Trajectory | None = None  # of a single run
    dt: float | None = None  # in continuous time, the length of a step; `per_step` then means per unit of time
    model: str | None = None  # if the runs follow the true plant, the approximation of which `exact` is the value
    reported: Mapping[str, ReportedMean] = field(default_factory=dict)

    @property
    def means(self) -> dict[str, float]:
        """The estimated long-run mean of each formula in the file's `report`."""
        return {name: mean.estimate for name, mean in self.reported.items()}

    @property
    def runs(self) -> int:
        return len(self.totals)

    @property
    def mean(self) -> float:
        return _mean(self.totals)

    @property
    def standard_error(self) -> float | None:
        """None if it cannot be estimated: from one run that is not a long average, or from infinite totals."""
        if self.per_step and self.trajectory:
            size = len(self.trajectory.amounts) // BATCHES
            if size >= SHORTEST_BATCH:
                batches = self.trajectory.amounts[: size * BATCHES].reshape(BATCHES, size)
                return standard_error_of(batches.mean(axis=1) / (self.dt or 1))
        return standard_error_of(self.totals)

    @property
    def remainder(self) -> float:
        return _mean(self.remainders)

    @property
    def completed_mean(self) -> float:
        """The mean with the remainders added, whose expectation is `exact` however early the runs were cut."""
        return self.mean + self.remainder

    @property
    def completed_standard_error(self) -> float | None:
        if not math.isfinite(self.completed_mean):
            return None
        return self.standard_error if self.runs == 1 else standard_error_of(self.totals + self.remainders)

    def __repr__(self) -> str:
        return f"<simulation of {self.runs:,} runs: mean {self.mean:.6g}, exact {self.exact:.6g}>"


def _mean(samples: Floats) -> float:
    """Exact if all samples are equal, and infinite or NaN without a warning if some are infinite."""
    low, high = float(samples.min()), float(samples.max())
    if low == high:
        return low
    return float(samples.mean()) if math.isfinite(high - low) else low + high


def standard_error_of(samples: Floats) -> float | None:
    if len(samples) < 2 or not abs(samples).max() < 1e150:
        return None
    return float((samples - samples[0]).std(ddof=1)) / math.sqrt(len(samples))
