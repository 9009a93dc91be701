"""The long-run distribution of a chain that is known only by its product, x -> x P.

Every correction lies in the range of I - P, so the iterates tend to the long-run distribution from the given start,
whether or not the chain is reducible or periodic. Without the chain's graph there is no error bound, only the residual.
"""

from collections.abc import Callable
from math import inf

import numpy as np

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import Floats
from dpsolve.solvers import tuning
from dpsolve.solvers.linalg.bicgstab import Vector, bicgstab
from dpsolve.solvers.markov.flow import Estimate

_MOST_ROUNDS = 100


def long_run(push: Callable[[Floats], Floats], start: Floats, goal: float) -> Estimate:
    """BiCGStab until the residual is within the goal. Where a round of it fails, the lazy power method takes over."""

    def multiply(v: Vector, out: Vector, probe: Vector) -> tuple[float, float]:
        np.subtract(v, push(np.asarray(v, float)), out=out)
        return float(out @ probe), float(out @ out)

    shares, residual = start, push(start) - start
    for _ in range(_MOST_ROUNDS):
        if (size := float(abs(residual).sum())) <= max(goal, tuning.CHAIN_ROUNDING_LEVEL):
            shares = np.maximum(shares, 0)
            return Estimate(shares / shares.sum(), inf, size)
        with np.errstate(all="ignore"):
            reduction = max(goal / size / 4, tuning.CHAIN_FIRST_REDUCTION)
            better = shares + bicgstab(multiply, residual, reduction, tuning.CHAIN_MOST_PRODUCTS)[0]
            residual = push(better) - better
        if not (abs(residual).sum() < size and abs(better).sum() < 2):
            better = shares
            for _ in range(tuning.CHAIN_MOST_PRODUCTS):
                better = (better + push(better)) / 2
            residual = push(better) - better
        shares = better
    raise NoAnswerError(f"the chain mixes too slowly for the factored operator: its residual is still {size:.1e}")
