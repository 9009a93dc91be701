"""The total criterion, gamma = 1: infinite where the optimal gain is not 0, and elsewhere the optimal bias.

Most models have no loop that pays anything. Then the graph alone tells which states are infinite, and merging
each set of states that can be toured for free leaves a stopping problem, whose Bellman equation has one solution.
The other models need their gains, from multichain policy iteration.
"""

from dataclasses import replace
from math import inf
from typing import NamedTuple

import numpy as np

from dpsolve.model.arrays import EPS, Bools, Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.solvers import auto
from dpsolve.solvers.average import bias_optimal
from dpsolve.solvers.bellman import Bellman, advantage, best_per_state, expect, first_per_state, q_values
from dpsolve.solvers.bounds import shortfall, stopping_bound
from dpsolve.solvers.chain import Chain
from dpsolve.solvers.graph import Graph
from dpsolve.solvers.multichain import Evaluated
from dpsolve.solvers.steps import Answer, LookAhead, Step, Steps
from dpsolve.solvers.submodels import STOP, Merged, merge
from dpsolve.solvers.ties import first_that_attain


class Reduction(NamedTuple):
    graph: Graph
    merged: Merged
    finite: Bools  # per state; the others are worth -inf
    free: Bools  # the pairs that tour a merged set

    def lift(self, values: Floats) -> Floats:
        return np.where(self.finite, values[self.merged.group], -inf)


def reduce(mdp: MDP) -> Reduction | None:
    """The equivalent stopping problem, or None if some loop has a positive reward on it."""
    graph = Graph(mdp)
    if (mdp.reward > 0).any() and (mdp.reward[graph.end_components(np.ones(mdp.n_pairs, bool))[1]] > 0).any():
        return None
    group, free = graph.end_components(mdp.reward == 0)
    may_rest = graph.having(free)
    finite, safe = graph.surely_reach(may_rest)
    return Reduction(graph, merge(mdp, group, safe & ~free, may_rest | ~finite), finite, free)


def solve_total(mdp: MDP, tol: float) -> Steps:
    if reduction := reduce(mdp):
        for step in auto.stopping(Bellman(reduction.merged.mdp, 1.0)):
            yield Step("pi", reduction.lift(step.values))
        assert step.pairs is not None
        answer = _certify_stopping(mdp, reduction, step.values, step.pairs)
    else:
        for evaluated in bias_optimal(mdp, tol):
            yield total_step(evaluated)
        answer = _certify_long_run(mdp, evaluated, tol)
    yield Step("pi", answer.values, answer.pairs, answer=answer)


def total_step(evaluated: Evaluated) -> Step:
    """A policy's totals. The sign of a gain comes from the graph wherever only one sign can be reached."""
    chain, run = evaluated.chain, evaluated.long_run
    member = chain.recurrent_class
    beyond_rounding = (member >= 0) & (np.abs(run.gain) > run.class_error[member])
    rises, falls = (chain.may_reach(beyond_rounding & (sign * run.gain > 0)) for sign in (1, -1))
    sign = np.where(rises & falls, np.sign(run.gain) * (np.abs(run.gain) > run.gain_error), 1.0 * rises - falls)
    return Step("pi", np.where(sign == 0, run.bias, np.copysign(inf, sign)), evaluated.pairs)


def _certify_stopping(mdp: MDP, reduction: Reduction, reduced_values: Floats, reduced_pairs: Ints) -> Answer:
    graph, merged, finite, free = reduction
    bound, reduced_tied = stopping_bound(merged.mdp, reduced_values, reduced_pairs)
    values, state = reduction.lift(reduced_values), mdp.state_of_pair
    tied, rests = np.zeros(mdp.n_pairs + 1, bool), np.zeros(merged.mdp.n_states, bool)
    tied[merged.origin[reduced_tied]] = True
    rests[merged.mdp.state_of_pair[reduced_tied & (merged.origin == STOP)]] = True
    exits, resting = tied[:-1], rests[merged.group]

    # A merged set that is worth leaving is toured towards a state with a way out.
    touring = free & resting[state]
    if (free & ~touring).any():
        distance = graph.distance(graph.having(exits) | resting, free).astype(float)
        nearer = expect(mdp, distance)  # of the steps that may get nearer, prefer those that do so on average
        onward = free & _may_fall(graph, distance) & (distance[state] > 0)
        score = np.where(onward, -nearer, -inf)
        touring |= onward & (score == best_per_state(mdp, score)[state])
    attaining = first_per_state(mdp, exits | touring | ~finite[state])
    pairs = first_that_attain(mdp, np.where(finite & ~resting, 1.0, 0.0), exits | free, attaining, 0.5)
    return Answer(values, pairs, bound, _look_ahead(mdp, values, lambda: q_values(mdp, 1.0, values)))


def _may_fall(graph: Graph, distance: Floats) -> Bools:
    mdp = graph.mdp
    lowest = np.minimum.reduceat(distance[mdp.next_state], mdp.row_start[:-1])
    return lowest[mdp.every_row] < distance[mdp.state_of_pair]


def _certify_long_run(mdp: MDP, best: Evaluated, tol: float) -> Answer:
    values, run, state = total_step(best).values, best.long_run, mdp.state_of_pair
    finite, graph = np.isfinite(values), Graph(mdp)
    # Infinite states matter to the bound only if a finite one balances a chance of inf against one of -inf.
    balanced = graph.leaving(finite.astype(np.int32), best.keeps_gain & finite[state]).any()
    relevant = finite | balanced
    error = run.bias_error if relevant.all() else _error_within(mdp, best, relevant)

    group, touring = graph.end_components(best.keeps_bias & relevant[state])
    merged = merge(mdp, group, best.keeps_gain & relevant[state] & ~touring, graph.having(touring) | ~relevant)
    gain = run.gain if balanced else np.zeros(mdp.n_states)
    lead, noise = advantage(mdp, 1.0, mdp.reward - gain[state], run.bias)
    noise += mdp.reward_error + balanced * run.gain_error + 2 * error * (merged.mdp.n_states < mdp.n_states)
    # Touring for ever earns V less its long-run mean, and -h + Pw - w bounds minus that mean.
    lasting, lasting_noise = advantage(mdp, 1.0, -run.bias[state], run.second)
    by_touring = np.max(lasting + lasting_noise, where=touring, initial=0.0)
    bound = 2 * error + shortfall(merged, lead + noise, best.pairs) + float(by_touring)

    pairs = first_that_attain(mdp, run.bias, touring | _exact_ties(best, lead, noise), best.pairs, min(2 * error, tol))
    if not np.array_equal(pairs, best.pairs):
        chain = Chain(mdp, pairs)
        own = chain.long_run()
        own_values = total_step(best._replace(pairs=pairs, chain=chain, long_run=own)).values
        apart = np.abs(own_values[finite] - values[finite]).max(initial=0) + own.bias_error
        if np.array_equal(own_values[~finite], values[~finite]) and apart <= max(tol / 2, 2 * bound):
            bound = max(bound, float(apart))
        else:
            pairs = best.pairs

    def q() -> Floats:
        next_gain = np.where(best.keeps_gain & finite[state], 0.0, expect(mdp, np.where(finite, 0.0, run.gain)))
        unbounded = np.abs(next_gain) > EPS * expect(mdp, np.abs(np.where(finite, 0.0, run.gain))) * mdp.longest_row
        return np.where(unbounded, np.copysign(inf, next_gain), q_values(mdp, 1.0, run.bias))

    return Answer(values, pairs, bound, _look_ahead(mdp, values, q))


def _exact_ties(best: Evaluated, lead: Floats, noise: Floats) -> Bools:
    return best.keeps_bias


def _error_within(mdp: MDP, best: Evaluated, relevant: Bools) -> float:
    """The error of the bias on a set of states that the policy never leaves."""
    own = Chain(replace(mdp, reward=np.where(relevant[mdp.state_of_pair], mdp.reward, 0.0)), best.pairs).long_run()
    return own.bias_error + float(np.abs(own.bias - best.long_run.bias)[relevant].max(initial=0))


def _look_ahead(mdp: MDP, values: Floats, q_of_pairs) -> LookAhead:
    def look_ahead(bound: float) -> tuple[Floats, Bools]:
        q = q_of_pairs()
        own = values[mdp.state_of_pair]
        rounding = (mdp.longest_row + 3) * EPS * np.abs(values[np.isfinite(values)]).max(initial=0)
        return q, (q >= own - 2 * bound - rounding) if bound < inf else (q > -inf) | (own == -inf)

    return look_ahead
