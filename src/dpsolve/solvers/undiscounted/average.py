"""The long-run average criterion: the optimal gain, a bias-optimal policy and its bias, with error bounds.

Multichain policy iteration solves any model. Two kinds of model reduce to stochastic shortest path problems, which are
faster and give each state its own bound, so those reductions are tried first.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import inf

import numpy as np

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import Floats, Ints, distance
from dpsolve.model.mdp import MDP
from dpsolve.model.options import Method
from dpsolve.model.submodels import STOP, quotient
from dpsolve.model.tolerance import Tolerance
from dpsolve.operators.advantage import advantage
from dpsolve.operators.sparse import best_per_state
from dpsolve.solvers.accurate import certified_optimum, result_of
from dpsolve.solvers.certificates.interval import greatest_total_advantage
from dpsolve.solvers.chain import Chain
from dpsolve.solvers.graph import Graph
from dpsolve.solvers.iterates import Answer, Iterate, Iterates, answer_of, certified
from dpsolve.solvers.lookahead import optimal_pairs
from dpsolve.solvers.methods.topological import TopologicalSolver
from dpsolve.solvers.reordering import in_component_order
from dpsolve.solvers.translation import OVERFLOW
from dpsolve.solvers.undiscounted import ssp
from dpsolve.solvers.undiscounted.absorbing import solve_absorbing
from dpsolve.solvers.undiscounted.huge_values import apart_from_huge_values
from dpsolve.solvers.undiscounted.multichain import Evaluated, gains_more, multichain_policy_iteration
from dpsolve.solvers.undiscounted.ties import first_that_attain
from dpsolve.solvers.undiscounted.warm_start import discounted_warm_start, policy_attracted_to
lazy from dpsolve.solvers.undiscounted.gain import gain_only

_RESTART_AFTER = 6  # iterations


def solve_average(mdp: MDP, tolerance: Tolerance) -> Iterates:
    """Iterates of which the last has the answer. Where the bias cannot be certified, the gain still is."""
    return in_component_order(Graph(mdp), partial(_solve, tolerance=tolerance))


def _solve(graph: Graph, tolerance: Tolerance) -> Iterates:
    answers: list[Answer] = []
    failure = None
    for attempt in (_as_total, _as_absorbing, _by_policy_iteration):
        try:
            for iterate in attempt(graph, tolerance):
                if iterate.answer and iterate.answer.meets_up_to_rounding(tolerance):
                    yield iterate
                    return
                answers += [iterate.answer] if iterate.answer else []
                yield iterate._replace(answer=None)
        except NoAnswerError as error:
            failure = error
    if not any(answer.gain_meets(tolerance) for answer in answers):
        with suppress(NoAnswerError):
            answers.append(gain_only(graph, tolerance))
    answers = [answer for answer in answers if np.isfinite(answer.values).all()]
    if not answers:
        raise failure or NoAnswerError(OVERFLOW)
    yield certified(min(answers, key=lambda answer: (not answer.gain_meets(tolerance), answer.bound)))


def _as_total(graph: Graph, tolerance: Tolerance) -> Iterates:
    """Where every run can end for free and no loop pays, the gain is 0 and the bias is the total."""
    free = graph.mdp.reward == 0
    if (
        free.any()
        and (free & ~graph.moving).any()
        and (reduction := ssp.reduce_to_ssp(graph))
        and reduction.finite.all()
    ):
        gain = np.zeros(graph.mdp.n_states)
        for total in ssp.solve_ssp(reduction, tolerance, prefer_quick=False):
            yield total._replace(gain=gain, answer=total.answer and total.answer._replace(gain=gain, gain_bounds=0.0))


def _as_absorbing(graph: Graph, tolerance: Tolerance) -> Iterates:
    if answer := solve_absorbing(
        graph, tolerance, lambda part: answer_of(_by_policy_iteration(Graph(part), tolerance))
    ):
        yield certified(answer)


def _by_policy_iteration(graph: Graph, tolerance: Tolerance) -> Iterates:
    previous = None
    for evaluated in bias_optimal(graph.mdp, tolerance.absolute):
        if previous:
            yield previous
        previous = average_iterate(evaluated)
    answer = _certify(graph.mdp, evaluated, tolerance)
    if np.ptp(evaluated.long_run.gain) > 2 * answer.gain_bound:
        lead, noise = advantage(graph.mdp, 1.0, np.zeros(graph.mdp.n_pairs), evaluated.long_run.gain)
        answer = apart_from_huge_values(graph, answer, lead + noise >= -2 * answer.gain_bound, tolerance, _solve)
    yield certified(answer)


def bias_optimal(mdp: MDP, tol: float) -> Iterator[Evaluated]:
    """Multichain policy iteration from the discounted warm start.

    A higher gain spreads by one transition per iteration. If it is still spreading after several, the iteration
    restarts from a policy that heads for the recurrent classes with the highest gain.
    """
    previous = None
    pairs, chain = discounted_warm_start(mdp)
    iteration = multichain_policy_iteration(mdp, pairs, tol, chain)
    del chain  # it may hold a large factorisation
    for k, evaluated in enumerate(iteration):
        yield evaluated
        run = evaluated.long_run
        if k >= _RESTART_AFTER and previous and gains_more(run, previous):
            best_classes = (evaluated.chain.recurrent_class >= 0) & (run.gain >= run.gain.max() - run.gain_error)
            yield from multichain_policy_iteration(mdp, policy_attracted_to(mdp, evaluated.pairs[best_classes]), tol)
            return
        previous = run


def average_iterate(evaluated: Evaluated) -> Iterate:
    return Iterate(Method.POLICY_ITERATION, evaluated.long_run.bias, evaluated.pairs, evaluated.long_run.gain)


def with_first_tied_actions(mdp: MDP, best: Evaluated, allowed: float) -> tuple[Evaluated, float]:
    """The policy with the first of the tied actions, and how far its true gain and bias may be from those of `best`.

    Ties hold only within rounding, so that policy is evaluated, and `best` stays unless it is within `allowed`.
    """
    run = best.long_run
    with suppress(NoAnswerError):
        pairs = first_that_attain(mdp, run.bias, best.keeps_bias, best.pairs, min(2 * run.bias_error, allowed))
        if not np.array_equal(pairs, best.pairs):
            chain = Chain(mdp, pairs)
            own = chain.long_run()
            gaps = (
                np.abs(own.gain - run.gain).max() + own.gain_error,
                np.abs(own.bias - run.bias).max() + own.bias_error,
            )
            if max(gaps) <= allowed:
                return best._replace(pairs=pairs, chain=chain, long_run=own), float(max(gaps))
    return best, 0.0


def _certify(mdp: MDP, best: Evaluated, tolerance: Tolerance) -> Answer:
    """The bounds cover the errors of the evaluation, and the gain that any other policy could add."""
    run, tol = best.long_run, tolerance.absolute
    gain_bound = max(run.gain_error, _gain_excess(mdp, run.gain, run.bias, best.pairs, tol))
    answer = Answer(run.bias, best.pairs, max(gain_bound, run.bias_error), run.gain, gain_bound)
    if answer.meets_up_to_rounding(tolerance):
        first, apart = with_first_tied_actions(mdp, best, max(tol / 2, 2 * answer.bound))
        own = first.long_run
        gain_bound = max(gain_bound, distance(own.gain, run.gain) + own.gain_error)
        answer = answer._replace(policy=first.pairs, bounds=max(answer.bound, apart), gain_bounds=gain_bound)
    return answer._replace(optimal=best.keeps_bias | optimal_pairs(mdp, answer._replace(keeps_gain=best.keeps_gain)))


def _gain_excess(mdp: MDP, gain: Floats, bias: Floats, pairs: Ints, tol: float) -> float:
    """The most by which the optimal gain can exceed `gain`, that of the policy `pairs`."""
    earned, noise = advantage(mdp, 1.0, mdp.reward, bias)
    earned += noise + mdp.reward_error
    # No policy averages more than the largest r + Ph - h among the pairs that it takes infinitely often (Odoni).
    by_odoni = max(float(earned.max() - gain.min()), 0.0)
    if by_odoni <= tol / 100 or not np.ptp(gain):
        return by_odoni
    # Every run settles in an end component, so what remains is the choice among those.
    graph = Graph(mdp)
    group, inside = graph.maximal_end_components
    merged = quotient(mdp, group, ~inside, graph.having(inside))
    component_gain = np.full(merged.mdp.n_states, -inf)
    np.maximum.at(component_gain, merged.group, gain)
    level = component_gain[merged.group]
    settled = best_per_state(mdp, np.where(inside, earned, -inf)) - level
    lead, noise = advantage(mdp, 1.0, np.zeros(mdp.n_pairs), level)
    by_choice = greatest_total_advantage(merged, lead + noise, pairs, tol)
    if by_choice > tol:  # that choice is a shortest path problem, in which each end component pays its gain once
        choice = replace(
            merged.mdp, reward=np.where(merged.origin == STOP, component_gain[merged.mdp.state_of_pair], 0.0)
        )
        with suppress(NoAnswerError):
            found = result_of(certified_optimum(TopologicalSolver(choice, 1.0), Tolerance(tol / 2)))
            by_choice = min(by_choice, float((found.values + found.bounds - component_gain).max(initial=0)))
    return min(by_odoni, max(float(settled.max()), 0.0) + float((level - gain).max()) + by_choice)
