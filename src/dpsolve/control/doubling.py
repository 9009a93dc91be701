"""Doubling: the cost of 2T steps from the cost of T, so that k rounds look 2^k steps ahead.

Without a cross term, and with G = BR⁻¹B', the Riccati step is P <- Q + A'P(I + GP)⁻¹A. Two such steps are
one of the same form (Anderson, 1978):

    A <- A(I + GQ)⁻¹A,   G <- G + A(I + GQ)⁻¹GA',   Q <- Q + A'Q(I + GQ)⁻¹A
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from dpsolve.control.regulator import Regulator, symmetric
from dpsolve.model.arrays import EPS, Floats

ROUNDS = 60
FADED = 3e-8  # what A has left after this adds only its square to the cost


class Doubled(NamedTuple):
    P: Floats
    rounds: int
    # Rounding in P, grown as fast as A did, stayed too small to steer. Otherwise it may be all that damped a
    # mode which the cost does not see, and P is then the wrong root.
    trusted: bool


def double(regulator: Regulator) -> Doubled | None:
    """The limit of the recursion from 0, or None unless R is definite and the closed loop fades."""
    A, B, Q, R, N = regulator
    with suppress(np.linalg.LinAlgError):
        root = np.linalg.inv(np.linalg.cholesky(R)).T
        B, N = B @ root, N @ root
        if N.any():
            A, Q = A - B @ N.T, Q - N @ N.T
        growth = 1.0
        for rounds, (size, reach, P) in enumerate(islice(_rounds(A, B, Q), ROUNDS)):
            if not size < 1e100:
                break
            if size < FADED:
                noise = EPS * (np.linalg.norm(P) + np.linalg.norm(regulator.Q)) * growth**2 * 2**rounds
                return Doubled(P, rounds, bool(noise * reach < 1e-3))
            growth = max(growth, size / len(A) ** 0.5)
    return None


def _rounds(A: Floats, B: Floats, Q: Floats) -> Iterator[tuple[float, float, Floats]]:
    """The sizes of A and G, and Q, after each round. While G = BB' has a low rank, working with B is cheaper."""
    norm = np.linalg.norm
    yield float(norm(A)), float(norm(B)) ** 2, Q
    while 0 < B.shape[1] <= 0.7 * len(A):
        QB = Q @ B
        root = np.linalg.inv(np.linalg.cholesky(np.eye(B.shape[1]) + B.T @ QB))
        Y = B @ root.T
        moved = A - Y @ (root @ (QB.T @ A))
        A, B, Q = A @ moved, np.hstack([B, A @ Y]), Q + symmetric(A.T @ (Q @ moved))
        yield float(norm(A)), float(norm(B)) ** 2, Q
    G = B @ B.T
    while True:
        damped = np.linalg.inv(np.eye(len(A)) + G @ Q)
        before, moved = A, damped @ A
        A, increment = A @ moved, symmetric(A.T @ (Q @ moved))
        size, reach = float(norm(A)), float(norm(G))
        yield size, reach, Q + increment
        if size**2 < FADED / 10:  # the last round adds so little that the same inverse will do
            yield size**2, reach, Q + increment + symmetric(A.T @ (Q @ (damped @ A)))
        G, Q = G + symmetric(before @ (damped @ G) @ before.T), Q + increment


def accumulate(loop: Floats, cost: Floats, faded: float = FADED) -> Floats | None:
    """The sum over t of (loop')^t cost loop^t, or None unless the loop fades."""
    for _ in range(ROUNDS):
        cost = cost + loop.T @ cost @ loop
        loop = loop @ loop
        size = float(np.linalg.norm(loop))
        if size < faded:
            return symmetric(cost)
        if not size < 1e100:
            break
    return None
