"""One Bellman backup with all its numbers, in the user's sign."""

from collections.abc import Callable
from dataclasses import dataclass

from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.display import Displayed
from dpsolve.model.lqr import Law, LQRProblem, Quadratic
from dpsolve.model.problem import Outcomes, Problem


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Displayed):
    problem: Problem
    state: int
    t: int
    k: int | None  # the backup makes V_k from V_(k-1); None for the equation that the limit satisfies
    later: Floats  # per state: the values that it reads
    error_bound: float  # of those, where they stand for a limit
    action: Ints  # the codes on offer; none in a terminal state
    q: Floats
    optimal: Bools
    outcomes: Callable[[Ints], Outcomes]  # of some of the actions, by their place in `action`
    backup: float  # the best Q, or the mean under a given policy
    value: float  # as `run` reports it: under the average criterion, the backup less an offset
    chance: Floats | None = None  # of each action, under a given policy
    gain: float | None = None
    next_gain: Floats | None = None  # per action, where the gain is not the same in all states

    def __repr__(self) -> str:
        return f"<explanation of one backup: {len(self.q):,} actions, value {self.value:.6g}>"


@dataclass(frozen=True, eq=False, repr=False)
class LQRExplanation(Displayed):
    """One Riccati step, and what it says at one state."""

    problem: LQRProblem
    state: Floats
    t: int
    k: int | None
    later: Quadratic
    now: Quadratic
    law: Law
    curvature: Floats  # R + gamma B'PB
    coupling: Floats  # N' + gamma B'PA
    u: Floats
    cost: float
    next_state: Floats  # before the noise
    noise_cost: float  # trace(PW)
    backup: float
    average_cost: float  # what the backup adds to V at every state, in the undiscounted limit

    @property
    def value(self) -> float:
        return self.backup - self.average_cost

    def __repr__(self) -> str:
        return f"<explanation of one Riccati step: value {self.value:.6g}>"
