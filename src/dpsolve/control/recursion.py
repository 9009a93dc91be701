"""The Riccati recursion: backward induction on V(x) = x'Px + 2p'x + constant (Bertsekas, Dynamic Programming and
Optimal Control, volume 1). With the best gain K for the next step's P,

    P <- Q - NK - K'N' + K'RK + (A - BK)'P(A - BK)

This form of the step adds costs and subtracts none, so an error in K changes P only to second order.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count
from operator import is_
from typing import NamedTuple

import numpy as np

from dpsolve.control.regulator import Hessian, Regulator, best_gain, diagonal_roots, finite, symmetric
from dpsolve.control.unobservable import Unobservable, unobservable_subspace
from dpsolve.model.arrays import EPS, Floats
from dpsolve.model.lqr import ROUNDING, Feedback, KalmanFilter, LQRProblem, Quadratic, Step, largest


class _QuadraticPart(NamedTuple):
    """The part of a backup that the linear terms do not affect."""

    K: Floats
    hessian: Hessian
    P: Floats
    estimation_cost: float


def backup(
    step: Step, gamma: float, later: Quadratic, kalman: KalmanFilter | None = None
) -> tuple[Quadratic, Feedback]:
    """The least cost of one step followed by `later`, and the feedback that attains it."""
    return _with_affine_terms(step, gamma, later, _quadratic_part(step, gamma * later.P, kalman))


def backward(
    problem: LQRProblem, value: Quadratic, kalman: KalmanFilter | None = None
) -> Iterator[tuple[Quadratic, Feedback]]:
    """The value and the feedback with 1, 2, ... steps to go before `value` is paid; for ever without a horizon."""
    gamma, horizon = problem.criterion.gamma, problem.criterion.horizon
    # A free input may take up to one step per state to null what the final cost sees.
    reviews = (0, len(value.P)) if value.P.any() else (0,)
    times = count() if horizon is None else reversed(range(horizon))
    settled: tuple[object, ...] = ()  # the matrices under which P has stopped changing
    for done, t in enumerate(times):
        step, later = problem.stage(t), value
        if done in reviews:
            subspaces = never_observed(problem, range(horizon or 1), later)
            for_P, for_p = (subspaces[0].projector, subspaces[1].projector) if subspaces else (None, None)
        if not (settled and all(map(is_, settled, step, strict=False))):
            part = _quadratic_part(step, gamma * later.P, kalman, for_P)
            size = diagonal_roots(part.P)
            settled = step[:5] if done % 4 == 0 and _is_same(part.P, later.P, size * size[:, None]) else ()
        value, feedback = _with_affine_terms(step, gamma, later, part)
        if for_p is not None:
            value = value._replace(p=value.p @ for_p)
        yield value, feedback
        if settled and not problem.time_varying and _is_same(value.p, later.p, abs(value.p)):
            per_step = _with_affine_terms(step, gamma, value._replace(constant=0.0), part)[0].constant
            for _ in times:  # only the constant still changes
                value = Quadratic(value.P, value.p, gamma * value.constant + per_step)
                yield value, feedback


def never_observed(problem: LQRProblem, times: Iterable[float], final: Quadratic) -> tuple[Unobservable, ...]:
    """The subspaces that P, and that both P and p, are blind to at all these times, if there are any."""
    first = counted = Regulator.of(problem.stage(0))
    if first.cost_is_definite or not len(unobservable_subspace(first, final.P).states):
        return ()
    weights, linear = np.zeros_like(first.weights), np.pad(np.outer(final.p, final.p), (0, len(first.R)))
    for step in map(problem.stage, times if problem.time_varying else [0]):
        if not all(map(is_, counted[:5], step, strict=False)):
            counted = Regulator.of(step)
            if not (all(map(np.array_equal, first[:2], step[:2], strict=True)) and counted.cost_is_semidefinite):
                return ()
            weights += counted.weights
        for row in (np.concatenate([step.q, step.r]), np.concatenate([0 * step.q, step.target @ step.N])):
            linear += row * row[:, None]
    return unobservable_subspace(first, final.P, weights), unobservable_subspace(first, final.P, weights, linear)


def _quadratic_part(
    step: Step, ahead: Floats, kalman: KalmanFilter | None, projector: Floats | None = None
) -> _QuadraticPart:
    """`ahead` is the next step's P, discounted. The projector drops the states that P cannot see."""
    regulator = Regulator.of(step)
    K, hessian = best_gain(regulator, ahead)
    (loop, cost), (loop_size, cost_size) = regulator.closed_loop(K), regulator.closed_loop_sizes(K)
    size = cost_size + diagonal_roots(ahead) @ (abs(loop) + ROUNDING**0.5 * loop_size)
    P = cost + loop.T @ ahead @ loop
    if projector is not None:
        P, size = projector.T @ P @ projector, size @ abs(projector)
    P = _without_rounding(finite(symmetric(P)), size)
    return _QuadraticPart(K, hessian, P, hessian.estimation_cost(K, kalman.Sigma) if kalman else 0.0)


def _without_rounding(P: Floats, size: Floats) -> Floats:
    """What cancels to rounding is made 0, or a later step would read it as a cost and break a tie by it."""
    size = np.where(size > 1e-150, size, largest(P) ** 0.5 or 1)
    scaled = P / size / size[:, None]
    with suppress(np.linalg.LinAlgError):
        np.linalg.cholesky(scaled - ROUNDING * np.eye(len(P)))
        return P
    strengths, axes = np.linalg.eigh(scaled)
    P = P - symmetric((axes * np.where(abs(strengths) < 8 * EPS, strengths, 0)) @ axes.T * size * size[:, None])
    scaled = abs(P / size / size[:, None])
    kept = (scaled.diagonal() > 8 * EPS) | (scaled.max(axis=0) > 1e-7)
    return P * kept * kept[:, None]


def _with_affine_terms(step: Step, gamma: float, later: Quadratic, part: _QuadraticPart) -> tuple[Quadratic, Feedback]:
    (A, B, Q, _, _, q, r, c, W, target, constant_cost, _), (K, hessian, P, estimation_cost) = step, part
    gradient, weighted = gamma * (later.P @ c + later.p), Q @ target
    slope = r + gradient @ B
    if hessian.null.size:
        hessian.require_in_range(slope, abs(r) + (abs(later.P) @ abs(c) + abs(later.p)) @ abs(B))
    k = hessian.solve(slope)
    p = q - weighted + gradient @ A - slope @ K
    ahead = gamma * (later.constant + later.p @ c + np.vdot(later.P, W)) + gradient @ c
    constant = constant_cost + target @ weighted + ahead - slope @ k + estimation_cost
    finite(p + constant)
    return Quadratic(P, p, float(constant)), Feedback(K, k)


def _is_same(new: Floats, old: Floats, size: Floats) -> bool:
    return bool((abs(new - old) <= 8 * EPS * size).all())
