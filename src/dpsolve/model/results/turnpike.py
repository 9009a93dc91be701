"""How the value of a long horizon grows: V(x, T) - V_s T, where V_s is the optimal average per step."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from dpsolve.model.arrays import Floats
from dpsolve.model.display import Displayed
from dpsolve.model.problem import Problem

if TYPE_CHECKING:
    from dpsolve.model.lqr import LQRSolution, Quadratic


class Remainder(NamedTuple):
    horizon: int
    values: Floats  # V(x, T) - V_s T: per state, or for LQR at the start


@dataclass(frozen=True, eq=False, repr=False)
class Turnpike(Displayed):
    problem: Problem
    steady_cost: Floats  # per state; a reward if the problem speaks of rewards
    bias: Floats
    cycle: tuple[Floats, ...]  # item k is approached along the horizons T with T % period == k; empty if not found
    offset: float | None  # λ, where the limit is the bias plus one number
    error_bound: float
    history: tuple[Remainder, ...]

    @property
    def period(self) -> int | None:
        return len(self.cycle) or None

    @property
    def limit(self) -> Floats | None:
        return self.cycle[0] if self.period == 1 else None

    def __repr__(self) -> str:
        return f"<turnpike of {len(self.bias):,} states: period {self.period}, offset {self.offset}>"


@dataclass(frozen=True, eq=False, repr=False)
class LQRTurnpike(Displayed):
    steady: "LQRSolution"  # its value is W
    point: Floats  # the state at which the history is told: the start, or else 0
    resting: tuple[Floats, Floats] | None  # the state and the input to which the law leads on average, if stable
    cycle: "tuple[Quadratic, ...]"
    offset: float | None
    history: tuple[Remainder, ...]

    @property
    def steady_cost(self) -> float:
        return self.steady.average_cost or 0.0

    @property
    def period(self) -> int | None:
        return len(self.cycle) or None

    @property
    def limit(self) -> "Quadratic | None":
        return self.cycle[0] if self.period == 1 else None

    def __repr__(self) -> str:
        return f"<lqr turnpike: steady cost {self.steady_cost:.6g}, period {self.period}, offset {self.offset}>"
