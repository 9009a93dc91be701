"""What the certificates share."""

from abc import ABC, abstractmethod
from math import inf

import numpy as np

from dpsolve.model.arrays import EPS, Floats, distance
from dpsolve.model.tolerance import Tolerance
from dpsolve.solvers.driver import Assessment
from dpsolve.solvers.iterates import Answer, Iterate

ROUNDED_UP = 1 + 2 * EPS  # a bound that is a computed distance is tight to its last digit
FIRST_CYCLE_CHECK = 64  # iterations


class Certificate(ABC):
    """The driver's monitor for a finite problem. It bounds the error of values whatever method produced them."""

    def __init__(self, tolerance: Tolerance) -> None:
        self.tolerance = tolerance
        self._earlier: Floats | None = None

    @abstractmethod
    def measure(self, iterate: Iterate) -> Assessment: ...

    @abstractmethod
    def answer(self, iterate: Iterate) -> Answer:
        """The best that can be made of a method's last iterate."""

    def convergent_part(self, iterate: Iterate) -> Floats:
        """The part of an iterate that comes to rest if the method does."""
        return iterate.values

    def change(self, iterate: Iterate, previous: Iterate) -> float:
        return distance(iterate.values, previous.values)

    def assess(self, k: int, iterate: Iterate) -> Assessment:
        if iterate.answer:
            return Assessment(iterate.answer.bound, converged=True)
        assessment = self.measure(iterate)
        is_sweep = iterate.policy is None
        return assessment._replace(stalled=is_sweep and k >= FIRST_CYCLE_CHECK and self._repeats(k, iterate))

    def _repeats(self, k: int, iterate: Iterate) -> bool:
        """Brent's cycle detection: whether the values are back where they were at the last power of two."""
        values, earlier = self.convergent_part(iterate), self._earlier
        if k.bit_count() == 1:
            self._earlier = values
        if earlier is None:
            return False
        # Most iterates are told apart by their largest change, which is quicker than comparing state by state.
        if not distance(values, earlier) <= 2 * EPS * np.abs(values).max() < inf:
            return False
        return not self.tolerance.relative or bool((np.abs(values - earlier) <= 2 * EPS * np.abs(values)).all())
