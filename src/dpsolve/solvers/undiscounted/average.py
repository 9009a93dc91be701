"""The long-run average criterion: optimal gain, a bias-optimal policy and its bias, certified."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from math import inf

import numpy as np

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.model.options import Method
from dpsolve.model.submodels import STOP, quotient
from dpsolve.model.tolerance import Tolerance
from dpsolve.operators.sparse import advantage, best_per_state, q_values
from dpsolve.solvers.certificates.interval import certify, iterate
from dpsolve.solvers.certificates.ssp import shortfall
from dpsolve.solvers.chain import Chain
from dpsolve.solvers.graph import Graph
from dpsolve.solvers.iterates import Answer, Iterate, Iterates
from dpsolve.solvers.undiscounted import ssp
from dpsolve.solvers.undiscounted.multichain import Evaluated, gains_more, multichain_policy_iteration
from dpsolve.solvers.undiscounted.ties import first_that_attain
from dpsolve.solvers.undiscounted.warm_start import discounted_warm_start, drawn_to

_PATIENCE = 6  # iterations


def solve_average(mdp: MDP, tolerance: Tolerance) -> Iterates:
    tol = tolerance.absolute
    # Where every run can end for free and no loop pays, the gain is 0 and the bias is the total.
    ends = (mdp.reward == 0) & ~Graph(mdp).moving if (mdp.reward == 0).any() else np.zeros(0, bool)
    if ends.any() and (reduction := ssp.reduce_to_ssp(mdp)) and reduction.finite.all():
        gain = np.zeros(mdp.n_states)
        for total in ssp.solve_reduced(reduction, tol):
            yield total._replace(gain=gain, answer=total.answer and total.answer._replace(gain=gain, gain_bound=0.0))
        return
    step = None
    for evaluated in bias_optimal(mdp, tol):
        if step:
            yield step
        step = average_iterate(evaluated)
    answer = _certify(mdp, evaluated, tol)
    yield Iterate(Method.POLICY_ITERATION, answer.values, answer.policy, answer.gain, answer)


def bias_optimal(mdp: MDP, tol: float) -> Iterator[Evaluated]:
    """Policy iteration. It spreads a higher gain by one step an iteration, so if that drags on it starts afresh."""
    previous = None
    for k, evaluated in enumerate(multichain_policy_iteration(mdp, discounted_warm_start(mdp), tol)):
        yield evaluated
        run = evaluated.long_run
        if k >= _PATIENCE and previous and gains_more(run, previous):
            richest = (evaluated.chain.recurrent_class >= 0) & (run.gain >= run.gain.max() - run.gain_error)
            yield from multichain_policy_iteration(mdp, drawn_to(mdp, evaluated.pairs[richest]), tol)
            return
        previous = run


def average_iterate(evaluated: Evaluated) -> Iterate:
    return Iterate(Method.POLICY_ITERATION, evaluated.long_run.bias, evaluated.pairs, evaluated.long_run.gain)


def earliest(mdp: MDP, best: Evaluated, allowed: float) -> tuple[Evaluated, float]:
    """The policy with the first of the tied actions, and how far its true gain and bias may be from those of `best`.

    Ties hold only within rounding, so that policy must prove itself, or `best` stays.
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


def _certify(mdp: MDP, best: Evaluated, tol: float) -> Answer:
    gain, bias, *_, gain_error, bias_error = best.long_run
    bound = max(gain_error, bias_error, _gain_excess(mdp, gain, bias, best.pairs, tol))
    first, apart = earliest(mdp, best, max(tol / 2, 2 * bound))

    bound = max(bound, apart)
    near = q_values(mdp, 1.0, bias) >= (gain + bias)[mdp.state_of_pair] - 3 * bound
    return Answer(bias, first.pairs, bound, gain, bound, optimal=best.keeps_bias | (best.keeps_gain & near))


def _gain_excess(mdp: MDP, gain: Floats, bias: Floats, pairs: Ints, tol: float) -> float:
    """The most by which the optimal gain can exceed `gain`, that of the policy `pairs`."""
    earned, noise = advantage(mdp, 1.0, mdp.reward, bias)
    earned += noise + mdp.reward_error
    # No policy averages more than the largest r + Ph - h among the pairs that it repeats for ever (Odoni).
    anywhere = max(float(earned.max() - gain.min()), 0.0)
    if anywhere <= tol / 100 or not np.ptp(gain):
        return anywhere
    # Every run settles in an end component, so what remains is the choice among those.
    graph = Graph(mdp)
    group, inside = graph.end_components(np.ones(mdp.n_pairs, bool))
    merged = quotient(mdp, group, ~inside, graph.having(inside))
    top = np.full(merged.mdp.n_states, -inf)
    np.maximum.at(top, merged.group, gain)
    level = top[merged.group]
    settled = best_per_state(mdp, np.where(inside, earned, -inf)) - level
    lead, noise = advantage(mdp, 1.0, np.zeros(mdp.n_pairs), level)
    choosing = shortfall(merged, lead + noise, pairs, tol)
    if choosing > tol:  # that choice is a stopping problem, in which each end component pays its gain once
        choice = replace(merged.mdp, reward=np.where(merged.origin == STOP, top[merged.mdp.state_of_pair], 0.0))
        with suppress(NoAnswerError):
            *_, last = iterate(choice)
            values, bound, _ = certify(choice, last, tol / 2)
            choosing = min(choosing, float((values - top).max(initial=0)) + bound)
    return min(anywhere, max(float(settled.max()), 0.0) + float((level - gain).max()) + choosing)
