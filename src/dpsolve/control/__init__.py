"""Linear systems with quadratic costs."""

import numpy as np

from dpsolve.control import methods
from dpsolve.errors import InputError
from dpsolve.model.lqr import LQRProblem, LQRSolution
from dpsolve.model.options import Options


def solve(problem: LQRProblem, options: Options) -> LQRSolution:
    method, has_horizon = options.chosen_method, problem.criterion.horizon is not None
    valid = ("auto", "vi") if has_horizon else ("auto", "vi", "pi")
    if method not in valid:
        cause = f"the method '{method}' does not apply to an lqr problem{' with a horizon' if has_horizon else ''}"
        raise InputError(cause, f"Use {' or '.join(valid)}: vi is the Riccati recursion.")
    with np.errstate(all="ignore"):  # an overflow is caught where it shows, and named
        return methods.over_horizon(problem, options) if has_horizon else methods.for_ever(problem, options)
