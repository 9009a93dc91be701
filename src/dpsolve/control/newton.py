"""Policy iteration, which is Newton's method on the algebraic Riccati equation (Kleinman, 1968; Hewer, 1971).

From a stabilising gain it falls to the least cost among stabilising gains. Each evaluation solves a Lyapunov equation
for the correction to the last P. Its residual is taken in double-double arithmetic, so errors do not pile up.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.linalg import solve_continuous_are, solve_discrete_are

from dpsolve.control.double_double import DoubleDouble
from dpsolve.control.doubling import double
from dpsolve.control.lyapunov import solve_lyapunov
from dpsolve.control.modes import time_scale
from dpsolve.control.regulator import Regulator, best_gain, diagonal_roots, finite, symmetric
from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import EPS, Floats
from dpsolve.model.lqr import is_stable, largest

MOST_STEPS = 200


class Refined(NamedTuple):
    P: Floats
    K: Floats
    steps: int
    error: float  # the last relative change in P


def policy_iteration(regulator: Regulator, K: Floats) -> Iterator[tuple[Floats, Floats]]:
    """The cost P of each gain, and that gain, starting with K. It ends if a gain does not stabilise."""
    A, B, Q, R, N = map(DoubleDouble, regulator[:5])
    P = DoubleDouble(np.zeros_like(regulator.Q))
    while True:
        loop, cross = A - B @ K, N @ K
        moved = P @ loop
        change = moved + moved.T if regulator.continuous else loop.T @ moved - P
        residual = Q + (R @ K).T @ K - cross - cross.T + change
        correction = solve_lyapunov(loop.rounded, residual.rounded, regulator.continuous)
        if correction is None:
            return
        P = P + correction
        yield P.rounded, K
        K = _improved(regulator, P, K)


def _improved(regulator: Regulator, P: DoubleDouble, K: Floats) -> Floats:
    """The greedy gain, as a correction to K. Among ties it keeps K's choice, which may be what stabilises."""
    A, B, _, R, N = map(DoubleDouble, regulator[:5])
    hessian, BP = best_gain(regulator, P.rounded)[1], B.T @ P
    for _ in range(2):
        gradient = N.T - R @ K + (BP if regulator.continuous else BP @ (A - B @ K))
        K = K + hessian.solve(gradient.rounded)
    return K


def polish(regulator: Regulator, P: Floats, K: Floats) -> Floats:
    """One step from a P that is nearly right. A few figures of so small a correction will do."""
    loop, cost = regulator.closed_loop(K)
    moved = P @ loop
    residual = cost + (moved + moved.T if regulator.continuous else loop.T @ moved - P)
    size = largest(residual) or 1
    single: tuple[Any, Any] = loop.astype(np.float32), (residual / size).astype(np.float32)
    correction = solve_lyapunov(*single, regulator.continuous, decayed=0.03)
    return P if correction is None else P + size * correction.astype(float)


def refine(regulator: Regulator, K: Floats) -> Refined:
    """Where policy iteration from K converges."""
    first = _converge(regulator, K)
    if first.error > 1e-11 and first.steps:
        # Along the axes of an ill-conditioned P, its small eigenvalues are not lost in the rounding of the large.
        axes = np.linalg.eigh(finite(first.P)).eigenvectors
        with suppress(NoAnswerError):
            P, K, steps, error = _converge(regulator.transformed(axes.T, axes, np.eye(len(K))), K @ axes)
            if error < first.error:
                return Refined(symmetric(axes @ P @ axes.T), K @ axes.T, first.steps + steps, error)
    return first


def _converge(regulator: Regulator, K: Floats) -> Refined:
    """Iterates until the change in P is rounding, or no longer falls."""
    last, least, stalled = Refined(np.zeros_like(regulator.Q), K, 0, np.inf), np.inf, 0
    floor = diagonal_roots(regulator.Q) / time_scale(regulator.A - regulator.B @ K, regulator.continuous) ** 0.5
    for steps, (P, gain) in enumerate(islice(policy_iteration(regulator, K), MOST_STEPS), 1):
        size = diagonal_roots(P) + floor
        # It goes on while even the small entries improve, but those may be all rounding, so `error` spares them.
        change, error = _relative(P - last.P, size, 1e-6), _relative(P - last.P, size, 1e-2)
        last = Refined(P, gain, steps, error)
        least, stalled = min(least, change), 0 if change < least or error > 1e-3 else stalled + 1
        if change <= 8 * EPS or stalled > (0 if error < 1e-10 else 4):
            break
    return last


def _relative(change: Floats, size: Floats, floor: float) -> float:
    size = size + floor * largest(size) + 1e-150
    return largest(change / size / size[:, None])


def stabilising_gain(A: Floats, B: Floats, continuous: bool) -> Floats:
    """Some gain that makes A - BK stable: 0 if that will do, else the best for unit weights."""
    states, inputs = B.shape
    if is_stable(A, continuous):
        return np.zeros((inputs, states))
    rate = time_scale(A, continuous)
    lengths = np.linalg.norm(B / rate, axis=0)
    R = np.diag(np.where(lengths > 0, lengths**2, 1))
    plain = Regulator(A / rate, B / rate, np.eye(states), R, np.zeros_like(B), continuous)
    for solver in (_by_doubling, _by_schur_method):
        with suppress(NoAnswerError, ValueError):
            P = solver(plain)
            if P is not None and is_stable(A - B @ (K := best_gain(plain, P)[0]), continuous):
                return K
    raise NoAnswerError(
        "No stabilising gain was found: the system is within rounding of one that cannot be controlled."
    )


def _by_doubling(regulator: Regulator) -> Floats | None:
    doubled = double(regulator)
    return doubled.P if doubled else None


def _by_schur_method(regulator: Regulator) -> Floats:
    return (solve_continuous_are if regulator.continuous else solve_discrete_are)(*regulator[:4])
