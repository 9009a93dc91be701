"""A problem under a given law: one that has no inputs left, and so is solved like any other."""

from dataclasses import replace
from functools import cache

import numpy as np

from dpsolve.control.regulator import Regulator, cleaned
from dpsolve.model.lqr import Law, LQRProblem, Step


def under_law(problem: LQRProblem, law: Law) -> LQRProblem:
    close = cache(lambda t: _closed(problem.stage(t), law))
    return replace(problem, stage=lambda t: close(t if problem.time_varying else 0), stabilize=False)


def _closed(step: Step, law: Law) -> Step:
    (K, k), regulator = law, Regulator.of(step)
    (loop, cost), (loop_size, cost_size) = regulator.under(K), regulator.sizes_under(K)
    loop, cost = cleaned(loop, loop_size), cleaned(cost, np.outer(cost_size, cost_size))
    # The cost is still measured from the target, where the law gives u.
    x, u = step.target, law(step.target)
    q = step.q + step.N @ u - K.T @ (step.R @ u + x @ step.N + step.r)
    q = cleaned(q, abs(step.q) + abs(step.N) @ abs(u) + abs(K.T) @ (abs(step.R) @ abs(u) + abs(step.r)))
    fee, none = float(step.cost(x, u) - 2 * q @ x), step.B[:, :0]
    return Step(loop, none, cost, none[:0], none, q, k[:0], step.c - step.B @ k, step.W, x, fee)
