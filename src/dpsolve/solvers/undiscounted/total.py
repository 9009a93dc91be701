"""The total criterion, gamma = 1: infinite where the optimal gain is not 0, and elsewhere the optimal bias."""

from dataclasses import replace
from math import inf

import numpy as np

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import EPS, Bools, Floats
from dpsolve.model.mdp import MDP
from dpsolve.model.options import Method
from dpsolve.model.submodels import quotient
from dpsolve.model.tolerance import Tolerance
from dpsolve.operators.base import QValues
from dpsolve.operators.sparse import SparseOperator, advantage, expect, first_per_state, q_values
from dpsolve.solvers.certificates.ssp import shortfall
from dpsolve.solvers.chain import Chain
from dpsolve.solvers.graph import Graph
from dpsolve.solvers.iterates import Answer, Iterate, Iterates
from dpsolve.solvers.lookahead import possibly_optimal
from dpsolve.solvers.undiscounted import ssp
from dpsolve.solvers.undiscounted.average import bias_optimal, earliest
from dpsolve.solvers.undiscounted.multichain import Evaluated


def solve_total(mdp: MDP, tolerance: Tolerance) -> Iterates:
    tol = tolerance.absolute
    if reduction := ssp.reduce_to_ssp(mdp):
        yield from ssp.solve_reduced(reduction, tol)
        return
    try:
        for evaluated in bias_optimal(mdp, tol):
            yield total_iterate(evaluated)
        answer = _certify(mdp, evaluated, tol)
    except NoAnswerError:
        if not (by_graph := _where_no_loop_loses(mdp, tol)):
            raise
        answer = by_graph
    else:
        if answer.bound > tol and (by_graph := _where_no_loop_loses(mdp, tol)) and by_graph.bound < answer.bound:
            answer = by_graph
    yield Iterate(Method.POLICY_ITERATION, answer.values, answer.policy, answer=answer)


def _where_no_loop_loses(mdp: MDP, tol: float) -> Answer | None:
    """Then any probability of reaching a loop that pays is worth inf, however long the best policy would linger."""
    graph, state, everything = Graph(mdp), mdp.state_of_pair, np.ones(mdp.n_pairs, bool)
    group, inside = graph.end_components(everything)
    paying = inside & (mdp.reward > 0)
    rising = graph.may_reach(graph.having(paying), everything)
    if (mdp.reward[inside] < 0).any() or not (reduction := ssp.reduce_to_ssp(mdp, set_aside=rising)):
        return None
    *_, last = ssp.solve_reduced(reduction, tol)
    assert last.answer is not None
    arrived = np.isin(group, group[state[paying]])
    chosen = paying | ssp.toward(graph, graph.having(paying), inside | ~arrived[state]) | ~rising[state]
    values = np.where(rising, inf, last.values)
    pairs = np.where(rising, first_per_state(mdp, chosen), last.answer.policy)
    return Answer(values, pairs, last.answer.bound)


def total_iterate(evaluated: Evaluated) -> Iterate:
    """A policy's totals. The sign of a gain comes from the graph wherever only one sign can be reached."""
    chain, run = evaluated.chain, evaluated.long_run
    member = chain.recurrent_class
    beyond_rounding = (member >= 0) & (np.abs(run.gain) > run.class_error[member])
    rises, falls = (chain.may_reach(beyond_rounding & (sign * run.gain > 0)) for sign in (1, -1))
    sign = np.where(rises & falls, np.sign(run.gain) * (np.abs(run.gain) > run.gain_error), 1.0 * rises - falls)
    return Iterate(Method.POLICY_ITERATION, np.where(sign == 0, run.bias, np.copysign(inf, sign)), evaluated.pairs)


def _certify(mdp: MDP, best: Evaluated, tol: float) -> Answer:
    values, run = total_iterate(best).values, best.long_run
    finite = np.isfinite(values)
    bound = _bound(mdp, best, finite, tol) if _signs_hold(mdp, best, values) else inf
    first, apart = earliest(mdp, best, max(tol / 2, 2 * bound))
    if first is not best and np.array_equal(np.isfinite(total_iterate(first).values), finite):
        best, bound = first, max(bound, apart)

    gain = np.where(finite, 0.0, run.gain)
    next_gain = np.where(best.keeps_gain & finite[mdp.state_of_pair], 0.0, expect(mdp, gain))
    unbounded = np.abs(next_gain) > EPS * mdp.longest_row * expect(mdp, np.abs(gain))
    q = np.where(unbounded, np.copysign(inf, next_gain), q_values(mdp, 1.0, run.bias))
    ahead = QValues(mdp.state_of_pair, mdp.action, np.where(unbounded, q, q_values(mdp, 1.0, run.bias)))
    optimal = possibly_optimal(SparseOperator(mdp, 1.0), ahead, run.bias, bound)
    return Answer(values, best.pairs, bound, optimal=optimal, q=q)


def _signs_hold(mdp: MDP, best: Evaluated, values: Floats) -> bool:
    """A probability below rounding escapes policy iteration, yet decides an infinity. The graph shows if one did."""
    if np.isfinite(values).all():
        return True
    graph = Graph(mdp)
    hopeful, safe = graph.surely_reach((best.chain.recurrent_class >= 0) & (values > -inf))
    rising = graph.may_reach(hopeful & (values == inf), safe)
    return not ((hopeful & (values == -inf)) | (rising & (values < inf))).any()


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

    group, touring = graph.end_components(best.keeps_bias & relevant[state])
    merged = quotient(mdp, group, best.keeps_gain & relevant[state] & ~touring, graph.having(touring) | ~relevant)
    lead, noise = advantage(mdp, 1.0, mdp.reward - balanced * run.gain[state], run.bias)
    noise += mdp.reward_error + balanced * run.gain_error + 2 * error * (merged.mdp.n_states < mdp.n_states)
    # Touring for ever earns h less its long-run mean, and both -h and -h + Pw - w bound minus that mean.
    lasting = sum(advantage(mdp, 1.0, -run.bias[state], run.second))
    by_touring = min(float(np.max(part, where=touring, initial=0.0)) for part in (lasting, -run.bias[state]))
    return 2 * error + shortfall(merged, lead + noise, best.pairs, tol) + by_touring
