"""Marking submitted values and policies."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

from dpsolve.api.checks import is_real, options_for
from dpsolve.api.families import family_of
from dpsolve.api.types import MethodOptions
from dpsolve.errors import InputError

if TYPE_CHECKING:
    from dpsolve.analysis.grading import Grading
    from dpsolve.model.lqr import LQRProblem
    from dpsolve.model.problem import Problem


def grade(
    problem: Problem | LQRProblem,
    values: Any = None,
    policy: Any = None,
    *,
    submissions: Mapping[str, Mapping[str, Any]] | Iterable[tuple[str, Mapping[str, Any]]] | None = None,
    within: float | None = None,
    **options: Unpack[MethodOptions],
) -> Grading:
    """Check values, a policy or both; or many `submissions`, as {name: {"values": ..., "policy": ...}}.

    The result has `passed`, and `verdicts` with one for each submission. `iterations=K` asks for V_K.
    """
    from dpsolve.analysis.grading import Submission

    family, chosen = family_of(problem), options_for(problem, **options)
    if within is not None and not (is_real(within) and 0 <= within < math.inf):
        raise InputError(f"within must be a number of at least 0, not {within!r}")
    named = list(submissions.items() if isinstance(submissions, Mapping) else submissions or ())
    if values is not None or policy is not None:
        named.append(("submission", {"values": values, "policy": policy}))
    readers = {"values": family.submitted_values, "policy": family.submitted_policy}
    listed = []
    for name, parts in named:
        if not isinstance(parts, Mapping) or not parts or not parts.keys() <= readers.keys():
            raise InputError(f"the submission '{name}' must be a mapping with 'values', 'policy' or both")
        later = {key: partial(_read, readers[key], problem, part) for key, part in parts.items() if part is not None}
        listed.append(Submission(str(name), later.get("values"), later.get("policy")))
    if not any(submission.values or submission.policy for submission in listed):
        raise InputError("there is nothing to grade", "Give --values, --policy or both.")
    return family.grade(problem, listed, within, chosen)


def _read(read: Callable[[Any, Any], Any], problem: Any, given: Any) -> Any:
    """`given` is an error if the part is known to be missing. Whatever goes wrong, only this submission fails."""
    if isinstance(given, InputError):
        raise given
    try:
        return read(problem, given)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"this cannot be read ({type(error).__name__})") from error
