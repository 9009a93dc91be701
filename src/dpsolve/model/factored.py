"""A model that is too large to store pair by pair, in the forms in which an operator can still apply it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from dpsolve import limits
from dpsolve.errors import InputError
from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.mdp import MDP


class Step(NamedTuple):
    """Sums out one noise variable. With a sparse matrix M, it maps an array W of shape (before, width, after) to

        W'[row, i, j] = reward[row] + sum over c of M[row, c] W[i, c, j].

    A reward of -inf forbids the pairs that can reach the row, and NaN marks a row in which a formula has no value.
    """

    row_start: Ints
    column: Ints
    probability: Floats
    reward: Floats
    before: int
    width: int
    after: int


class Slices(NamedTuple):
    """The acting states, cut so that the arrays of one slice fit in the processor's cache.

    The arrays that the first `depth` steps make have one more leading axis, which the state alone determines. A slice
    is a range of that axis.
    """

    state: Ints  # the acting states, slice by slice
    first_state: Ints  # slice j owns state[first_state[j]:first_state[j + 1]]
    first_index: Ints  # and this range of the leading axis
    length: int  # of the leading axis
    depth: int
    by_rows: bool  # the leading axis is part of the rows of step `depth - 1`; otherwise it is a part of V itself


class Tables(NamedTuple):
    """A function of the state and the action, as a sum of several rows, its `terms`, with an item for every action."""

    items: Floats | Ints  # all the rows, end to end
    row: Ints  # for each state, in the order of the slices, its rows; empty if there is only one row
    terms: int


class RewardFormula(Protocol):
    """The reward of pairs that are too many to tabulate. States are given by their place in the slices."""

    def exactly(self, states: Ints, actions: Ints) -> Floats:
        """For one row of actions in each state: -inf where one is not offered, and NaN where the formula fails."""

    def at_most(self, states: Ints, width: int, ranges: Ints) -> Floats:
        """An upper bound, or NaN, over the actions from `ranges * width` up to `(ranges + 1) * width`."""


class Factored(NamedTuple):
    """Q(s, a) = state_reward(s) + reward(s, a) + W[offset(s) + shift(s, a)],

    where W is what the steps, last to first, make of gamma V(cells). An action is its code, from 0 to `n_actions`.
    """

    cells: Ints  # the state at each position that the last step reads; `n_states` where there is none
    excluded: float  # what is read there: -inf or NaN
    steps: tuple[Step, ...]
    slices: Slices
    n_actions: int
    offset: Ints  # per state, in the order of the slices; counted from the start of its slice
    shift: Tables
    state_reward: Floats  # per state, in the order of the slices; empty for 0
    reward: Tables | RewardFormula  # -inf in the first of a state's rows marks an action that is not offered
    roundings: int  # the most that any term of a Q-value goes through
    gains: float  # the sum of the largest positive terms of the reward, which bounds what can cancel in it


class Size(NamedTuple):
    """Estimates from a sample."""

    pairs: float
    entries: float  # of the stored model
    row_length: float
    stored_bytes: float
    fits: bool  # the stored model, in memory
    factored_bytes: float
    has_structure: bool  # whether it has a factored form; otherwise its transitions are computed on the fly


class Implicit(ABC):
    """The `stage` of a problem that is given by formulas. States are numbered as in the stored model."""

    idle: Bools  # the terminal states and the hidden sink
    has_sink: bool
    has_actions: bool  # otherwise it is a plain Markov chain

    @property
    @abstractmethod
    def size(self) -> Size: ...

    @abstractmethod
    def __call__(self, t: int) -> MDP:
        """The stored model, which is refused if it does not fit."""

    @abstractmethod
    def part(self, t: int, states: Ints, actions: Ints | None = None) -> MDP:
        """The stored model of these states (ascending) alone, or of one action in each. Next states keep their numbers.

        Given a row of actions for each state, it takes those that are offered, of which there must be one.
        Raises InputError for any mistake in the formulas that these pairs bring to light.
        """

    @abstractmethod
    def n_codes(self, t: int) -> int:
        """Every action's code is below this."""

    @abstractmethod
    def offers(self, t: int, states: Ints) -> tuple[Ints, Ints]:
        """The state and the code of each action that the stored model would give these states (ascending)."""

    @abstractmethod
    def factored(self, t: int) -> Factored | None:
        """None if the formulas have no structure that helps."""

    def blocks(self, pairs: int = 500_000) -> Iterator[Ints]:
        """All the states, in runs that have about so many pairs."""
        count = len(self.idle) - self.has_sink
        size = int(pairs * count / max(self.size.pairs, count)) + 1
        return (np.arange(start, min(start + size, count), dtype=np.int32) for start in range(0, count, size))


# A policy as a mixture: each item has an action code and its probability for every state.
Mixture = list[tuple[Ints, Floats]]


class Derived(Implicit):
    """Another model from a later time on, or under a policy."""

    def __init__(self, whole: Implicit, start: int = 0, policy: Callable[[int], Mixture] | None = None) -> None:
        self.whole, self.start, self.policy = whole, start, policy
        self.idle, self.has_sink, self.has_actions = whole.idle, whole.has_sink, whole.has_actions

    @property
    def size(self) -> Size:
        size = self.whole.size
        if self.policy is None:
            return size
        entries = len(self.idle) * size.row_length
        memory = limits.model_bytes(len(self.idle), len(self.idle), entries)
        fits = len(self.policy(0)) == 1 and entries < limits.ENTRIES and memory < limits.available_memory() / 2
        return size._replace(pairs=len(self.idle), entries=entries, stored_bytes=memory, fits=fits)

    def __call__(self, t: int) -> MDP:
        if self.policy is None:
            return self.whole(t + self.start)
        if len(self.policy(t)) > 1:
            raise InputError("this needs the stored model, for a randomised policy", "Add --operator sparse.")
        return self.part(t, np.arange(len(self.idle), dtype=np.int32))

    def part(self, t: int, states: Ints, actions: Ints | None = None) -> MDP:
        """A randomised policy has only its likeliest actions here."""
        if actions is None and self.policy:
            actions = self.policy(t)[0][0][states]
        return self.whole.part(t + self.start, states, actions)

    def n_codes(self, t: int) -> int:
        return self.whole.n_codes(t + self.start)

    def offers(self, t: int, states: Ints) -> tuple[Ints, Ints]:
        return self.whole.offers(t + self.start, states)

    def factored(self, t: int) -> Factored | None:
        return self.whole.factored(t + self.start)
