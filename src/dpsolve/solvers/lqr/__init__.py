"""Linear systems with quadratic costs."""

from dataclasses import replace

import numpy as np

from dpsolve.errors import InputError
from dpsolve.model.lqr import Law, LQRProblem, LQRSolution
from dpsolve.model.options import KEEP_ALL, Keep, Options
from dpsolve.solvers.lqr import methods
from dpsolve.solvers.lqr.closed import under_law


def solve(problem: LQRProblem, options: Options) -> LQRSolution:
    method, has_horizon = options.chosen_method, problem.criterion.horizon is not None
    valid = ("auto", "vi") if has_horizon else ("auto", "vi", "pi")
    if method not in valid:
        cause = f"The method '{method}' does not apply to an lqr problem{' with a horizon' if has_horizon else ''}."
        raise InputError(cause, f"Use {' or '.join(valid)}: vi is the Riccati recursion.")
    with np.errstate(all="ignore"):  # an overflow is caught where it shows, and named
        return methods.over_horizon(problem, options) if has_horizon else methods.for_ever(problem, options)


def evaluate(problem: LQRProblem, law: Law, keep: Keep = KEEP_ALL) -> LQRSolution:
    """The exact cost of using one law at every step."""
    with np.errstate(all="ignore"):
        found = solve(under_law(problem, law), Options(keep=keep))
    stages = tuple(stage._replace(law=law) if stage.law else stage for stage in found.stages)
    return replace(found, problem=problem, method="given", K=law.K, k=law.k, stages=stages, trace=(), strategy="")
