"""From a problem and a policy to its chain: chooses the start, and the analysis that suits the criterion."""

from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from dpsolve import jit, limits
from dpsolve.analysis.chain import infinite_horizon
from dpsolve.analysis.chain.decisions import Behaviour
from dpsolve.analysis.chain.result import Chain, Question
from dpsolve.arithmetic import as_fractions
from dpsolve.model.arrays import Floats
from dpsolve.model.options import Options
from dpsolve.model.policy import Policy
from dpsolve.model.problem import Problem
lazy from dpsolve.analysis.chain import finite_horizon
lazy from dpsolve.operators.fractions import budget


def chain(problem: Problem, policy: Policy | None, question: Question, options: Options) -> Chain:
    """With no policy, that of the optimal one."""
    behaviour = Behaviour.of(problem, policy, options)
    with budget(limits.EXACT_OPERATIONS) if problem.is_exact else nullcontext():
        return follow(problem, behaviour, policy.name if policy else None, question, options)


def follow(problem: Problem, behaviour: Behaviour, name: str | None, question: Question, options: Options) -> Chain:
    """A problem that is small enough to draw is solved to within rounding, whatever the tolerance."""
    start = start_of(problem, question.start)
    blank = Chain(
        problem=problem,
        policy_name=name,
        has_choices=problem.has_choices,
        start=start,
        start_is_assumed=question.start is None and not problem.has_start,
        long_run=start,
        ended=0.0,
        error_bound=0.0,
        residual=0.0,
        means={},
        mean_errors={},
    )
    analyse = infinite_horizon.analyse if problem.criterion.horizon is None else finite_horizon.analyse
    with jit.threads(options.threads):
        result = analyse(blank, behaviour, question, 0.0 if problem.drawable else options.tol or options.rtol)
    return _in_fractions(result) if problem.is_exact else result


def _in_fractions(result: Chain) -> Chain:
    """With fractions in place of whole numbers. This also checks that nothing has been rounded."""

    def exactly(numbers: Any) -> Any:
        return None if numbers is None else as_fractions(np.asarray(numbers, object))

    reach = result.reach
    return replace(
        result,
        **{name: exactly(getattr(result, name)) for name in ("long_run", "ended", "after", "after_ended")},
        means={name: exactly(mean) for name, mean in result.means.items()},
        reach=reach and reach._replace(probability=exactly(reach.probability), steps=exactly(reach.steps)),
    )


def start_of(problem: Problem, given: int | None) -> Floats:
    """The given state, or the problem's start, or else every state alike."""
    count, state = len(problem.states), problem.start if given is None else given
    one = 1.0 if problem.factored else problem.mdp.probability[0] ** 0
    if state is not None:
        return (np.arange(count) == state) * one
    return np.full(count, one / count) if problem.start_distribution is None else problem.start_distribution
