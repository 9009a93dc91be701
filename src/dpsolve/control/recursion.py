"""The Riccati recursion: backward induction on V(x) = x'Px + 2p'x + constant."""

from collections.abc import Iterator
from itertools import count
from operator import is_
from typing import NamedTuple

import numpy as np

from dpsolve.control.regulator import Curvature, Regulator, best_gain, cost_under, diagonal_roots, finite
from dpsolve.control.unobservable import hidden_from
from dpsolve.model.arrays import EPS, Floats
from dpsolve.model.lqr import Law, LQRProblem, Quadratic, Step


class Gain(NamedTuple):
    """The part of a step that only the quadratic terms decide."""

    K: Floats
    curvature: Curvature
    P: Floats


def backup(step: Step, gamma: float, later: Quadratic) -> tuple[Quadratic, Law]:
    """The least cost of one step followed by `later`, and the law that attains it."""
    return _with_offsets(step, gamma, later, _gain(step, gamma * later.P))


def backward(problem: LQRProblem, value: Quadratic) -> Iterator[tuple[Quadratic, Law]]:
    """The value and the law with 1, 2, ... steps to go before `value` is paid; for ever without a horizon."""
    gamma, horizon = problem.criterion.gamma, problem.criterion.horizon
    # A free input may take up to one step per state to hide what the final cost sees.
    looks = (0, len(value.P)) if value.P.any() else (0,)
    times = count() if horizon is None else reversed(range(horizon))
    settled: tuple[Floats, ...] = ()  # the matrices under which P has stopped changing
    for done, t in enumerate(times):
        step, later = problem.stage(t), value
        if done in looks:
            quadratic, linear = _projectors(problem, later)
        if not (settled and all(map(is_, settled, step))):
            gain = _gain(step, gamma * later.P, quadratic)
            size = diagonal_roots(gain.P)
            settled = Regulator.of(step) if done % 4 == 0 and _is_same(gain.P, later.P, size * size[:, None]) else ()
        value, law = _with_offsets(step, gamma, later, gain)
        if linear is not None:
            value = value._replace(p=value.p @ linear)
        yield value, law
        if settled and not problem.time_varying and _is_same(value.p, later.p, abs(value.p)):
            per_step = _with_offsets(step, gamma, value._replace(constant=0.0), gain)[0].constant
            for _ in times:  # only the constant still changes
                value = Quadratic(value.P, value.p, gamma * value.constant + per_step)
                yield value, law


def _gain(step: Step, ahead: Floats, projector: Floats | None = None) -> Gain:
    regulator = Regulator.of(step)
    K, curvature = best_gain(regulator, ahead)
    return Gain(K, curvature, cost_under(regulator, K, ahead, projector))


def _with_offsets(step: Step, gamma: float, later: Quadratic, gain: Gain) -> tuple[Quadratic, Law]:
    (A, B, Q, _, _, q, r, c, W, target, fee), (K, curvature, P) = step, gain
    pull, weighted = gamma * (later.P @ c + later.p), Q @ target
    slope = r + pull @ B
    if curvature.flat.size:
        curvature.require_level(slope, abs(r) + (abs(later.P) @ abs(c) + abs(later.p)) @ abs(B))
    k = curvature.solve(slope)
    p = q - weighted + pull @ A - slope @ K
    ahead = gamma * (later.constant + later.p @ c + np.vdot(later.P, W)) + pull @ c
    constant = fee + target @ weighted + ahead - slope @ k
    finite(p + constant)
    return Quadratic(P, p, float(constant)), Law(K, k)


def _is_same(new: Floats, old: Floats, size: Floats) -> bool:
    return bool((abs(new - old) <= 8 * EPS * size).all())


def _projectors(problem: LQRProblem, final: Quadratic) -> tuple[Floats | None, Floats | None]:
    """What keeps P, and p, clear of the states that they never see, where there are any."""
    first = Regulator.of(problem.stage(0))
    if first.cost_is_definite or not len(hidden_from(first, final.P).states):
        return None, None
    n = len(first.A)
    weights, linear = np.zeros_like(first.weights), np.pad(np.outer(final.p, final.p), (0, len(first.R)))
    counted = first
    for step in map(problem.stage, range(problem.criterion.horizon or 1) if problem.time_varying else [0]):
        if not all(map(is_, counted, step)):
            counted = Regulator.of(step)
            if not (all(map(np.array_equal, first[:2], step[:2])) and counted.cost_is_semidefinite):
                return None, None
            weights += counted.weights
        for row in (np.concatenate([step.q, step.r]), np.concatenate([np.zeros(n), step.target @ step.N])):
            linear += row * row[:, None]
    return hidden_from(first, final.P, weights).projector, hidden_from(first, final.P, weights, linear).projector
