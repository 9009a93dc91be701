"""Solving a problem."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Unpack, overload

from dpsolve.api.checks import options_for, stated
from dpsolve.api.families import family_of
from dpsolve.api.types import SolveOptions
from dpsolve.errors import InputError
from dpsolve.model.options import Options
from dpsolve.model.problem import Problem
lazy from dpsolve.analysis.fractions import amended
lazy from dpsolve.analysis.occupancy import with_occupancy
lazy from dpsolve.analysis.reference import relative
lazy from dpsolve.api.types import LoadedProblem, LoadedSolution
lazy from dpsolve.model.lqr import LQRProblem, LQRSolution
lazy from dpsolve.model.solution import Solution
lazy from dpsolve.submissions.naming import read_state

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
    `init_policy`, `reference`, `operator`, `distributed` and `threads`; `trace=True` keeps every iteration and stage,
    and with `exact=True` the result has `fractions`. Raises `NoAnswerError` if the problem has no answer or none could
    be certified.

    With `checkpoint`, the iterate is saved in that file from time to time, and a later call resumes from it.
    """
    problem = stated(problem, options.pop("exact", False))
    reference = options.pop("reference", None)
    checked = options_for(problem, method=method, **options)
    if checkpoint is not None:
        if not isinstance(problem, Problem):
            raise InputError("--checkpoint is for finite problems, and this one is linear-quadratic", "Leave it out.")
        checked = checked._replace(checkpoint=Path(checkpoint))
    solution = from_reference(family_of(problem).solve, problem, checked, reference)
    return amended(solution, with_occupancy) if solution.method == "lp" else solution


def from_reference(ask: Callable[[Any, Options], Any], problem: Any, options: Options, reference: Any) -> Any:
    """The result of `ask`, with a bias that is 0 in the reference state if one is given."""
    if reference is None:
        return ask(problem, options)
    if not (isinstance(problem, Problem) and problem.criterion.average):
        cause = "--reference fixes a bias by state, which only the average criterion of a finite problem has"
        raise InputError(cause, "Add --average, or leave it out.")
    if options.distributed:
        raise InputError("--reference cannot be combined with --distributed", "Subtract that state's value afterwards.")
    return relative(ask, read_state(problem.states, reference, "--reference"), problem, options)
