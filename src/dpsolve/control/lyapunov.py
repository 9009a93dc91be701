"""The Lyapunov equation of a stable matrix F, by the squared Smith iteration (Smith, 1968).

    discrete time:     F'XF - X + C = 0
    continuous time:   F'X + XF + C = 0

x'Xx is the total of the running cost x'Cx along x' = Fx.
"""

import numpy as np

from dpsolve.control.regulator import norm, symmetric
from dpsolve.model.arrays import Floats

MOST_DOUBLINGS = 60
DECAYED = 3e-8  # a transition matrix of this norm adds only its square to the cost
DIVERGED = 1e100


def solve_lyapunov(loop: Floats, cost: Floats, continuous: bool, decayed: float = DECAYED) -> Floats | None:
    """X for F = `loop` and C = `cost`, or None unless F is stable."""
    if continuous:  # the Cayley transform gives a discrete equation with the same solution
        shift, identity = cayley_shift(loop), np.eye(len(loop), dtype=loop.dtype)
        try:
            resolvent = np.linalg.inv(loop - shift * identity)
        except np.linalg.LinAlgError:
            return None
        loop, cost = identity + 2 * shift * resolvent, 2 * shift * resolvent.T @ cost @ resolvent
    for _ in range(MOST_DOUBLINGS):
        cost = cost + loop.T @ cost @ loop
        loop = loop @ loop
        size = norm(loop)
        if size < decayed:
            return symmetric(cost)
        if not size < DIVERGED:
            break
    return None


def cayley_shift(matrix: Floats) -> float:
    """The geometric mean of the moduli of the eigenvalues, about which fast and slow modes converge alike."""
    return float(np.exp(np.linalg.slogdet(matrix).logabsdet / max(len(matrix), 1)))
