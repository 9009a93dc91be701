"""How accurate an answer has to be."""

from typing import NamedTuple

import numpy as np

from dpsolve.model.arrays import Floats

DEFAULT_TOL = 1e-6
ROUNDING_ALLOWANCE = 1e-8  # the relative error that is accepted where rounding puts the tolerance out of reach
UNDERFLOW = 1e-280  # below this, rounding errors are no longer relative


class Tolerance(NamedTuple):
    """A state's error bound may be `absolute`, or `relative` times the size of its own value."""

    absolute: float = DEFAULT_TOL
    relative: float = 0.0

    def is_met(self, bounds: Floats | float, values: Floats) -> bool:
        if np.max(bounds) <= self.absolute:
            return True
        if not (self.relative and np.max(bounds) < np.inf):
            return False
        return bool((bounds <= np.maximum(self.absolute, self.relative * np.abs(values))).all())

    def allowing_rounding(self) -> Tolerance:
        return Tolerance(self.absolute, max(self.relative, ROUNDING_ALLOWANCE))
