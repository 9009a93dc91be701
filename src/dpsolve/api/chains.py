"""What a policy leads to."""

import math
from typing import Any, Unpack

from dpsolve.analysis.fractions import in_doubles
from dpsolve.api.checks import is_real, options_for, stated, whole
from dpsolve.api.types import MethodOptions
from dpsolve.errors import InputError
from dpsolve.model.problem import Problem
from dpsolve.solvers.translation import with_operator
lazy from dpsolve.analysis.chain import analysis
lazy from dpsolve.analysis.chain.result import Chain, Question, Target
lazy from dpsolve.submissions.naming import read_state
lazy from dpsolve.submissions.policy import read_policy
lazy from dpsolve.submissions.targets import read_targets


def chain(
    problem: Problem,
    policy: Any = None,
    *,
    steps: float | None = None,
    to: Any = None,
    start: Any = None,
    **options: Unpack[MethodOptions],
) -> Chain:
    """The Markov chain of the optimal or a given policy: its `long_run` distribution, `classes` and `means`.

    `steps` adds `after`, the distribution after so many steps. `to` adds `reach.probability` and `reach.steps`, from
    each state; it is a state, a condition such as "stock == 0", a set of these, or a boolean array. With `exact`,
    `fractions` has the same answers as fractions.
    """
    problem = stated(problem, options.pop("exact", None))
    checked = options_for(problem, **options)
    if not isinstance(problem, Problem):
        raise InputError("an lqr problem has no finite Markov chain", "'dpsolve simulate' runs its closed loop.")
    problem = with_operator(problem, checked)
    question = Question(
        None if start is None else read_state(problem.states, start, "--start"),
        None if steps is None else _duration(problem, steps),
        None if to is None else Target(_described(to), read_targets(problem, to, "--to")),
    )
    return in_doubles(
        analysis.chain, problem, None if policy is None else read_policy(problem, policy), question, checked
    )


def _duration(problem: Problem, steps: float) -> float:
    if not problem.clock:
        return whole("steps", steps, 0)
    if not (is_real(steps) and 0 <= steps < 1e15 and math.isfinite(steps * problem.clock.rate)):
        raise InputError(f"steps is a length of time here, from 0 to 1e15, and not {steps!r}")
    return float(steps)


def _described(to: Any) -> str:
    if isinstance(to, set | frozenset):
        return " or ".join(sorted(map(str, to)))
    return "the given states" if str(getattr(to, "dtype", "")) == "bool" else str(to)
