"""Policy iteration, which is Newton's method on the Riccati equation (Hewer, 1971).

From a stabilising gain it falls to the least cost among stabilising laws. Each evaluation corrects the last by
its defect, so that errors do not pile up.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from dpsolve.control.doubling import accumulate, double
from dpsolve.control.modes import is_stable
from dpsolve.control.regulator import Regulator, best_gain, diagonal_roots, finite, symmetric
from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import EPS, Floats
from dpsolve.model.lqr import largest

EXTENDED_STATES = 40  # up to this size, extended precision costs next to nothing
STEPS = 200


class Settled(NamedTuple):
    P: Floats
    K: Floats
    steps: int
    error: float  # the last relative change in P


def policy_iteration(regulator: Regulator, K: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Each gain's cost, and the gain. It ends if a gain does not stabilise."""
    P = np.zeros_like(regulator.Q)
    if len(P) <= EXTENDED_STATES:
        regulator = Regulator._make(matrix.astype(np.longdouble) for matrix in regulator)
    while True:
        loop, cost = regulator.under(K)
        correction = accumulate(loop, cost + loop.T @ P @ loop - P)
        if correction is None:
            return
        P = P + correction
        yield P.astype(float), K.astype(float)
        better, curvature = best_gain(regulator, P)
        K = better + curvature.ties @ (curvature.ties.T @ K)  # a tie may be what stabilises


def polish(regulator: Regulator, P: Floats, K: Floats) -> Floats:
    """One step from a P that is nearly right. A few figures of so small a correction will do."""
    loop, cost = regulator.under(K)
    defect = cost + loop.T @ P @ loop - P
    size = largest(defect) or 1
    correction = accumulate(loop.astype(np.float32), (defect / size).astype(np.float32), faded=0.03)
    return P if correction is None else P + size * correction.astype(float)


def refine(regulator: Regulator, K: Floats) -> Settled:
    """Where policy iteration from K settles."""
    first = _settle(regulator, K)
    if first.error > 1e-11 and first.steps:
        # Along the axes of an ill-conditioned P, its small eigenvalues are not lost in the rounding of the large.
        axes = np.linalg.eigh(finite(first.P)).eigenvectors
        with suppress(NoAnswerError):
            P, K, steps, error = _settle(regulator.restated(axes.T, axes, np.eye(len(K))), K @ axes)
            if error < first.error:
                return Settled(symmetric(axes @ P @ axes.T), K @ axes.T, first.steps + steps, error)
    return first


def _settle(regulator: Regulator, K: Floats) -> Settled:
    last, least, stalled = Settled(np.zeros_like(regulator.Q), K, 0, np.inf), np.inf, 0
    for steps, (P, gain) in enumerate(islice(policy_iteration(regulator, K), STEPS), 1):
        size = diagonal_roots(P) + diagonal_roots(regulator.Q)
        # It goes on while even the small entries improve, but those may be all rounding, so they are not judged.
        change, error = _relative(P - last.P, size, 1e-6), _relative(P - last.P, size, 1e-2)
        last = Settled(P, gain, steps, error)
        least, stalled = min(least, change), 0 if change < least or error > 1e-3 else stalled + 1
        if change <= 8 * EPS or stalled > (0 if error < 1e-10 else 4):
            break
    return last


def stabilising_gain(A: Floats, B: Floats) -> Floats:
    """Some gain under which the state fades: 0 if that will do, else the best for unit weights."""
    states, inputs = B.shape
    if is_stable(A):
        return np.zeros((inputs, states))
    lengths = np.linalg.norm(B, axis=0)
    plain = Regulator(A, B, np.eye(states), np.diag(np.where(lengths > 0, lengths**2, 1)), np.zeros_like(B))
    for solver in (_by_doubling, _by_pencil):
        with suppress(NoAnswerError, ValueError):
            if (P := solver(plain)) is not None and is_stable(A - B @ (K := best_gain(plain, P)[0])):
                return K
    raise NoAnswerError("No stabilising law was found: the system is within rounding of one that cannot be controlled.")


def _relative(change: Floats, size: Floats, floor: float) -> float:
    size = size + floor * largest(size) + 1e-150
    return largest(change / size / size[:, None])


def _by_doubling(regulator: Regulator) -> Floats | None:
    doubled = double(regulator)
    return doubled.P if doubled else None


def _by_pencil(regulator: Regulator) -> Floats:
    from scipy.linalg import solve_discrete_are

    return solve_discrete_are(*regulator[:4])
