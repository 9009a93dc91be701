"""The Riccati recursion: backward induction on V(x) = x'Px + 2p'x + constant."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from dpsolve.model.arrays import EPS, Floats
from dpsolve.model.lqr import Law, LQRProblem, Quadratic, Step
from dpsolve.solvers.lqr.hidden import hidden_from
from dpsolve.solvers.lqr.regulator import Regulator, best_gain, cost_under, diagonal_roots, finite, symmetric


def backup(step: Step, gamma: float, later: Quadratic) -> tuple[Quadratic, Law]:
    """The least cost of one step followed by `later`, and the law that attains it."""
    A, B, Q, R, N, q, r, c, W, target, _ = step
    regulator, ahead = Regulator(A, B, Q, R, N), Quadratic(gamma * later.P, gamma * later.p, gamma * later.constant)
    K, curvature = best_gain(regulator, ahead.P)
    P = cost_under(regulator, K, ahead.P)
    noise = float(np.vdot(ahead.P, W))
    if not (ahead.p.any() or q.any() or r.any() or c.any() or target.any()):
        return Quadratic(P, q, ahead.constant + noise + step.fee), Law(K, r)

    pull = ahead.P @ c + ahead.p
    slope = r + pull @ B
    if curvature.flat.size:
        curvature.require_level(slope, abs(r) + (abs(ahead.P) @ abs(c) + abs(ahead.p)) @ abs(B))
    k = curvature.solve(slope)
    p = q - Q @ target + pull @ A - slope @ K
    constant = step.cost(0 * q, -k) + ahead(c - B @ k) + noise
    return Quadratic(P, finite(p), float(finite(constant))), Law(K, k)


def backward(problem: LQRProblem, value: Quadratic) -> Iterator[tuple[Quadratic, Law]]:
    """The value and the law with 1, 2, ... steps to go before `value` is paid; for ever without a horizon."""
    gamma, horizon = problem.criterion.gamma, problem.criterion.horizon
    quadratic, linear = _projectors(problem, value)
    times = count() if horizon is None else reversed(range(horizon))
    for t in times:
        later = value
        value, law = backup(problem.stage(t), gamma, later)
        if quadratic is not None:
            p = value.p if linear is None else value.p @ linear
            value = Quadratic(symmetric(quadratic.T @ value.P @ quadratic), p, value.constant)
        yield value, law
        if t % 8 == 0 and not problem.time_varying and _is_same(value, later):
            break
    else:
        return
    per_step = backup(problem.stage(0), gamma, value._replace(constant=0.0))[0].constant
    for _ in times:  # only the constant still changes
        value = Quadratic(value.P, value.p, gamma * value.constant + per_step)
        yield value, law


def _is_same(value: Quadratic, later: Quadratic) -> bool:
    size = diagonal_roots(value.P)
    same_P = (abs(value.P - later.P) <= 2 * EPS * size * size[:, None]).all()
    return bool(same_P and (abs(value.p - later.p) <= 2 * EPS * abs(value.p)).all())


def _projectors(problem: LQRProblem, final: Quadratic) -> tuple[Floats | None, Floats | None]:
    """What keeps P, and p, clear of the states that they never see, where there are any."""
    first = Regulator.of(problem.stage(0))
    if _sees_everything(first.weights) or not len(hidden_from(first, final.P).states):
        return None, None
    n = len(first.A)
    weights, linear = np.zeros_like(first.weights), np.zeros_like(first.weights)
    for step in map(problem.stage, range(problem.criterion.horizon or 1) if problem.time_varying else [0]):
        if not (np.array_equal(step.A, first.A) and np.array_equal(step.B, first.B)):
            return None, None
        weights += Regulator.of(step).weights
        for row in (np.hstack([step.q, step.r]), np.hstack([np.zeros(n), step.target @ step.N])):
            linear += np.outer(row, row)
    quadratic = hidden_from(first, final.P, weights)
    return quadratic.projector, hidden_from(first, final.P, weights, linear).projector


def _sees_everything(weights: Floats) -> bool:
    size = diagonal_roots(weights)
    return bool(size.all() and abs(np.linalg.eigvalsh(weights / size / size[:, None])).min() > 1e-8)
