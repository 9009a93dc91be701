"""Chooses among tied actions when there is no discount, where a greedy action may loop for ever and earn nothing."""

import numpy as np

from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.operators.sparse import first_per_state
from dpsolve.solvers.chain import Chain

ONE_BY_ONE = 300_000  # entries x trials up to which states are tried singly; each trial searches the chain


def first_that_attain(mdp: MDP, values: Floats, tied: Bools, attaining: Ints, slack: float) -> Ints:
    """The policy of tied pairs that attains the values with the earliest actions, given one that attains them."""
    tied = tied.copy()
    tied[attaining] = True
    first = first_per_state(mdp, tied)
    if np.array_equal(first, attaining):
        return first
    pairs = np.where(_falls_short(mdp, values, first, slack), attaining, first)
    trials = ONE_BY_ONE // (mdp.n_states + mdp.expanded_entries * mdp.n_states // mdp.n_pairs)
    changed = True
    while changed:
        earlier = np.flatnonzero(tied & (np.arange(mdp.n_pairs) < pairs[mdp.state_of_pair]))
        changed, trials = False, trials - len(earlier)
        for pair in earlier if trials >= 0 else ():
            trial = pairs.copy()
            trial[mdp.state_of_pair[pair]] = min(pair, pairs[mdp.state_of_pair[pair]])
            if not np.array_equal(trial, pairs) and not _falls_short(mdp, values, trial, slack).any():
                pairs, changed = trial, True
    return pairs


def _falls_short(mdp: MDP, values: Floats, pairs: Ints, slack: float) -> Bools:
    """A policy of tied pairs earns V less the long-run mean of V, so it fails if it may settle on a mean above 0."""
    chain = Chain(mdp, pairs)
    failing = chain.per_class(np.minimum, values) > slack
    if (~failing & (chain.per_class(np.maximum, values) > slack)).any():
        failing = chain.per_class(np.maximum, chain.limit(values)) > slack
    return chain.may_reach((chain.recurrent_class >= 0) & failing[chain.recurrent_class])
