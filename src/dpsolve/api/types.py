"""Types of the public functions' arguments and results."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypedDict


class SolveOptions(TypedDict, total=False):
    """The options of `dpsolve run`, but for the method. None means not given."""

    tol: float | None
    rtol: float | None
    iterations: int | None
    stop_change: float | None
    max_iter: int | None
    init: Any
    init_policy: Any
    operator: str | None
    distributed: bool
    threads: int | None
    trace: bool
    exact: bool
    reference: Any


class MethodOptions(SolveOptions, total=False):
    method: str | None


Params = Mapping[str, Any]

if TYPE_CHECKING:
    from dpsolve.analysis.evaluation import Evaluation
    from dpsolve.analysis.explanation import Explanation
    from dpsolve.analysis.lqr.evaluation import LQREvaluation
    from dpsolve.analysis.lqr.explanation import LQRExplanation
    from dpsolve.analysis.lqr.turnpike import LQRTurnpike
    from dpsolve.analysis.turnpike.result import Turnpike
    from dpsolve.model.lqr import LQRProblem, LQRSolution
    from dpsolve.model.problem import Problem
    from dpsolve.model.solution import Solution

    # A file's kind is known only once it is read. A union would reject `solve(load(f)).values` as well as `.K`, so
    # for a type checker what comes from a file has the attributes of both families.
    class LoadedProblem(Problem, LQRProblem): ...  # type: ignore[misc]

    class LoadedSolution(Solution, LQRSolution): ...  # type: ignore[misc]

    class LoadedEvaluation(Evaluation, LQREvaluation): ...  # type: ignore[misc]

    class LoadedExplanation(Explanation, LQRExplanation): ...  # type: ignore[misc]

    class LoadedTurnpike(Turnpike, LQRTurnpike): ...  # type: ignore[misc]
