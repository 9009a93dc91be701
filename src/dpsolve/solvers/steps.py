"""What methods hand to the driver: their iterations, and in the end an answer."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from dpsolve.model.arrays import Bools, Floats, Ints

# Given the error bound: each pair's lookahead, and whether the bound leaves it possibly optimal.
LookAhead = Callable[[float], tuple[Floats, Bools]]


class Answer(NamedTuple):
    values: Floats
    pairs: Ints
    bound: float
    look_ahead: LookAhead
    gain: Floats | None = None


class Step(NamedTuple):
    method: str
    values: Floats
    pairs: Ints | None = None  # the policy that has these values, in policy iteration
    gain: Floats | None = None
    answer: Answer | None = None  # on the last step of an undiscounted solve, which comes certified


Steps = Iterator[Step]
