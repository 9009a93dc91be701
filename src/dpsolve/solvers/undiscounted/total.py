"""The total criterion, gamma = 1: infinite where the optimal gain is not 0, and elsewhere the optimal bias.

Most models reduce to a stochastic shortest path problem. Where an end component has a positive reward, multichain
policy iteration finds the sign of each gain first (Puterman, Markov Decision Processes, 10.4).
"""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import inf

import numpy as np

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import EPS, Bools, Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.model.options import Method
from dpsolve.model.submodels import quotient
from dpsolve.model.tolerance import UNDERFLOW, Tolerance
from dpsolve.operators.advantage import advantage
from dpsolve.operators.base import QValues
from dpsolve.operators.sparse import SparseOperator, expect, first_per_state, q_values
from dpsolve.solvers.certificates.interval import greatest_total_advantage
from dpsolve.solvers.chain import Chain
from dpsolve.solvers.graph import Graph
from dpsolve.solvers.iterates import Answer, Iterate, Iterates, answer_of, certified
from dpsolve.solvers.lookahead import possibly_optimal
from dpsolve.solvers.reordering import in_component_order
from dpsolve.solvers.translation import OVERFLOW
from dpsolve.solvers.undiscounted import ssp
from dpsolve.solvers.undiscounted.average import bias_optimal, with_first_tied_actions
from dpsolve.solvers.undiscounted.huge_values import apart_from_huge_values
from dpsolve.solvers.undiscounted.multichain import Evaluated
lazy from dpsolve.solvers.undiscounted.gain import optimal_gain


def solve_total(mdp: MDP, tolerance: Tolerance) -> Iterates:
    return in_component_order(Graph(mdp), partial(_solve, tolerance=tolerance))


def _solve(graph: Graph, tolerance: Tolerance) -> Iterates:
    if reduction := ssp.reduce_to_ssp(graph):
        yield from ssp.solve_ssp(reduction, tolerance)
        return
    # Some end component has a positive reward in it, so the sign of each state's optimal gain has to be found.
    answers, failure = [], None
    try:
        for evaluated in bias_optimal(graph.mdp, tolerance.absolute):
            yield total_iterate(evaluated)
        answers.append(_certify(graph.mdp, evaluated, tolerance.absolute))
    except NoAnswerError as error:
        failure = error
    if answers and answers[0].bound < inf and not _has_cancelling_cycle(graph, evaluated, answers[0].values):
        with suppress(NoAnswerError):
            if by_state := _with_finite_part_solved(
                graph, answers[0].values, answers[0].policy, ~evaluated.keeps_gain, tolerance
            ):
                answers.insert(0, by_state)
    if answers and answers[0].optimal is not None and not answers[0].meets(tolerance):
        with suppress(NoAnswerError):
            answers[0] = apart_from_huge_values(graph, answers[0], answers[0].optimal, tolerance, _solve)
    for attempt in (_with_nonnegative_end_components, _by_optimal_gain):
        if not any(answer.meets_up_to_rounding(tolerance) for answer in answers):
            with suppress(NoAnswerError):
                answers += filter(None, [attempt(graph, tolerance)])
    if not answers:
        raise failure or NoAnswerError(OVERFLOW)
    yield certified(min(answers, key=lambda answer: 0.0 if answer.meets_up_to_rounding(tolerance) else answer.bound))


def _has_cancelling_cycle(graph: Graph, best: Evaluated, values: Floats) -> bool:
    """Whether optimal actions can cycle for ever among finite values, collecting rewards that cancel."""
    finite = np.isfinite(values)[graph.mdp.state_of_pair]
    return bool(graph.mdp.reward[graph.end_components(best.keeps_bias & finite)[1]].any())


def _with_finite_part_solved(
    graph: Graph, values: Floats, policy: Ints, losing: Bools, tolerance: Tolerance
) -> Answer | None:
    """Given which values are infinite and a policy for those states, solves the rest as a shortest path problem.

    `losing` are pairs known to lead to a negative gain. This gives each state its own bound, but fails if a finite
    value rests on a loop whose rewards cancel, or on a balance between inf and -inf.
    """
    infinite = np.isinf(values)
    reduction = ssp.reduce_to_ssp(graph, set_aside=infinite, loops_lose=True)
    if reduction is None or not np.array_equal(reduction.finite, ~infinite):
        return None
    may_rise = expect(graph.mdp, 1.0 * (values == inf)) > 0
    if (may_rise & ~losing & ~infinite[graph.mdp.state_of_pair]).any():
        return None
    answer = answer_of(ssp.solve_ssp(reduction, tolerance))
    values, policy = np.where(infinite, values, answer.values), np.where(infinite, policy, answer.policy)
    q = q_values(graph.mdp, 1.0, values)
    q[np.isnan(q) | (may_rise & losing & ~infinite[graph.mdp.state_of_pair])] = -inf
    optimal = possibly_optimal(
        SparseOperator(graph.mdp, 1.0), QValues(graph.mdp.state_of_pair, graph.mdp.action, q), values, answer.bounds
    )
    return Answer(values, policy, answer.bounds, optimal=optimal, q=q)


def _with_nonnegative_end_components(graph: Graph, tolerance: Tolerance) -> Answer | None:
    """None if an end component has a negative reward.

    Otherwise a state is worth inf exactly if it can reach an end component with a positive one, which the graph shows.
    """
    mdp, state, everything = graph.mdp, graph.mdp.state_of_pair, np.ones(graph.mdp.n_pairs, bool)
    group, inside = graph.maximal_end_components
    if (mdp.reward[inside] < 0).any():
        return None
    paying = inside & (mdp.reward > 0)
    rising, arrived = graph.may_reach(graph.having(paying), everything), np.isin(group, group[state[paying]])
    chosen = paying | graph.toward(graph.having(paying), inside | ~arrived[state]) | ~rising[state]
    return _with_finite_part_solved(
        graph, np.where(rising, inf, 0.0), first_per_state(mdp, chosen), ~everything, tolerance
    )


def _by_optimal_gain(graph: Graph, tolerance: Tolerance) -> Answer | None:
    """A gain that its bound keeps away from 0 makes the total infinite."""
    gain, bounds, policy = optimal_gain(graph, Tolerance(UNDERFLOW, 1e-3))
    signs, losing = np.where(abs(gain) > bounds, np.copysign(inf, gain), 0.0), expect(graph.mdp, gain + 2 * bounds) < 0
    return _with_finite_part_solved(graph, signs, policy, losing, tolerance)


def total_iterate(evaluated: Evaluated) -> Iterate:
    """A policy's totals. The sign of a gain comes from the graph wherever only one sign can be reached."""
    chain, run = evaluated.chain, evaluated.long_run
    member = chain.recurrent_class
    beyond_rounding = (member >= 0) & (np.abs(run.gain) > run.class_error[member])
    rises, falls = (chain.may_reach(beyond_rounding & (sign * run.gain > 0)) for sign in (1, -1))
    sign = np.where(rises & falls, np.sign(run.gain) * (np.abs(run.gain) > run.gain_error), 1.0 * rises - falls)
    return Iterate(
        Method.POLICY_ITERATION, np.where(sign == 0, run.bias, np.where(sign > 0, inf, -inf)), evaluated.pairs
    )


def _certify(mdp: MDP, best: Evaluated, tol: float) -> Answer:
    values, run = total_iterate(best).values, best.long_run
    finite = np.isfinite(values)
    bound = _bound(mdp, best, finite, tol) if _signs_hold(mdp, best, values) else inf
    first, apart = with_first_tied_actions(mdp, best, max(tol / 2, 2 * bound))
    if first is not best and np.array_equal(_infinities(total_iterate(first).values), _infinities(values)):
        best, bound = first, max(bound, apart)

    gain = np.where(finite, 0.0, run.gain)
    next_gain = np.where(best.keeps_gain & finite[mdp.state_of_pair], 0.0, expect(mdp, gain))
    unbounded = np.abs(next_gain) > EPS * mdp.longest_row * expect(mdp, np.abs(gain))
    q = np.where(unbounded, np.copysign(inf, next_gain), q_values(mdp, 1.0, run.bias))
    ahead = QValues(mdp.state_of_pair, mdp.action, np.where(unbounded, q, q_values(mdp, 1.0, run.bias)))
    optimal = possibly_optimal(SparseOperator(mdp, 1.0), ahead, run.bias, bound)
    is_exact = ~finite | ~Graph(mdp).may_reach(Graph(mdp).having(mdp.reward != 0), np.ones(mdp.n_pairs, bool))
    bounds = np.where(is_exact, abs(np.where(finite, values, 0.0)), bound) if bound < inf else bound
    return Answer(values, best.pairs, bounds, optimal=optimal, q=q)


def _infinities(values: Floats) -> Floats:
    return np.where(np.isinf(values), values, 0.0)


def _signs_hold(mdp: MDP, best: Evaluated, values: Floats) -> bool:
    """Whether the graph confirms the infinite values.

    Policy iteration cannot see a probability below rounding, though one can decide whether a value is infinite.
    """
    if np.isfinite(values).all():
        return True
    graph = Graph(mdp)
    can_avoid_loss, safe = graph.surely_reach((best.chain.recurrent_class >= 0) & (values > -inf))
    rising = graph.may_reach(can_avoid_loss & (values == inf), safe)
    return not ((can_avoid_loss & (values == -inf)) | (rising & (values < inf))).any()


def _bound(mdp: MDP, best: Evaluated, finite: Bools, tol: float) -> float:
    """The error of the policy's own finite values, plus the most that any other policy could add to them."""
    run, state, graph = best.long_run, mdp.state_of_pair, Graph(mdp)
    # Infinite states matter only if a finite one balances a probability of inf against one of -inf.
    balanced = bool(graph.leaving(finite.astype(np.int32), best.keeps_gain & finite[state]).any())
    relevant = finite | balanced
    error = run.bias_error
    if not relevant.all():
        own = Chain(replace(mdp, reward=np.where(relevant[state], mdp.reward, 0.0)), best.pairs).long_run()
        error = own.bias_error + float(np.abs(own.bias - run.bias)[relevant].max(initial=0))

    group, inside = graph.end_components(best.keeps_bias & relevant[state])
    merged = quotient(mdp, group, best.keeps_gain & relevant[state] & ~inside, graph.having(inside) | ~relevant)
    lead, noise = advantage(mdp, 1.0, mdp.reward - balanced * run.gain[state], run.bias)
    noise += mdp.reward_error + balanced * run.gain_error + 2 * error * (merged.mdp.n_states < mdp.n_states)
    # Staying in an end component earns h less its long-run mean, and both -h and -h + Pw - w bound minus that mean.
    second_residual = sum(advantage(mdp, 1.0, -run.bias[state], run.second))
    by_staying = min(float(np.max(part, where=inside, initial=0.0)) for part in (second_residual, -run.bias[state]))
    return 2 * error + greatest_total_advantage(merged, lead + noise, best.pairs, tol) + by_staying
