"""The chain of a stationary policy on the factored operator, where even that one chain is too large to store."""

from contextlib import suppress
from dataclasses import replace
from math import inf

import numpy as np

from dpsolve.analysis.chain.decisions import mixture
from dpsolve.analysis.chain.means import Mean, Occupied, means
from dpsolve.analysis.chain.result import Chain, Question
from dpsolve.errors import InputError
from dpsolve.model.arrays import EPS, Bools, Floats, Ints
from dpsolve.model.factored import Mixture
from dpsolve.model.policy import Rule
from dpsolve.model.problem import Problem
from dpsolve.operators.choice import operator_for
from dpsolve.operators.factored import FactoredOperator, FactoredPolicy
from dpsolve.operators.factored_flow import pushed
from dpsolve.solvers import tuning
from dpsolve.solvers.markov.matrix_free import Products, long_run

_SAMPLE = 256  # states
_SHARPER = 1e-4  # the residual that is asked for, as a share of the tolerance


def products_of(problem: Problem, choice: Rule | Ints, question: Question) -> Products | None:
    """None if the chain should be stored, because that is cheap or because the question needs it."""
    model, idle = problem.factored, problem.idle()
    if model is None or idle.all() or question.to or (problem.clock and question.steps is not None):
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
    whole = operator_for(model, 0, 1.0)
    return _products(whole, policies) if isinstance(whole, FactoredOperator) else None


def _products(whole: FactoredOperator, policies: Mixture) -> Products:
    operators = [(FactoredPolicy(whole, codes), weights) for codes, weights in policies]

    def backup(values: Floats) -> Floats:
        return np.sum([weights * each.sweep(values) for each, weights in operators], axis=0)

    with np.errstate(invalid="ignore"):
        reward = backup(np.zeros(whole.n_states))
    stuck = ~np.isfinite(reward)  # all its actions are forbidden; in the stored model such a state loops
    # A backup adds the reward, so P v is found from values that are large beside it.
    scale = 1 + float(abs(reward[~stuck]).max(initial=0)) + whole.form.gains

    def push(mass: Floats) -> Floats:
        return sum((pushed(each, weights * ~stuck * mass) for each, weights in operators), stuck * mass)

    def expect(values: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            return np.where(stuck, values, (backup(scale * values) - reward) / scale)

    # On its way through a step, a unit of mass is added to at most one term for each state or entry.
    additions = whole.n_states + len(whole.form.cells) + sum(len(step.column) for step in whole.form.steps)
    return Products(push, expect, EPS * (additions + 8 * (whole.form.roundings + len(policies))))


def analyse(blank: Chain, choice: Rule | Ints, chain: Products, question: Question, tolerance: float) -> Chain:
    """Fills in a result that has only its problem and its start. There are no classes."""
    problem, count = blank.problem, len(blank.start)
    idle = problem.idle()
    now = np.append(blank.start, np.zeros(len(idle) - count))
    limit = long_run(chain, now, _SHARPER * tolerance)
    shares = limit.probabilities[:count]
    found, errors = _means(problem, choice, shares, limit.error)
    result = replace(
        blank,
        long_run=shares,
        ended=limit.probabilities[count:].sum(),
        start_is_assumed=blank.start_is_assumed and (limit.error == inf or question.steps is not None),
        error_bound=limit.error,
        residual=limit.residual,
        means=found,
        mean_errors=errors,
    )
    if question.steps is None:
        return result
    steps, error = int(question.steps), 0.0
    for step in range(1, steps + 1):
        earlier, now, error = now, chain.push(now), error + chain.rounding
        if (change := float(abs(now - earlier).sum())) <= chain.rounding:  # no later step changes it more
            gap = float(abs(now - limit.probabilities).sum())
            error += min((steps - step) * (change + chain.rounding), 2 * (gap + limit.error))
            break
    return replace(result, steps=question.steps, after=now[:count], after_ended=now[count:].sum(), after_error=error)


def _means(problem: Problem, choice: Rule | Ints, shares: Floats, error: float) -> tuple[dict[str, float], ...]:
    """The means, and their error bounds.

    Without the graph, any state may be recurrent. If a formula fails or is infinite in one, the means are taken over
    the states whose shares stand out from the error, and have no bound.
    """
    idle = problem.idle()[: len(shares)]

    def over(possible: Bools) -> dict[str, Mean]:
        return means(problem, 0, choice, Occupied(shares, possible & ~idle), Occupied(shares, possible & idle))

    found = None
    with suppress(InputError):
        found = over(np.ones(len(shares), bool))
    if found is None or any(mean.size == inf for mean in found.values()):
        found, error = over(shares > tuning.CHAIN_ROUNDING_LEVEL), inf
    errors = {name: mean.error(error) if error < inf else inf for name, mean in found.items()}
    return {name: mean.value for name, mean in found.items()}, errors
