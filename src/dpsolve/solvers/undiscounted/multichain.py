"""Multichain policy iteration, ending at a bias-optimal policy (Puterman, Markov Decision Processes, 9.2 and 10.3).

With the Laurent series g / rho + h + rho w + ... of a policy's discounted value, a policy is improved by its expected
next gain g; failing that, among the actions that keep the gain, by its bias h; failing that, among the actions that
keep both, by w. An action is replaced only by one that is better beyond the error of the evaluation, so that ties
cannot cycle.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import EPS, Bools, Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.operators.advantage import advantage
from dpsolve.operators.sparse import best_per_state, first_per_state
from dpsolve.solvers.chain import Chain, LongRun
from dpsolve.solvers.graph import Graph

_MOST_SLACK = 1e-7  # however loose tol is, since a small advantage can decide between finite and infinite
_DIGITS = 16 * EPS  # relative: what rounding leaves in the best of evaluations


class Evaluated(NamedTuple):
    pairs: Ints
    chain: Chain
    long_run: LongRun
    keeps_gain: Bools  # per pair: its expected next gain ties with the policy's
    keeps_bias: Bools  # and so does its one-step lookahead on the bias


def multichain_policy_iteration(mdp: MDP, pairs: Ints, tol: float, chain: Chain | None = None) -> Iterator[Evaluated]:
    """Yields each policy with its evaluation, from the policy `pairs` to one that cannot be improved.

    `chain` is that of the first policy, if it has been analysed already.
    """
    visits: dict[int, int] = {}
    best_gain = None
    while True:
        key = hash(pairs.tobytes())
        visits[key] = visits.get(key, 0) + 1
        evaluated, better = _evaluate_and_improve(mdp, pairs, chain or Chain(mdp, pairs), tol)
        chain = None
        yield evaluated
        best_gain = best_gain if best_gain and gains_more(best_gain.long_run, evaluated.long_run) else evaluated
        # Only rounding brings a policy back. Then settle for one that the first two tests cannot improve.
        settled = evaluated.keeps_bias[better].all() and visits[key] > 1
        if np.array_equal(better, pairs) or settled or visits[key] > 2:
            break
        pairs = better
    if best_gain is not evaluated:  # the iteration gave up gain, by steps below the slack, for bias
        yield best_gain


def gains_more(one: LongRun, other: LongRun) -> bool:
    """Whether the first gain is higher in some state and lower in none, beyond their errors."""
    lead, error = one.gain - other.gain, one.gain_error + other.gain_error
    return bool(lead.max() > error and lead.min() >= -error)


def _evaluate_and_improve(mdp: MDP, pairs: Ints, chain: Chain, tol: float) -> tuple[Evaluated, Ints]:
    """A policy's evaluation, and a better policy if there is one, or else itself."""
    run = chain.long_run()
    state = mdp.state_of_pair
    gain_slack, bias_slack = _slack(run.gain, run.gain_error, tol / 10), _slack(run.bias, run.bias_error, tol)
    second_slack = bias_slack + 8 * mdp.epsilon * np.abs(run.second).max()
    everything = np.ones(mdp.n_pairs, bool)

    if np.ptp(run.gain) > gain_slack:
        by_gain, keeps_gain = _improve(mdp, pairs, np.zeros_like(mdp.reward), run.gain, everything, gain_slack)
    else:
        by_gain, keeps_gain = pairs, everything
    by_bias, keeps_bias = _improve(mdp, pairs, mdp.reward, run.bias, keeps_gain, bias_slack)
    if not np.array_equal(by_bias, pairs):
        # Advantages just below the slack would exceed it a few at a time, and each time cost an evaluation.
        finer_slack = max(bias_slack / 100, min(bias_slack, _DIGITS * np.abs(run.bias).max()))
        by_bias, _ = _improve(mdp, pairs, mdp.reward, run.bias, keeps_gain, finer_slack)
    better = np.where(by_gain != pairs, by_gain, by_bias)
    if np.array_equal(better, pairs) and keeps_bias.sum() > len(pairs):
        # A tied action can raise the bias only by closing a recurrent class on which the old bias averages below 0.
        in_end_component = Graph(mdp).end_components(keeps_bias)[1]
        if (run.bias[state[in_end_component]] < -bias_slack).any():
            better, _ = _improve(mdp, pairs, -run.bias[state], run.second, in_end_component, second_slack)
    evaluated = Evaluated(pairs, chain, run, keeps_gain, keeps_bias)
    return evaluated, _with_better_recurrent_classes(mdp, evaluated) if np.array_equal(better, pairs) else better


def _slack(values: Floats, error: float, tol: float) -> float:
    """The least advantage that counts as an improvement.

    A large model's error bound is far above its true error and would hide real improvements, so it is capped.
    """
    return min(2 * error, max(min(tol / 10, _MOST_SLACK), _DIGITS * float(np.abs(values).max())))


def _with_better_recurrent_classes(mdp: MDP, old: Evaluated) -> Ints:
    """Tries the actions whose advantage is below the slack, and keeps them where they raise the gain.

    Such an action can close a new recurrent class with a higher gain, which outweighs any bias.
    """
    run, state = old.long_run, mdp.state_of_pair
    lead, noise = advantage(mdp, 1.0, mdp.reward - run.gain[state], run.bias)
    lead = np.where(old.keeps_gain & (lead > noise), lead, 0.0)
    lead[old.pairs] = 0
    if not lead.any():
        return old.pairs
    best = best_per_state(mdp, lead)
    trial = np.where(best > 0, first_per_state(mdp, lead == best[state]), old.pairs)
    chain = Chain(mdp, trial)
    member = chain.recurrent_class
    if not ((member >= 0) & (old.chain.recurrent_class < 0)).any():
        return old.pairs
    with suppress(NoAnswerError):
        new = chain.long_run()
        is_better = (member >= 0) & (new.gain - new.class_error[member] > run.gain + run.gain_error)
        return np.where(is_better, trial, old.pairs)
    return old.pairs


def _improve(mdp: MDP, pairs: Ints, reward: Floats, values: Floats, among: Bools, slack: float) -> tuple[Ints, Bools]:
    """The policy with clearly better actions put in, and the pairs that tie with its old ones."""
    score, noise = advantage(mdp, 1.0, reward, values)
    state = mdp.state_of_pair
    lead = np.where(among, score - score[pairs][state], -np.inf)
    margin = noise + (noise[pairs] + slack)[state]
    clear_lead = np.maximum(lead - margin, 0)
    best = best_per_state(mdp, clear_lead)
    return np.where(best > 0, first_per_state(mdp, clear_lead == best[state]), pairs), np.abs(lead) <= margin
