"""Dynamic programming and optimal control: finite MDPs with a true error bound, and linear-quadratic regulators."""

from typing import TYPE_CHECKING

from dpsolve.errors import InputError, InputWarning, NoAnswerError
from dpsolve.model.display import Displayed

__all__ = [
    "InputError",
    "InputWarning",
    "LQRProblem",
    "LQRSolution",
    "NoAnswerError",
    "Problem",
    "Solution",
    "chain",
    "compare",
    "evaluate",
    "explain",
    "from_arrays",
    "from_gymnasium",
    "from_pairs",
    "grade",
    "learn",
    "load",
    "lqr",
    "plot",
    "render",
    "simulate",
    "solve",
    "thresholds",
    "turnpike",
]

if TYPE_CHECKING:
    from dpsolve.api.chains import chain
    from dpsolve.api.grading import grade
    from dpsolve.api.learning import learn
    from dpsolve.api.policies import evaluate, explain, simulate
    from dpsolve.api.problems import from_arrays, from_gymnasium, from_pairs, load, lqr
    from dpsolve.api.showing import plot, render
    from dpsolve.api.solving import solve
    from dpsolve.api.studies import compare, thresholds, turnpike
    from dpsolve.model.lqr import LQRProblem, LQRSolution
    from dpsolve.model.problem import Problem
    from dpsolve.model.solution import Solution
else:

    def __getattr__(name: str) -> object:
        """Imports the interface on first use, so that the command line loads only what its command needs."""
        if name not in __all__:
            raise AttributeError(f"module 'dpsolve' has no attribute {name!r}")
        from dpsolve.api import chains, grading, learning, policies, problems, showing, solving, studies
        from dpsolve.model import lqr, problem, solution

        homes = chains, grading, learning, policies, problems, showing, solving, studies, lqr, problem, solution
        return next(getattr(home, name) for home in homes if hasattr(home, name))


def __dir__() -> list[str]:
    return __all__


def _to_html(record: Displayed) -> str:
    from dpsolve.report import for_notebook

    return for_notebook(record)


Displayed.to_html = _to_html
