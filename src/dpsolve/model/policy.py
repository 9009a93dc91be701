"""A policy that the user gave, and the values or matrices of a submission."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dpsolve.errors import InputError
from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.mdp import MDP, NO_ACTION
from dpsolve.model.problem import Problem

ANY_TIME = -1  # stands for the time of a table that names none
_NOTHING: Mapping[int, Any] = {}  # an empty default that can be pickled


class _Computed:
    """Stands for an array that has an item for each pair."""

    def __init__(self, function: Callable[[Ints], Ints]) -> None:
        self.function = function

    def __getitem__(self, pairs: Ints) -> Ints:
        return self.function(pairs)


class PairKeys:
    """Numbers the pairs of a model that does not list them: the state in the high bits, and the action in the low."""

    state_of_pair = _Computed(lambda pairs: pairs >> 32)
    action = _Computed(lambda pairs: ((pairs & 0xFFFFFFFF) + NO_ACTION).astype(np.int32))

    def __init__(self, n_states: int) -> None:
        self.n_states = n_states

    @cached_property
    def first_pair(self) -> Ints:
        return np.arange(self.n_states + 1, dtype=np.int64) << 32

    @staticmethod
    def pairs_at(states: Ints, actions: Ints) -> Ints:
        return (states.astype(np.int64) << 32) + actions - NO_ACTION

    def find_pairs(self, actions: Ints) -> Ints:
        return self.pairs_at(np.arange(len(actions)), actions)


type Numbering = MDP | PairKeys


def numbering(problem: Problem, t: int) -> Numbering:
    """What the pairs of a rule refer to."""
    return PairKeys(len(problem.idle())) if problem.factored else problem.stage(t)


class Rule(NamedTuple):
    """The pairs that a policy takes at one time, in rising order, and the probability of each in its state."""

    pairs: Ints
    probability: Floats
    rejected: Mapping[int, str] = _NOTHING  # by state: what stands there in place of an offered action
    rounded: bool = False  # some numbers were moved to the nearest action on offer

    @classmethod
    def of(cls, pairs: Ints) -> Rule:
        return cls(pairs, np.ones(len(pairs)))

    def completed(self, mdp: Numbering, actions: Ints | None = None) -> Rule:
        """The rule with a pair in every state: where it has none, that of these action codes, or else the first."""
        spare = mdp.first_pair[:-1].copy()
        if actions is not None:
            spare[: len(actions)] = mdp.find_pairs(actions)
        spare = np.delete(spare, mdp.state_of_pair[self.pairs])
        at = np.searchsorted(self.pairs, spare)
        return self._replace(pairs=np.insert(self.pairs, at, spare), probability=np.insert(self.probability, at, 1))

    def starts(self, mdp: Numbering) -> Ints:
        """Where the pairs of each state begin, and where the last one's end."""
        return np.searchsorted(self.pairs, mdp.first_pair).astype(np.int32)

    def likeliest(self, mdp: Numbering) -> Ints:
        """Of a completed rule: the pair with the highest probability in each state, the first among equals."""
        if len(self.pairs) == mdp.n_states:
            return self.pairs
        highest = np.maximum.reduceat(self.probability, self.starts(mdp)[:-1])
        pairs = self.pairs[self.probability == highest[mdp.state_of_pair[self.pairs]]]
        return pairs[np.searchsorted(pairs, mdp.first_pair[:-1])]


class Policy(NamedTuple):
    """A decision rule for each time."""

    rule: Callable[[int], Rule]  # at time t; it may leave out states in which there is nothing to choose
    times: range | None = None  # those for which it says something of its own; None if it ignores the time
    name: str = ""


def acting_states(problem: Problem, *without: str) -> Bools:
    """Which states are not terminal, and are not cells of a grid with one of the roles `without`."""
    acting = ~problem.idle()[: len(problem.states)]
    for role in without:
        acting[problem.marks.get(role, [])] = False
    return acting


class Numbers(NamedTuple):
    """Submitted numbers, one per state or per pair."""

    values: Floats  # NaN where there is none
    unreadable: Mapping[int, str] = _NOTHING  # what stands there in place of a number
    units: Floats | float = 0.0  # of the last figure that was written; 0 where that is not known


Matrices = Mapping[int, Mapping[str, Floats]]  # of an LQR answer, by time and name


class Answer(NamedTuple):
    """What was handed in as values. Each table is `Numbers`, or for LQR matrices by name."""

    values: Mapping[int, Any]  # by time
    q: Mapping[int, Numbers] | None = _NOTHING  # by time; None if there seem to be some that cannot be read
    iterations: Mapping[int, Any] = _NOTHING  # by number; None for one that cannot be read
    method: str | None = None  # that the submission names
    misshapen: InputError | None = None  # why the table is refused, if `values` could be read from it only transposed
