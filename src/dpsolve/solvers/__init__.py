"""Finite problems to certified solutions."""

import numpy as np

from dpsolve import jit
from dpsolve.model.options import Options
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Solution


def solve(problem: Problem, options: Options) -> Solution:
    # The driver is also used for linear-quadratic problems, which need none of these.
    from dpsolve.solvers import dispatch, finite_horizon, infinite_horizon, translation

    dispatch.check_method(problem.criterion.name, options.chosen_method)
    problem = translation.with_operator(problem, options)
    # Overflow is found by looking at the results, and reported in words.
    with jit.threads(options.threads), np.errstate(over="ignore", invalid="ignore"):
        solver = infinite_horizon if problem.criterion.horizon is None else finite_horizon
        if options.checkpoint is None:
            return solver.solve(problem, options)
        from dpsolve.solvers.checkpoint import Checkpoint

        checkpoint = Checkpoint(options.checkpoint, problem, options)
        with checkpoint.saving():
            return solver.solve(problem, options, checkpoint)
