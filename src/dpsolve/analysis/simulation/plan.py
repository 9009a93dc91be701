"""How many runs to make, and how long."""

import math
from typing import NamedTuple

ENDLESS_STEPS = 1000  # by default, for runs that need not end and have no discount
MOST_STEPS = 10_000_000  # in one run
MOST_RUNS = 10_000_000
NEGLIGIBLE_WEIGHT = 1e-6  # by default, a discounted run is cut when gamma^t falls to this


class Plan(NamedTuple):
    runs: int = 1
    steps: int | None = None
    seed: int = 0
    duration: float | None = None  # in continuous time, of a run
    dt: float | None = None  # and of a step
    off_grid: bool = False  # follow a system's true dynamics, not its discretised model


def effective_horizon(rate: float) -> int:
    """The number of steps after which a weight that falls at this rate is negligible."""
    if rate >= 1:
        return ENDLESS_STEPS
    return min(math.ceil(math.log(NEGLIGIBLE_WEIGHT) / math.log(max(rate, NEGLIGIBLE_WEIGHT))), MOST_STEPS)
