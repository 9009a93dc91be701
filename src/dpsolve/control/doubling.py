"""The structure-preserving doubling algorithm: k doublings look 2^k steps ahead.

Without a cross term, and with G = BR⁻¹B', the Riccati recursion is P <- Q + A'P(I + GP)⁻¹A. Two such steps are
one of the same form (Anderson, 1978):

    A <- A(I + GQ)⁻¹A,   G <- G + A(I + GQ)⁻¹GA',   Q <- Q + A'Q(I + GQ)⁻¹A

A Cayley transform brings the continuous-time equation to that form, with the same roots (Chu, Fan and Lin, 2005).
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from dpsolve.control.lyapunov import DECAYED, DIVERGED, MOST_DOUBLINGS, cayley_shift
from dpsolve.control.modes import time_scale
from dpsolve.control.regulator import Regulator, norm, symmetric
from dpsolve.model.arrays import EPS, Floats
from dpsolve.model.lqr import is_diagonal, is_zero

LOW_RANK_STATES = 24  # below this, the calls that keep G in factors take longer than the arithmetic that they save

# After each doubling: the norm of A, the diagonal of G, and Q.
Iterates = Iterator[tuple[float, Floats, Floats]]


class Doubled(NamedTuple):
    P: Floats
    doublings: int
    # G has grown too little for rounding in P to have steered. Otherwise rounding may be all that stabilised an
    # unobservable mode, and P is then the wrong root.
    trusted: bool


def double(regulator: Regulator) -> Doubled | None:
    """The limit of the recursion from P = 0, or None unless R is definite and the closed loop is stable."""
    with suppress(np.linalg.LinAlgError):
        A, B, Q = _without_cross_term(regulator)
        iterates = _full_rank(*_cayley_transform(A, B @ B.T, Q)) if regulator.continuous else _low_rank(A, B, Q)
        for doublings, (size, reach, P) in enumerate(islice(iterates, MOST_DOUBLINGS)):
            if not size < DIVERGED:
                break
            if size < DECAYED:
                sizes = abs(P.diagonal())
                if not is_zero(regulator.N):  # taking the cross term out leaves rounding of the size of Q
                    sizes = sizes + regulator.Q.diagonal() / time_scale(A, regulator.continuous)
                return Doubled(symmetric(P), doublings, EPS * 2**doublings * sizes.dot(abs(reach)) < 1e-5)
    return None


def _without_cross_term(regulator: Regulator) -> tuple[Floats, Floats, Floats]:
    """A, B and Q for an input whose cost is u'u."""
    A, B, Q, R, N, _ = regulator
    if is_diagonal(R) and is_zero(N) and is_zero(R.diagonal() <= 0):
        return A, B / np.sqrt(R.diagonal()), Q
    root = np.linalg.inv(np.linalg.cholesky(R)).T
    B, N = B @ root, N @ root
    return A - B @ N.T, B, Q - N @ N.T


def _cayley_transform(A: Floats, G: Floats, Q: Floats) -> tuple[Floats, Floats, Floats]:
    """The A, G and Q of a recursion whose fixed points solve A'P + PA - PGP + Q = 0."""
    n = len(A)
    matrix = np.empty((2 * n, 2 * n))  # the Hamiltonian matrix, but for the sign of its second block column
    matrix[:n, :n], matrix[:n, n:], matrix[n:, :n], matrix[n:, n:] = A, G, -Q, A.T
    shift, identity = cayley_shift(matrix), np.eye(2 * n)
    blocks = 2 * shift * np.linalg.inv(matrix - shift * identity) + identity
    return blocks[:n, :n], -blocks[:n, n:], blocks[n:, :n]


def _low_rank(A: Floats, B: Floats, Q: Floats) -> Iterates:
    """While G = BB' has a low rank, working with B is cheaper."""
    while len(A) >= LOW_RANK_STATES and 0 < B.shape[1] <= 0.7 * len(A):
        yield norm(A), (B * B).sum(axis=1), Q
        QB = Q @ B
        root = np.linalg.inv(np.linalg.cholesky(np.eye(B.shape[1]) + B.T @ QB))
        Y = B @ root.T
        moved = A - Y @ (root @ (QB.T @ A))
        A, B, Q = A @ moved, np.hstack([B, A @ Y]), Q + symmetric(A.T @ (Q @ moved))
    yield from _full_rank(A, B @ B.T, Q)


def _full_rank(A: Floats, G: Floats, Q: Floats) -> Iterates:
    """On small matrices `dot` takes half the time of `@`, and this loop is most of a small solve."""
    identity = np.eye(len(A))
    yield norm(A), G.diagonal(), Q
    while True:
        inverse = np.linalg.inv(identity + G.dot(Q))
        before, moved = A, inverse.dot(A)
        A, Q = A.dot(moved), Q + A.T.dot(Q.dot(moved))
        size = norm(A)
        yield size, G.diagonal(), Q
        if size**2 < DECAYED / 10:  # the last doubling adds so little that the same inverse will do
            yield size**2, G.diagonal(), Q + A.T.dot(Q.dot(inverse.dot(A)))
        G = G + before.dot(inverse.dot(G)).dot(before.T)
