"""What the iterative methods yield to the driver, and how it measures them."""

from math import inf
from typing import NamedTuple

from dpsolve.model.arrays import Floats
from dpsolve.model.lqr import Feedback, LQRIteration, Quadratic, largest
from dpsolve.solvers.driver import Assessment, Record


class Iterate(NamedTuple):
    value: Quadratic
    feedback: Feedback | None  # that led to this value; None at the start of the recursion
    later: Floats | None = None  # with a horizon, the P of the next time


class ChangeMonitor:
    """Knows how much P changes, but nothing of how far it has to go."""

    def assess(self, k: int, iterate: Iterate) -> Assessment:
        return Assessment(inf)

    def change(self, iterate: Iterate, previous: Iterate) -> float:
        return 0.0 if iterate.value.P is previous.value.P else largest(iterate.value.P - previous.value.P)


def iteration(record: Record[Iterate]) -> LQRIteration:
    k, (value, feedback, _), change, _ = record
    return LQRIteration(k, value.P, None if feedback is None else feedback.K, change)
