"""Dynamic programming and optimal control: finite MDPs with a true error bound, and linear-quadratic regulators."""

from dpsolve.errors import InputError, InputWarning, NoAnswerError
from dpsolve.model.display import Displayed
lazy from dpsolve.api.chains import chain
lazy from dpsolve.api.grading import grade
lazy from dpsolve.api.learning import learn
lazy from dpsolve.api.policies import evaluate, explain, simulate
lazy from dpsolve.api.problems import from_arrays, from_gymnasium, from_pairs, load, lqr
lazy from dpsolve.api.showing import plot, render
lazy from dpsolve.api.solving import solve
lazy from dpsolve.api.studies import compare, thresholds, turnpike
lazy from dpsolve.model.lqr import LQRProblem, LQRSolution
lazy from dpsolve.model.problem import Problem
lazy from dpsolve.model.solution import Solution
lazy from dpsolve.report import for_notebook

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


def __dir__() -> list[str]:
    return __all__


def _to_html(record: Displayed) -> str:
    return for_notebook(record)


Displayed.to_html = _to_html
