"""The thresholds of a parameter, and the optimal policy between them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from dpsolve.model.display import Displayed
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Decisions


class Change(NamedTuple):
    t: int | None  # None without a horizon
    state: int  # its index among the states of the regime that follows
    before: Any  # actions, as `Solution.policy` names them
    after: Any


class Threshold(NamedTuple):
    at: float
    between: tuple[float, float]  # the interval to which rounding, or the last step of a scan, confines it
    changes: tuple[Change, ...]


class Regime(NamedTuple):
    """A range over which one policy is optimal."""

    low: float
    high: float
    problem: Problem  # at some value in the range
    decisions: Decisions  # at time 0, with the actions that are optimal throughout; they have no Q-values
    infinite: bool = False  # some total values are inf or -inf


@dataclass(frozen=True, eq=False, repr=False)
class Thresholds(Displayed):
    name: str
    thresholds: tuple[Threshold, ...]  # rising
    regimes: tuple[Regime, ...]  # one more than the thresholds
    resolution: float | None = None  # where the search is not complete, the widest step between values that it tried
    caveat: str = ""  # why it is not complete

    @property
    def complete(self) -> bool:
        return not self.caveat

    @property
    def at(self) -> list[float]:
        return [threshold.at for threshold in self.thresholds]

    def __repr__(self) -> str:
        return f"<thresholds of {self.name}: {', '.join(f'{x:.6g}' for x in self.at) or 'none'}>"
