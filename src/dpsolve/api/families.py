"""The one place where finite and linear-quadratic problems part ways."""

from typing import Any, Protocol

from dpsolve.errors import InputError
from dpsolve.model.options import Options
from dpsolve.model.problem import Problem
lazy from dpsolve.analysis.grading import Grading
lazy from dpsolve.analysis.simulation.plan import Plan
lazy from dpsolve.api import finite, linear
lazy from dpsolve.model.lqr import LQRProblem


class Family(Protocol):
    """What the modules `finite` and `linear` each provide. States, policies and values come as the user gave them."""

    def solve(self, problem: Any, options: Options) -> Any: ...

    def evaluate(self, problem: Any, policy: Any, options: Options) -> Any: ...

    def explain(self, problem: Any, state: Any, policy: Any, options: Options) -> Any: ...

    def simulate(self, problem: Any, policy: Any, start: Any, plan: Plan, options: Options) -> Any: ...

    def turnpike(self, problem: Any, options: Options) -> Any: ...

    def grade(self, problem: Any, submissions: Any, within: float | None, options: Options) -> Grading: ...

    def submitted_values(self, problem: Any, given: Any) -> Any: ...

    def submitted_policy(self, problem: Any, given: Any) -> Any: ...


def family_of(problem: object) -> Family:
    if isinstance(problem, Problem):
        return finite
    if isinstance(problem, LQRProblem):
        return linear
    raise InputError(f"a problem was expected, not a {type(problem).__name__}", "Read a file with dpsolve.load.")
