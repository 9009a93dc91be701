"""Marking submitted values and policies."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from dpsolve.api.checks import is_real, options_for, settings_for
from dpsolve.api.families import family_of
from dpsolve.api.types import MethodOptions
from dpsolve.api.variants import Variants
from dpsolve.errors import InputError, NoAnswerError
from dpsolve.model.options import Options
from dpsolve.model.settings import Settings
lazy from dpsolve.analysis.grading import Grading, Submission
lazy from dpsolve.model.lqr import LQRProblem
lazy from dpsolve.model.problem import Problem
lazy from dpsolve.submissions.roster import Student, read_roster


def grade(
    problem: Problem | LQRProblem | str | Path,
    values: Any = None,
    policy: Any = None,
    *,
    submissions: Mapping[str, Mapping[str, Any]] | Iterable[tuple[str, Mapping[str, Any]]] | None = None,
    roster: str | Path | None = None,
    within: float | None = None,
    root: str | Path | None = None,
    **options: Unpack[MethodOptions],
) -> Grading:
    """Check values, a policy or both; or many `submissions`, as {name: {"values": ..., "policy": ...}}.

    A `roster` is a CSV file with a row for each student: a name, params, and files. With it, `problem` is a file,
    and `root` is as in `load`. The result has `passed`, and `verdicts` with one for each submission.
    `iterations=K` asks for V_K.
    """
    named = list(submissions.items() if isinstance(submissions, Mapping) else submissions or ())
    if values is not None or policy is not None:
        named.append(("submission", {"values": values, "policy": policy}))
    if roster is not None:
        refuse_beside_roster(bool(named))
        return grade_roster(Variants(problem, root), Settings(), Path(roster), within, partial(options_for, **options))
    loaded: Any = problem  # a file is refused here, as by the other functions
    return _grade(loaded, named, within, options_for(loaded, **options))


def refuse_beside_roster(has_submissions: bool) -> None:
    if has_submissions:
        raise InputError("--roster names the submissions itself", "Leave out --values and --policy.")


def grade_roster(
    models: Variants, settings: Settings, roster: Path, within: float | None, options: Callable[[Any], Options]
) -> Grading:
    """Mark each student against the variant in their row. Each variant is solved once."""
    _check_within(within)
    students = read_roster(roster, list(models.file.spec.params if models.file else models.build(settings).params))
    rows: dict[tuple[Any, ...], list[int]] = {}
    for row, student in enumerate(students):
        rows.setdefault((*student.params.items(), None, *student.criterion.items()), []).append(row)
    gradings, verdicts = [], {}
    for alike in rows.values():
        first = students[alike[0]]
        try:
            problem = models.build(_settings_of(first, settings))
            named = [(students[row].name, students[row].parts) for row in alike]
            gradings.append(_grade(problem, named, within, options(problem)))
        except InputError as error:
            cause = f"in the variant of {first.name.shown}: {error.cause}"
            raise InputError(cause, error.hint, error.place or first.name.place, error.others) from None
        except NoAnswerError as failure:
            raise NoAnswerError(f"in the variant of {first.name.shown}: {failure}") from None
        for row, verdict in zip(alike, gradings[-1].verdicts, strict=True):
            verdicts[row] = verdict._replace(variant={**first.params, **first.criterion})
    widest = max(grading.within for grading in gradings)
    return replace(gradings[0], within=widest, verdicts=tuple(verdicts[row] for row in sorted(verdicts)))


def _settings_of(student: Student, shared: Settings) -> Settings:
    criterion = {name: value for name in ("gamma", "horizon") if (value := getattr(shared, name)) is not None}
    if twice := (student.params.keys() & shared.params.keys()) | (student.criterion.keys() & criterion.keys()):
        raise InputError(f"'{min(twice)}' is set both by the roster and by an option", "Keep one of the two.")
    params, criterion = {**shared.params, **student.params}, {**criterion, **student.criterion}
    own = settings_for(criterion.get("gamma"), criterion.get("horizon"), shared.average)
    return shared._replace(gamma=own.gamma, horizon=own.horizon, params=params)


def _grade(problem: Any, named: Iterable[tuple[str, Any]], within: float | None, options: Options) -> Grading:
    _check_within(within)
    family, listed = family_of(problem), []
    readers = {"values": family.submitted_values, "policy": family.submitted_policy}
    for name, parts in named:
        if not isinstance(parts, Mapping) or not parts or not parts.keys() <= readers.keys():
            raise InputError(f"the submission '{name}' must be a mapping with 'values', 'policy' or both")
        later = {key: partial(_read, readers[key], problem, part) for key, part in parts.items() if part is not None}
        listed.append(Submission(str(name), later.get("values"), later.get("policy")))
    if not any(submission.values or submission.policy for submission in listed):
        raise InputError("there is nothing to grade", "Give --values, --policy or both, or --roster.")
    return family.grade(problem, listed, within, options)


def _check_within(within: float | None) -> None:
    if within is not None and not (is_real(within) and 0 <= within < math.inf):
        raise InputError(f"within must be a number of at least 0, not {within!r}")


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
