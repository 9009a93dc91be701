"""A model given outcome by outcome: what inline transitions, CSV tables and Gymnasium are all read into."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dpsolve.errors import InputError, Place
from dpsolve.kinds.finite import Dynamics, Objective
from dpsolve.kinds.lower import normalised
from dpsolve.model.arrays import Floats, Ints, gather, offsets, owners
from dpsolve.model.mdp import pair_finder
from dpsolve.model.problem import Outcomes
from dpsolve.model.spaces import Axis, States, listed_actions


class Transitions(NamedTuple):
    """One item per outcome, in any order. A state that has none is terminal."""

    state: Ints
    action: Ints
    next_state: Ints  # or ENDED
    probability: Floats
    payoff: Floats

    def only(self, items: Ints) -> "Transitions":
        columns: tuple[Any, ...] = self
        return Transitions(*(column[items] for column in columns))


class Model(NamedTuple):
    """What a source says. The problem file may add to it."""

    dynamics: Dynamics
    objective: Objective | None
    final: Floats | None = None
    start: int | None = None


def listed_dynamics(
    transitions: Transitions,
    state_names: NDArray[Any],
    action_names: NDArray[Any],
    place: Callable[[int], Place | None],
) -> Dynamics:
    """A state's actions keep the order in which they first appear. `place` locates an item of the transitions."""
    order, first = _grouped(
        transitions.state.astype(np.int64) * len(action_names) + transitions.action, transitions.state
    )
    state, action, next_state, probability, payoff = transitions if order is None else transitions.only(order)
    pair = owners(np.append(first, len(state)))

    def blame(index: int, cause: str, hint: str) -> InputError:
        item = int(first[index])
        whose = f"action '{action_names[action[item]]}' in state '{state_names[state[item]]}'"
        return InputError(
            f"the probabilities of {whose} {cause}", hint, place(item if order is None else int(order[item]))
        )

    probability = normalised(probability, pair, len(first), blame)
    counts, codes = np.bincount(state[first], minlength=len(state_names)), action[first].astype(np.int32)
    if not probability.all():
        possible = probability > 0
        pair, next_state = pair[possible], next_state[possible]
        probability, payoff = probability[possible], payoff[possible]
    starts = offsets(np.bincount(pair, minlength=len(first)))
    find = pair_finder(offsets(counts), codes)

    def outcomes(states: Ints, actions: Ints) -> Outcomes:
        packed, items = gather(starts, find(states, actions))
        return Outcomes(owners(packed), probability[items], next_state[items], payoff[items])

    states = States((Axis("state", state_names),))
    return Dynamics(states, listed_actions(action_names), counts, codes, outcomes, len(probability))


def _grouped(key: Ints, state: Ints) -> tuple[Ints | None, Ints]:
    """An order that puts each pair's items together, state by state (None if they are so), and where each begins."""
    first = _run_starts(key)
    keys = key[first]
    if (np.diff(state[first]) >= 0).all() and np.diff(np.sort(keys)).all():
        return None, first
    by_key = np.argsort(key, kind="stable")
    first = _run_starts(key[by_key])
    earliest = by_key[first]
    packed, items = gather(np.append(first, len(key)), np.lexsort((earliest, state[earliest])))
    return by_key[items], packed[:-1]


def _run_starts(key: Ints) -> Ints:
    return np.flatnonzero(np.concatenate([key[:1] >= 0, key[1:] != key[:-1]]))
