"""Models to solutions."""

from typing import Any

from dpsolve import jit
from dpsolve.model.options import Options


def solve(problem: Any, options: Options) -> Any:
    """Solve a problem of any kind, importing only the solver that it needs."""
    if problem.kind == "lqr":
        from dpsolve.solvers import lqr

        return lqr.solve(problem, options)
    from dpsolve.solvers import driver

    with jit.threads(options.threads):
        return driver.solve(problem, options)
