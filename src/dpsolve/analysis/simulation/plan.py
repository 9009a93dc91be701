"""How many runs to make, and how long."""

import math
from typing import NamedTuple

ENDLESS_STEPS = 1000  # by default, for runs that need not end and have no discount
MOST_STEPS = 10_000_000  # in one run
MOST_RUNS = 10_000_000
FADED = 1e-6  # the weight at which a discounted run is cut by default


class Plan(NamedTuple):
    runs: int = 1
    steps: int | None = None
    seed: int = 0


def faded_after(rate: float) -> int:
    """The steps after which a weight that falls at this rate no longer matters."""
    return min(math.ceil(math.log(FADED) / math.log(max(rate, FADED))), MOST_STEPS) if rate < 1 else ENDLESS_STEPS
