"""Solving a problem."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, overload

from dpsolve.api.checks import options_for, stated
from dpsolve.api.families import family_of
from dpsolve.api.types import SolveOptions

if TYPE_CHECKING:
    from dpsolve.api.types import LoadedProblem, LoadedSolution
    from dpsolve.model.lqr import LQRProblem, LQRSolution
    from dpsolve.model.problem import Problem
    from dpsolve.model.solution import Solution

type _File = str | Path | None


@overload
def solve(
    problem: LoadedProblem, method: str | None = None, *, checkpoint: _File = None, **options: Unpack[SolveOptions]
) -> LoadedSolution: ...
@overload
def solve(
    problem: Problem, method: str | None = None, *, checkpoint: _File = None, **options: Unpack[SolveOptions]
) -> Solution: ...
@overload
def solve(
    problem: LQRProblem, method: str | None = None, *, checkpoint: _File = None, **options: Unpack[SolveOptions]
) -> LQRSolution: ...
def solve(problem: Any, method: str | None = None, *, checkpoint: _File = None, **options: Unpack[SolveOptions]) -> Any:
    """The optimal values and policy: a `Solution`, or an `LQRSolution`.

    The keywords are the options of `dpsolve run`: `tol`, `rtol`, `iterations`, `stop_change`, `max_iter`, `init`,
    `init_policy`, `operator`, `distributed` and `threads`; `trace=True` keeps every iteration and stage, and with
    `exact=True` the result has `fractions`. Raises `NoAnswerError` if the problem has
    no answer or none could be certified.

    With `checkpoint`, the iterate is saved in that file from time to time, and a later call resumes from it.
    """
    problem = stated(problem, options.pop("exact", False))
    checked = options_for(problem, method=method, **options)
    return family_of(problem).solve(
        problem, checked._replace(checkpoint=None if checkpoint is None else Path(checkpoint))
    )
