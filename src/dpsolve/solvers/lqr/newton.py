"""Policy iteration, which is Newton's method on the Riccati equation (Hewer, 1971).

From a stabilising gain it falls to the least cost among stabilising laws. Each evaluation corrects the last by
its defect, so that errors do not pile up.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import EPS, Floats
from dpsolve.model.lqr import largest
from dpsolve.solvers.lqr.doubling import accumulate, double
from dpsolve.solvers.lqr.modes import is_stable
from dpsolve.solvers.lqr.regulator import Regulator, best_gain, diagonal_roots

EXTENDED_STATES = 40  # up to this size, extended precision costs next to nothing
STEPS = 200


def policy_iteration(regulator: Regulator, K: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Each gain's cost, and the gain. It ends if a gain does not stabilise."""
    P = np.zeros_like(regulator.Q)
    if len(P) <= EXTENDED_STATES:
        regulator = Regulator(*(matrix.astype(np.longdouble) for matrix in regulator))
    while True:
        loop, cost = regulator.under(K)
        correction = accumulate(loop, cost + loop.T @ P @ loop - P)
        if correction is None:
            return
        P = P + correction
        yield P.astype(float), K.astype(float)
        better, curvature = best_gain(regulator, P)
        K = better + curvature.ties @ (curvature.ties.T @ K)  # a tie may be what stabilises


def refine(regulator: Regulator, K: Floats) -> tuple[Floats, int, float]:
    """Where policy iteration from K settles, its steps, and the last relative change, which gauges its error."""
    P, steps, change = np.zeros_like(regulator.Q), 0, np.inf
    for steps, (better, _) in enumerate(policy_iteration(regulator, K), 1):
        size = diagonal_roots(better) + diagonal_roots(regulator.Q) + 1e-5 * largest(better) ** 0.5 + 1e-150
        before, change, P = change, largest((better - P) / size / size[:, None]), better
        if change <= 8 * EPS or before <= change < 1e-7 or steps == STEPS:
            break
    return P, steps, change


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


def _by_doubling(regulator: Regulator) -> Floats | None:
    doubled = double(regulator)
    return doubled.P if doubled else None


def _by_pencil(regulator: Regulator) -> Floats:
    from scipy.linalg import solve_discrete_are

    return solve_discrete_are(*regulator[:4])
