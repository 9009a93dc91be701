"""The remainder V(x, T) - V_s T at some horizons, and its limit or cycle."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from dpsolve.model.arrays import Floats
from dpsolve.model.display import Displayed
from dpsolve.model.problem import Problem


class Remainder(NamedTuple):
    horizon: Any  # a whole number, or in continuous time any number
    values: Floats  # V(x, T) - V_s T, at each state that is followed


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
