"""Policy iteration without discount, for any chain structure, ending at a bias-optimal policy (Howard; Veinott).

A policy is improved by its expected next gain; failing that, among the actions that keep the gain, by its bias;
failing that, among the actions that keep both, by the next term, w. An action is replaced only by one that is
better beyond the error of the evaluation, so ties cannot cycle.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dpsolve.model.arrays import EPS, Bools, Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.solvers.bellman import advantage, best_per_state, first_per_state
from dpsolve.solvers.chain import Chain, LongRun
from dpsolve.solvers.graph import Graph


class Evaluated(NamedTuple):
    pairs: Ints
    chain: Chain
    long_run: LongRun
    keeps_gain: Bools  # per pair
    keeps_bias: Bools


def multichain_policy_iteration(mdp: MDP, pairs: Ints, tol: float) -> Iterator[Evaluated]:
    visits: dict[int, int] = {}
    while True:
        key = hash(pairs.tobytes())
        visits[key] = visits.get(key, 0) + 1
        evaluated, better = evaluate_and_improve(mdp, pairs, tol)
        yield evaluated
        # Only rounding brings a policy back. Then settle for one that the first two tests cannot improve.
        settled = evaluated.keeps_bias[better].all() and visits[key] > 1
        if np.array_equal(better, pairs) or settled or visits[key] > 2:
            return
        pairs = better


def evaluate_and_improve(mdp: MDP, pairs: Ints, tol: float) -> tuple[Evaluated, Ints]:
    """A policy's evaluation, and a better policy if there is one, or else itself."""
    chain = Chain(mdp, pairs)
    run = chain.long_run()
    state = mdp.state_of_pair
    # The error bounds are far above the true errors in a large model, where they would hide real improvements.
    gain_slack, bias_slack = min(2 * run.gain_error, tol / 100), min(2 * run.bias_error, tol / 10)
    second_slack = bias_slack + 8 * EPS * np.abs(run.second).max()
    everything = np.ones(mdp.n_pairs, bool)

    if np.ptp(run.gain) > gain_slack:
        by_gain, keeps_gain = _improve(mdp, pairs, np.zeros(mdp.n_pairs), run.gain, everything, gain_slack)
    else:
        by_gain, keeps_gain = pairs, everything
    by_bias, keeps_bias = _improve(mdp, pairs, mdp.reward, run.bias, keeps_gain, bias_slack)
    better = np.where(by_gain != pairs, by_gain, by_bias)
    if np.array_equal(better, pairs) and keeps_bias.sum() > len(pairs):
        # A tied action can raise the bias only by closing a new loop on which the old bias averages below 0.
        touring = Graph(mdp).end_components(keeps_bias)[1]
        if (run.bias[state[touring]] < -bias_slack).any():
            better, _ = _improve(mdp, pairs, -run.bias[state], run.second, touring, second_slack)
    return Evaluated(pairs, chain, run, keeps_gain, keeps_bias), better


def _improve(mdp: MDP, pairs: Ints, reward: Floats, values: Floats, among: Bools, slack: float) -> tuple[Ints, Bools]:
    """The policy with clearly better actions put in, and the pairs that tie with its old ones."""
    score, noise = advantage(mdp, 1.0, reward, values)
    state = mdp.state_of_pair
    lead = np.where(among, score - score[pairs][state], -np.inf)
    margin = noise + (noise[pairs] + slack)[state]
    clear_lead = np.maximum(lead - margin, 0)
    best = best_per_state(mdp, clear_lead)
    return np.where(best > 0, first_per_state(mdp, clear_lead == best[state]), pairs), np.abs(lead) <= margin
