"""Finite problems to certified solutions."""

from dpsolve import jit
from dpsolve.model.options import Options
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Solution


def solve(problem: Problem, options: Options) -> Solution:
    from dpsolve.solvers import driver

    with jit.threads(options.threads):
        return driver.solve(problem, options)
