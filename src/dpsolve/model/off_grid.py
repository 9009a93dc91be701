"""A system at any point of its state space, and not only at those of its grid.

Points are rows with one number for each state variable. A label is held as its code.
"""

from typing import Any, NamedTuple, Protocol

lazy from numpy.random import Generator

from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.spaces import Column


class Move(NamedTuple):
    """One step from each of some points."""

    actions: list[Column]  # one for each action variable
    noise: list[Column]
    payoff: Floats  # in the user's sign
    reached: Floats
    ended: Bools  # the step met `end`, so `reached` has no meaning


class TrueDynamics(Protocol):
    """Where a method takes `later`, that is the discounted value of each grid state at time t + 1."""

    @property
    def start(self) -> Floats | None:
        """The file's start as it was written, if that is one point."""

    @property
    def has_noise(self) -> bool: ...

    def point(self, given: Any, option: str) -> Floats:
        """From one value, a sequence or a mapping by variable, or the text of one of those."""

    def grid_points(self, states: Ints) -> Floats: ...

    def columns(self, points: Floats) -> list[Column]: ...

    def is_terminal(self, points: Floats) -> Bools: ...

    def interpolated(self, values: Floats, points: Floats) -> Floats:
        """From one value for each grid state."""

    def final_payoffs(self, on_grid: Floats, points: Floats) -> Floats: ...

    def best_actions(self, t: int, points: Floats, later: Floats) -> list[Column]: ...

    def move(self, t: int, points: Floats, later: Floats, generator: Generator) -> Move:
        """By the best actions, with one draw of the noise."""
