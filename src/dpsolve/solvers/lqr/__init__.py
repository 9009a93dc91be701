"""Linear systems with quadratic costs."""

from dataclasses import replace
from functools import cache

import numpy as np

from dpsolve.errors import InputError
from dpsolve.model.lqr import Law, LQRProblem, LQRSolution, Step
from dpsolve.model.options import KEEP_ALL, Keep, Options
from dpsolve.solvers.lqr import methods
from dpsolve.solvers.lqr.regulator import Regulator, cleaned


def solve(problem: LQRProblem, options: Options) -> LQRSolution:
    method, has_horizon = options.chosen_method, problem.criterion.horizon is not None
    valid = ("auto", "vi") if has_horizon else ("auto", "vi", "pi")
    if method not in valid:
        cause = f"The method '{method}' does not apply to an lqr problem{' with a horizon' if has_horizon else ''}."
        raise InputError(cause, f"Use {' or '.join(valid)}: vi is the Riccati recursion.")
    with np.errstate(all="ignore"):  # an overflow is caught where it shows, and named
        return methods.over_horizon(problem, options) if has_horizon else methods.for_ever(problem, options)


def evaluate(problem: LQRProblem, law: Law, keep: Keep = KEEP_ALL) -> LQRSolution:
    """The exact cost of using one law at every step: the answer to a problem that has no inputs left."""
    close = cache(lambda t: _closed(problem.stage(t), law))
    closed = replace(problem, stage=lambda t: close(t if problem.time_varying else 0), stabilize=False)
    found = solve(closed, Options(keep=keep))
    stages = tuple(stage._replace(law=law) if stage.law else stage for stage in found.stages)
    return replace(found, problem=problem, method="given", K=law.K, k=law.k, stages=stages, trace=(), strategy="")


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
