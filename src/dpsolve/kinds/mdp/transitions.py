"""A model given outcome by outcome: what inline transitions, CSV tables and Gymnasium are all read into."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dpsolve import arithmetic, limits
from dpsolve.errors import InputError, Place
from dpsolve.kinds.finite import Dynamics, Objective
from dpsolve.kinds.lower import normalised
from dpsolve.model.arrays import Bools, Floats, Ints, gather, offsets, owners
from dpsolve.model.mdp import MDP
from dpsolve.model.problem import ENDED, Outcomes, Start
from dpsolve.model.spaces import Axis, Drawing, ListedActions, Marks, States


class Transitions(NamedTuple):
    """One item per outcome, in any order. A state that has none is terminal."""

    state: Ints
    action: Ints
    next_state: Ints  # or ENDED
    probability: Floats
    payoff: Floats
    ends: Bools | None = None  # the outcomes that stop the run, whatever next state they name

    def only(self, items: Ints | Bools) -> Transitions:
        columns: tuple[Any, ...] = self
        return Transitions(*(column[items] for column in columns if column is not None))


class Model(NamedTuple):
    """What a source of transitions provides. The problem file may add payoffs, terminal states and a start."""

    dynamics: Dynamics
    objective: Objective | None
    final: Floats | None = None
    start: Start = Start()
    unread_payoffs: InputError | None = None  # to raise unless the problem file gives a payoff other than 0
    notes: Sequence[tuple[str, Place | None]] = ()  # on what was left unread
    drawing: Drawing | None = None
    marks: Marks | None = None
    clock_rate: float | None = None  # of a uniformised model without a discount: the steps in a unit of time


# Gives the numbers of the states that the problem file lists as terminal.
FindTerminal = Callable[[States], Ints]


@dataclass(frozen=True, eq=False)
class ListedOutcomes:
    """Outcomes that were listed one by one, each with a payoff of its own."""

    pairs: MDP  # only for finding pairs and their entries: it has no rewards, loops or sink
    payoff: Floats  # per entry
    ends: Bools | None = None

    def __call__(self, t: int, states: Ints, actions: Ints) -> Outcomes:
        listed = self.pairs
        first = int(listed.first_pair[states[0]]) if len(states) else 0
        run = slice(first, first + len(states))
        items: Ints | slice
        if np.array_equal(listed.action[run], actions) and np.array_equal(listed.state_of_pair[run], states):
            starts = listed.row_start[first : run.stop + 1]  # pairs in a row, as when the whole model is stored
            items = slice(starts[0], starts[-1])
        else:
            starts, items = listed.entries(listed.pairs_at(states, actions))
        outcomes = Outcomes(owners(starts), listed.probability[items], listed.next_state[items], self.payoff[items])
        if self.ends is None:
            return outcomes
        named = outcomes.next_state
        return outcomes._replace(next_state=np.where(self.ends[items], ENDED, named), arrival=named)


def listed_dynamics(
    transitions: Transitions,
    state_names: NDArray[Any],
    action_names: NDArray[Any],
    place: Callable[[int], Place | None],
) -> Dynamics:
    """A state's actions keep the order in which they first appear. `place` locates an item of the transitions."""
    if arithmetic.is_exact():
        limits.check_exact_size(len(transitions.state))
    order, first = _grouped(
        transitions.state.astype(np.int64) * len(action_names) + transitions.action, transitions.state
    )
    state, action, next_state, probability, payoff, ends = transitions if order is None else transitions.only(order)
    pair = owners(np.append(first, len(state)))

    def error(index: int, cause: str, hint: str) -> InputError:
        item = int(first[index])
        whose = f"action '{action_names[action[item]]}' in state '{state_names[state[item]]}'"
        return InputError(
            f"the probabilities of {whose} {cause}", hint, place(item if order is None else int(order[item]))
        )

    probability = normalised(probability, pair, len(first), error)
    counts, codes = np.bincount(state[first], minlength=len(state_names)), action[first].astype(np.int32)
    if not probability.all():
        possible = probability > 0
        pair, next_state = pair[possible], next_state[possible]
        probability, payoff = probability[possible], payoff[possible]
        ends = None if ends is None else ends[possible]
    starts = offsets(np.bincount(pair, minlength=len(first)))
    pairs = MDP(offsets(counts), codes, np.zeros(len(codes)), None, starts, next_state, probability)
    outcomes = ListedOutcomes(pairs, arithmetic.decoded(payoff), ends if ends is not None and ends.any() else None)
    states = States((Axis("state", state_names),))
    return Dynamics(states, ListedActions(action_names), counts, codes, outcomes, len(probability))


def _grouped(key: Ints, state: Ints) -> tuple[Ints | None, Ints]:
    """Sorts outcomes by state, and then by pair in order of first appearance.

    Returns the permutation, or None if they are in order already, and the index at which each pair begins.
    """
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
