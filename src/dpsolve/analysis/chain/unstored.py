"""The chain of a stationary policy on the factored operator, where even that one chain is too large to store."""

from collections.abc import Callable
from dataclasses import replace
from math import inf

import numpy as np

from dpsolve.analysis.chain.decisions import mixture
from dpsolve.analysis.chain.means import Occupied, means
from dpsolve.analysis.chain.result import Chain, Question
from dpsolve.model.arrays import EPS, Floats, Ints
from dpsolve.model.policy import Rule
from dpsolve.model.problem import Problem
from dpsolve.operators.factored import FactoredOperator, FactoredPolicy
from dpsolve.operators.factored_flow import pushed
from dpsolve.solvers import translation, tuning
from dpsolve.solvers.markov.matrix_free import long_run

_SAMPLE = 256  # states
_SHARPER = 1e-4  # the residual that is asked for, as a share of the tolerance


def product_of(problem: Problem, choice: Rule | Ints, question: Question) -> Callable[[Floats], Floats] | None:
    """x -> x P; or None if the chain should be stored, because that is cheap or because the question needs it."""
    model, idle = problem.factored, problem.idle()
    if model is None or question.to or (problem.clock and question.steps is not None):
        return None
    policies = mixture(problem, 0, choice)
    codes = policies[0][0]
    acting = np.flatnonzero(~idle).astype(np.int32)
    some = acting[:: len(acting) // _SAMPLE + 1]
    if model.part(0, some, codes[some]).expanded_entries * len(acting) * len(
        policies
    ) <= tuning.CHAIN_STORED_ENTRIES * len(some):
        return None
    if model.has_sink and problem.outcomes(0, some[:1], codes[some[:1]]).arrival is not None:
        return None
    whole = translation.operator_of(problem, 0)
    if not isinstance(whole, FactoredOperator):
        return None
    operators = [(FactoredPolicy(whole, codes), weights) for codes, weights in policies]
    stuck = operators[0][0].sweep(np.zeros(len(idle))) == -inf  # all actions are forbidden; stored, such a state loops
    return lambda mass: sum((pushed(each, weights * ~stuck * mass) for each, weights in operators), stuck * mass)


def analyse(
    blank: Chain, choice: Rule | Ints, push: Callable[[Floats], Floats], question: Question, tolerance: float
) -> Chain:
    """Fills in a result that has only its problem and its start. There are no classes, and no bound on the long run."""
    problem, count = blank.problem, len(blank.start)
    idle = problem.idle()
    now = np.append(blank.start, np.zeros(len(idle) - count))
    limit = long_run(push, now, _SHARPER * tolerance)
    shares = limit.probabilities[:count]
    possible = shares > max(limit.residual / count, EPS**2)  # what is below that is only the iteration's error
    found = means(
        problem, 0, choice, Occupied(shares, possible & ~idle[:count]), Occupied(shares, possible & idle[:count])
    )
    result = replace(
        blank,
        long_run=shares,
        ended=limit.probabilities[count:].sum(),
        error_bound=inf,
        residual=limit.residual,
        means={name: mean.value for name, mean in found.items()},
        mean_errors=dict.fromkeys(found, inf),
    )
    if question.steps is None:
        return result
    for step in range(int(question.steps)):
        earlier, now = now, push(now)
        if abs(now - earlier).sum() * (question.steps - step) <= _SHARPER * tolerance:  # steps never change it more
            break
    return replace(result, steps=question.steps, after=now[:count], after_ended=now[count:].sum(), after_error=inf)
