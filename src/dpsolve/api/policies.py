"""Questions about a policy or about submitted values: evaluate, explain, grade and simulate.

A policy is "uniform", an action, an expression of the state, a path, a mapping from state to action or to the
actions' probabilities, an array of actions, an array of probabilities by state and action, or a solution; for LQR,
a gain K or {"K": ..., "k": ...}. Values take the same forms, with numbers for actions; for LQR, the matrix P.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dpsolve.api.checks import options_for, whole
from dpsolve.errors import InputError
from dpsolve.model.policy import acting_states

if TYPE_CHECKING:
    from dpsolve.model.results.grading import Grading
    from dpsolve.model.results.simulation import Simulation


def evaluate(problem: Any, policy: Any, **options: Any) -> Any:
    """The policy's `values` (and `gain`) with their `error_bound`, its `loss` in each state, and the `best` solution.

    The keywords are those of `solve`: `iterations=K` gives the values after K sweeps, and `trace` keeps each one.
    """
    from dpsolve.analysis import evaluation

    chosen = options_for(problem, **options)
    of_kind: Any = evaluation.evaluate_law if problem.kind == "lqr" else evaluation.evaluate
    return of_kind(problem, _policy(problem, policy), chosen)


def explain(problem: Any, state: Any = None, *, policy: Any = None, **options: Any) -> Any:
    """One backup in a state, by default the start: `q` for each action, and the `value` that they give.

    With `iterations=K` it is the backup that makes V_K, and with a policy it is that policy's.
    """
    from dpsolve.analysis import explanation

    chosen = options_for(problem, **options)
    if state is None and problem.start is None:
        raise InputError("no state is given, and the problem has no start", "Add --state.")
    state = _state(problem, state, "--state")
    if problem.kind != "lqr":
        return explanation.explain(problem, state, None if policy is None else _policy(problem, policy), chosen)
    if policy is not None:
        raise InputError("for an lqr problem, only the optimal backup can be explained", "Leave out --policy.")
    return explanation.explain_riccati(problem, state, chosen)


def grade(
    problem: Any,
    values: Any = None,
    policy: Any = None,
    *,
    submissions: Mapping[str, Mapping[str, Any]] | Iterable[tuple[str, Mapping[str, Any]]] | None = None,
    within: float | None = None,
    **options: Any,
) -> "Grading":
    """Check values, a policy or both; or many `submissions`, as {name: {"values": ..., "policy": ...}}.

    The result has `passed`, and `verdicts` with one for each submission. `iterations=K` asks for V_K.
    """
    from dpsolve.analysis import grading
    from dpsolve.model.results.grading import Submission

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
    return grading.grade(problem, listed, within, options_for(problem, **options))


def simulate(
    problem: Any,
    policy: Any = None,
    *,
    runs: float = 1,
    steps: float | None = None,
    start: Any = None,
    seed: int = 0,
    **options: Any,
) -> "Simulation":
    """Runs under the optimal or a given policy: their `totals`, `mean` and `standard_error`, and the `exact` value.

    A single run also has its `trajectory`. `cut_short` counts the runs that had not ended after `steps`.
    """
    from dpsolve.analysis.simulation.plan import MOST_RUNS, MOST_STEPS, Plan

    plan = Plan(whole("runs", runs, 1), None if steps is None else whole("steps", steps, 1), _seed(seed))
    for name, count, most in (("runs", plan.runs, MOST_RUNS), ("steps", plan.steps, MOST_STEPS)):
        if count and count > most:
            raise InputError(f"{count:,} {name} are too many: the limit is {most:,}")
    chosen = options_for(problem, **options)
    start, policy = _state(problem, start, "--start"), None if policy is None else _policy(problem, policy)
    if problem.kind == "lqr":
        from dpsolve.analysis.simulation import lqr

        return lqr.simulate(problem, policy, start, plan, chosen)
    from dpsolve.analysis.simulation import finite

    return finite.simulate(problem, policy, start, plan, chosen)


def _policy(problem: Any, given: Any, strict: bool = True) -> Any:
    if problem.kind == "lqr":
        from dpsolve.build.answers.gains import read_gains

        return read_gains(problem, given, Path(), strict)
    from dpsolve.build.answers.policy import read_policy

    return read_policy(problem, given, Path(), strict=strict)


def _values(problem: Any, given: Any) -> Any:
    if problem.kind == "lqr":
        from dpsolve.build.answers.gains import read_matrices

        return read_matrices(problem, given, Path(), "--values", "Pp")
    from dpsolve.build.answers.values import read_tables

    return read_tables(problem, given, Path(), "--values")


def _later(read: Callable[[Any], Any], given: Any) -> Callable[[], Any] | None:
    """A part is None if it is not asked for, and an error if it is known to be missing."""

    def part() -> Any:
        if isinstance(given, InputError):
            raise given
        return read(given)

    return None if given is None else part


def _state(problem: Any, given: Any, option: str) -> Any:
    """The one given, else the problem's start, else the first in which something happens."""
    if given is None and problem.start is not None:
        return problem.start
    if problem.kind == "lqr":
        from dpsolve.build.answers.gains import read_vector

        return read_vector(problem, given, option)
    from dpsolve.build.answers.naming import read_state

    return int(acting_states(problem).argmax()) if given is None else read_state(problem.states, given, option)


def _seed(seed: Any) -> int:
    return seed if type(seed) is int and seed >= 0 else whole("seed", seed, 0)
