"""The long-run distribution of a chain that is known only by its products with vectors.

Every correction lies in the range of I - P, so the iterates tend to the long-run distribution from the given start,
whether or not the chain is reducible or periodic. The error bound is that of `stationary`. There is none unless every
state soon reaches the likeliest one.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import Floats
from dpsolve.solvers import tuning
from dpsolve.solvers.linalg.bicgstab import Vector, bicgstab
from dpsolve.solvers.markov.flow import Estimate, longest_wait

_MOST_ROUNDS = 100


class Products(NamedTuple):
    push: Callable[[Floats], Floats]  # x -> x P
    expect: Callable[[Floats], Floats]  # v -> P v
    rounding: float  # at most: summed over x P for a distribution, and in any item of P v for a v from 0 to 1


def long_run(chain: Products, start: Floats, goal: float) -> Estimate:
    """Iterates until the residual is within the goal."""
    shares = np.maximum(_balanced(chain.push, start, goal), 0)
    shares /= shares.sum()
    residual = float(abs(chain.push(shares) - shares).sum())
    likeliest = np.arange(len(shares)) == shares.argmax()
    wait = longest_wait(chain.expect, likeliest, tuning.CHAIN_MOST_PRODUCTS, chain.rounding)
    return Estimate(shares, 2 * (residual + chain.rounding) * wait + chain.rounding, residual)


def _balanced(push: Callable[[Floats], Floats], start: Floats, goal: float) -> Floats:
    """BiCGStab. Where a round of it fails, the lazy power method takes over."""

    def multiply(v: Vector, out: Vector, probe: Vector) -> tuple[float, float]:
        np.subtract(v, push(np.asarray(v, float)), out=out)
        return float(out @ probe), float(out @ out)

    shares, residual = start, push(start) - start
    for _ in range(_MOST_ROUNDS):
        if (size := float(abs(residual).sum())) <= max(goal, tuning.CHAIN_ROUNDING_LEVEL):
            return shares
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
