"""Models derived from a model, which share its rows: one policy's chain, and the model with groups merged."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dpsolve.model.arrays import Bools, Ints, gather, offsets
from dpsolve.model.mdp import MDP, NO_ACTION
from dpsolve.model.rows import Rows

STOP = -1


def induced_chain(mdp: MDP, pairs: Ints) -> MDP:
    """The Markov chain of a policy, as a model with one pair per state."""
    chain = replace(
        mdp,
        first_pair=np.arange(mdp.n_states + 1, dtype=np.int32),
        action=mdp.action.take(pairs),
        reward=mdp.reward.take(pairs),
        row_of_pair=mdp.rows(pairs),
    )
    return chain.with_rows_of(mdp)


def packed(mdp: MDP, pairs: Ints, first_pair: Ints | None = None) -> MDP:
    """The model with only these pairs, by default one for each state, and a copy of only their rows."""
    first_pair = np.arange(len(pairs) + 1, dtype=np.int32) if first_pair is None else first_pair
    rows = _rows(mdp).only(mdp.rows(pairs))
    own = MDP(first_pair, mdp.action.take(pairs), mdp.reward.take(pairs), None, *rows, epsilon=mdp.epsilon)
    return own.with_rows_of(mdp)


def renumbered(chain: MDP, order: Ints) -> tuple[Rows, Ints]:
    """The chain's rows with the states taken in this order, and the new number of each state."""
    place = np.empty(chain.n_states, np.int32)
    place[order] = np.arange(chain.n_states, dtype=np.int32)
    return _rows(chain).only(chain.every_row, place), place


def stopped(mdp: MDP, pairs: Ints | Bools) -> MDP:
    """The model in which these pairs stop the run once their reward is paid."""
    rows = mdp.every_row.copy()
    rows[pairs] = mdp.n_rows
    return replace(mdp, row_of_pair=rows, row_start=_with_empty_row(mdp)).with_rows_of(mdp)


class Quotient(NamedTuple):
    """A model in which groups of states are merged, or pairs left out."""

    mdp: MDP
    group: Ints  # the new state of each old one
    origin: Ints  # the old pair of each new one, or STOP

    def old_pairs(self, chosen: Bools, old: MDP) -> Bools:
        marked = np.zeros(old.n_pairs, bool)
        marked[self.origin[chosen & (self.origin != STOP)]] = True
        return marked


def quotient(mdp: MDP, group: Ints, kept: Bools, may_stop: Bools) -> Quotient:
    """One state for each group, with the kept pairs of its members, and first a free stop if a member may stop."""
    count = int(group.max()) + 1
    if count == mdp.n_states:
        group = np.arange(count, dtype=np.int32)  # nothing merges, so keep the numbering and spare a copy
    stops = np.zeros(count, bool)
    stops[group[may_stop]] = True
    pairs = np.flatnonzero(kept)
    owner = np.concatenate([np.flatnonzero(stops), group[mdp.state_of_pair[pairs]]])
    origin = np.concatenate([np.full(stops.sum(), STOP), pairs])[np.argsort(owner, kind="stable")]
    is_stop = origin == STOP
    merged = replace(
        mdp,
        first_pair=offsets(np.bincount(owner, minlength=count)),
        action=np.where(is_stop, NO_ACTION, mdp.action[origin]),
        reward=np.where(is_stop, 0.0, mdp.reward[origin]),
        row_of_pair=np.where(is_stop, mdp.n_rows, mdp.every_row[origin]),
        row_start=_with_empty_row(mdp),
        next_state=mdp.next_state if count == mdp.n_states else group[mdp.next_state],
    )
    return Quotient(merged.with_rows_of(mdp), group, origin)


def restricted(mdp: MDP, kept: Bools) -> Quotient:
    """The model with only these pairs. Every state must keep one."""
    pairs = np.flatnonzero(kept).astype(np.int32)
    own = replace(
        mdp,
        first_pair=offsets(kept)[mdp.first_pair],
        action=mdp.action.take(pairs),
        reward=mdp.reward.take(pairs),
        row_of_pair=mdp.rows(pairs),
    )
    return Quotient(own.with_rows_of(mdp), np.arange(mdp.n_states, dtype=np.int32), pairs)


def closed_part(mdp: MDP, closed: Bools) -> MDP:
    """A set of states that no pair leaves, as a model of its own."""
    first_pair, pairs = gather(mdp.first_pair, np.flatnonzero(closed))
    part, number = packed(mdp, pairs, first_pair), np.cumsum(closed, dtype=np.int32) - 1
    part = replace(part, reward_error=mdp.reward_error, cancellation_error=mdp.cancellation_error)
    return replace(part, next_state=number[part.next_state])


def stopping_pairs(mdp: MDP) -> Bools:
    is_empty = mdp.row_start[1:] == mdp.row_start[:-1]
    return is_empty if mdp.row_of_pair is None else is_empty[mdp.row_of_pair]


def _rows(mdp: MDP) -> Rows:
    return Rows(mdp.row_start, mdp.next_state, mdp.probability)


def _with_empty_row(mdp: MDP) -> Ints:
    return np.append(mdp.row_start, mdp.row_start[-1])
