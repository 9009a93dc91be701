"""Doubling: the cost of 2T steps from the cost of T, so that k rounds look 2^k steps ahead.

Without a cross term, and with G = BR⁻¹B', the Riccati step is P <- Q + A'P(I + GP)⁻¹A. Two such steps are
one of the same form (Anderson, 1978):

    A <- A(I + GQ)⁻¹A,   G <- G + A(I + GQ)⁻¹GA',   Q <- Q + A'Q(I + GQ)⁻¹A
"""

from typing import NamedTuple

import numpy as np

from dpsolve.model.arrays import EPS, Floats
from dpsolve.solvers.lqr.regulator import Regulator, symmetric

ROUNDS = 60
FADED = 1e-8  # what A has left after this adds only its square to the cost


class Doubled(NamedTuple):
    P: Floats
    rounds: int
    # Rounding in P, grown as fast as A did, stayed too small to steer. Otherwise it may be all that damped a
    # mode which the cost does not see, and P is then the wrong root.
    trusted: bool


def double(regulator: Regulator) -> Doubled | None:
    """The limit of the recursion from 0, or None unless R is definite and the closed loop fades."""
    A, B, P, R, N = regulator
    try:
        root = np.linalg.inv(np.linalg.cholesky(R)).T
        B, N = B @ root, N @ root
        if N.any():
            A, P = A - B @ N.T, P - N @ N.T
        G, growth = B @ B.T, 1.0
        for rounds in range(ROUNDS):
            size = float(np.linalg.norm(A))
            if not size < 1e100:
                return None
            if size < FADED:
                noise = EPS * (np.linalg.norm(P) + np.linalg.norm(regulator.Q)) * growth**2 * 2**rounds
                return Doubled(P, rounds, bool(noise * np.linalg.norm(G) < 1e-3))
            growth = max(growth, size / len(A) ** 0.5)
            damped = np.linalg.inv(np.eye(len(A)) + G @ P)
            moved = damped @ A
            P = P + symmetric(A.T @ (P @ moved))
            A, G = A @ moved, G + symmetric(A @ (damped @ G) @ A.T)
    except np.linalg.LinAlgError:
        pass
    return None


def accumulate(loop: Floats, cost: Floats) -> Floats | None:
    """The sum over t of (loop')^t cost loop^t, or None unless the loop fades."""
    for _ in range(ROUNDS):
        size = np.linalg.norm(loop)
        if not size < 1e100:
            break
        cost = cost + loop.T @ cost @ loop
        if size < FADED:
            return symmetric(cost)
        loop = loop @ loop
    return None
