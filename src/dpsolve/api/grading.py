"""Marking submitted values and policies."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from dpsolve.api.checks import options_for
from dpsolve.api.types import MethodOptions
from dpsolve.errors import InputError

if TYPE_CHECKING:
    from dpsolve.analysis.grading import Grading


def grade(
    problem: Any,
    values: Any = None,
    policy: Any = None,
    *,
    submissions: Mapping[str, Mapping[str, Any]] | Iterable[tuple[str, Mapping[str, Any]]] | None = None,
    within: float | None = None,
    **options: Unpack[MethodOptions],
) -> "Grading":
    """Check values, a policy or both; or many `submissions`, as {name: {"values": ..., "policy": ...}}.

    The result has `passed`, and `verdicts` with one for each submission. `iterations=K` asks for V_K.
    """
    from dpsolve.analysis import grading
    from dpsolve.analysis.grading import Submission
    from dpsolve.analysis.lqr import grading as lqr_grading

    chosen = options_for(problem, **options)
    if within is not None and not (isinstance(within, Real) and 0 <= within < math.inf):
        raise InputError(f"within must be a number of at least 0, not {within!r}")
    named = list(submissions.items() if isinstance(submissions, Mapping) else submissions or ())
    if values is not None or policy is not None:
        named.append(("submission", {"values": values, "policy": policy}))
    readers = {"values": partial(_values, problem), "policy": partial(_policy, problem, strict=False)}
    for name, parts in named:
        if not isinstance(parts, Mapping) or not parts or not parts.keys() <= readers.keys():
            raise InputError(f"the submission '{name}' must be a mapping with 'values', 'policy' or both")
    listed = [
        Submission(str(name), *(_later(read, parts.get(part)) for part, read in readers.items()))
        for name, parts in named
    ]
    if not any(submission.values or submission.policy for submission in listed):
        raise InputError("there is nothing to grade", "Give --values, --policy or both.")
    return (lqr_grading if problem.kind == "lqr" else grading).grade(problem, listed, within, chosen)


def _policy(problem: Any, given: Any, strict: bool = True) -> Any:
    if problem.kind == "lqr":
        from dpsolve.submissions.gains import read_gains

        return read_gains(problem, given, Path(), strict)
    from dpsolve.submissions.policy import read_policy

    return read_policy(problem, given, Path(), strict=strict)


def _values(problem: Any, given: Any) -> Any:
    if problem.kind == "lqr":
        from dpsolve.submissions.gains import read_matrices

        return read_matrices(problem, given, Path(), "--values", "Pp")
    from dpsolve.submissions.values import read_tables

    return read_tables(problem, given, Path(), "--values")


def _later(read: Callable[[Any], Any], given: Any) -> Callable[[], Any] | None:
    """A part is None if it is not asked for, and an error if it is known to be missing."""

    def part() -> Any:
        if isinstance(given, InputError):
            raise given
        return read(given)

    return None if given is None else part
