"""Each action's advantage over a policy, Q(s, a) - V(s). The policy is optimal exactly when none is positive.

With neither discount nor horizon, an advantage has three terms, and the first that is not 0 decides. They are those
of the Laurent expansion of the discounted advantage as gamma rises to 1: the gain, the bias, and the term after the
bias, which tells a loop that attains the optimal values from one that does not (Veinott, "Discrete dynamic programming
with sensitive discount optimality criteria", 1969; Puterman, "Markov Decision Processes", chapter 10).
"""

from typing import NamedTuple

import numpy as np

from dpsolve.analysis.thresholds.expanded import ExpandedModel
from dpsolve.model.arrays import EPS, Floats, Ints, owners
from dpsolve.model.mdp import MDP
from dpsolve.operators.advantage import advantage
from dpsolve.operators.sparse import q_values
from dpsolve.solvers import translation
from dpsolve.solvers.chain import Chain

GAIN, BIAS, AFTER_BIAS = range(3)  # the terms of an undiscounted advantage
_HUGE = 1e100  # stands for the infinite advantage that an infinite final payoff gives


class Advantages(NamedTuple):
    """Arrays by term and pair. `advantages` puts an axis for the model in front."""

    value: Floats
    size: Floats  # of the numbers that were subtracted, to which the rounding error is proportional
    error: Floats  # the further rounding error of evaluating a policy whose runs are long


def advantages(models: list[ExpandedModel], policy: Ints, same_transitions: bool = False) -> Advantages:
    """The advantages over one policy in each of several models that have the same pairs.

    With `same_transitions` the models differ only in their payoffs, so one factorisation serves them all.
    """
    first = models[0]
    if first.problem.criterion.horizon is not None:
        found = [_finite_horizon(model, policy) for model in models]
    else:
        shared = Chain(first.stages[0], policy) if same_transitions else None
        evaluate = _undiscounted if first.undiscounted else _discounted
        found = [evaluate(model, policy, shared or Chain(model.stages[0], policy)) for model in models]
    return Advantages(*map(np.array, zip(*found, strict=True)))


def _over_policy(mdp: MDP, gamma: float, reward: Floats, values: Floats, policy: Ints) -> Floats:
    """r + gamma PV for each pair, less that of the policy's pair in the same state."""
    score = advantage(mdp, gamma, reward, values)[0]
    return score - score[policy][mdp.state_of_pair]


def _discounted(model: ExpandedModel, policy: Ints, chain: Chain) -> Advantages:
    mdp, gamma = model.stages[0], model.problem.criterion.gamma
    values = chain.discounted(mdp.reward[policy], gamma)
    size = np.abs(mdp.reward) + np.abs(values).max()
    return Advantages(_over_policy(mdp, gamma, mdp.reward, values, policy)[None], size[None], np.zeros((1, 1)))


def _undiscounted(model: ExpandedModel, policy: Ints, chain: Chain) -> Advantages:
    mdp = model.stages[0]
    gain, bias = chain.gain_and_bias(mdp.reward[policy])
    after_bias = chain.gain_and_bias(-bias)[1]
    terms = [(np.zeros(mdp.n_pairs), gain), (mdp.reward, bias), (-bias[mdp.state_of_pair], after_bias)]
    value = np.array([_over_policy(mdp, 1.0, reward, values, policy) for reward, values in terms])
    scale = np.abs(mdp.reward[policy]).max()
    size = np.array([np.abs(reward) + np.abs(values).max() + scale for reward, values in terms])

    # A move to a state of equal gain adds no rounding error, so even a tiny probability of a lower gain is seen.
    starts, entries = mdp.entries(np.arange(mdp.n_pairs))
    pair = owners(starts)
    is_unequal = gain[mdp.next_state[entries]] != gain[mdp.state_of_pair[pair]]
    unequal = np.bincount(pair, mdp.probability[entries] * is_unequal)
    unequal = unequal + unequal[policy][mdp.state_of_pair]
    size[GAIN] *= unequal
    hitting_time = np.full(mdp.n_pairs, chain.hitting_times.max())
    return Advantages(value, size, EPS * scale * np.array([hitting_time * unequal, hitting_time, hitting_time**2]))


def _finite_horizon(model: ExpandedModel, policy: Ints) -> Advantages:
    """Evaluates the policy by backward induction."""
    problem, value, size = model.problem, [], []
    values, scale = translation.to_solver(problem, model.stages[-1], problem.final), 0.0
    for t, mdp in reversed(list(enumerate(model.stages))):
        scale = max(scale, float(np.abs(values[np.isfinite(values)]).max(initial=0)))
        with np.errstate(invalid="ignore"):
            q = q_values(mdp, problem.criterion.gamma, np.append(values, 0.0)[: mdp.n_states])
            values = q[policy[model.first_state_at[t] : model.first_state_at[t + 1]] - model.first_pair_at[t]]
            value.append(np.nan_to_num(q - values[mdp.state_of_pair], posinf=_HUGE, neginf=-_HUGE))
        size.append(np.abs(mdp.reward) + np.abs(value[-1]) + scale)
    return Advantages(np.concatenate(value[::-1])[None], np.concatenate(size[::-1])[None], np.zeros((1, 1)))
