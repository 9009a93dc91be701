"""The one form to which every finite kind is lowered, and all that the solvers see."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial
from math import inf

import numpy as np

from dpsolve.model.arrays import EPS, Floats, Ints, gather, owners

NO_ACTION = -1  # the code of the free loop that is a terminal state's only pair
MEAN_ROUNDING = 256 * EPS  # the relative error of a mean of payoffs that do not cancel
REWARD_ROUNDING = 2 * MEAN_ROUNDING  # a randomised policy takes a mean of such means


@dataclass(frozen=True, eq=False)
class MDP:
    """Feasible state-action pairs, a reward to maximise per pair, and sparse rows of next states.

    Every state has at least one pair. Rewards are finite, but for a state whose one pair pays -inf. Probabilities
    are positive, and a row sums to 1 up to rounding, or is empty: the solvers use that for a pair that stops the run
    once its reward is paid. A row may list a next state twice, in any order. A problem's runs that end go to a
    hidden sink, which is then the last state. Index arrays are int32, and all arrays are contiguous.
    """

    first_pair: Ints  # state s owns the pairs first_pair[s]:first_pair[s + 1]
    action: Ints  # per pair: a code, unique within its state
    reward: Floats  # per pair: the expected reward, or minus the expected cost
    row_of_pair: Ints | None  # pairs may share a row; None means that pair i has row i
    row_start: Ints  # row j owns the entries row_start[j]:row_start[j + 1]
    next_state: Ints
    probability: Floats
    reward_error: float = 0.0  # the most that summing over outcomes may have rounded any reward
    epsilon: float = EPS  # the relative precision of its arithmetic: less with more digits, and 0 with fractions
    cancellation_error: float = inf  # the most that any reward's error exceeds REWARD_ROUNDING times that reward

    @property
    def n_states(self) -> int:
        return len(self.first_pair) - 1

    @property
    def n_pairs(self) -> int:
        return len(self.reward)

    @property
    def n_rows(self) -> int:
        return len(self.row_start) - 1

    @property
    def n_entries(self) -> int:
        return len(self.probability)

    @property
    def is_exact(self) -> bool:
        """Whether its rewards and probabilities are fractions."""
        return not self.epsilon

    @property
    def data_epsilon(self) -> float:
        """The relative error of its rewards and probabilities, which computing with more digits does not reduce."""
        return EPS if self.epsilon else 0.0

    @property
    def reward_errors(self) -> Floats:
        """A bound for each pair, so that one huge penalty does not blur the other rewards. A reward of 0 is exact."""
        errors = self.reward_error * (self.reward != 0)
        if self.cancellation_error < self.reward_error:
            return np.minimum(errors, self.cancellation_error + REWARD_ROUNDING * np.abs(self.reward))
        return errors

    @cached_property
    def state_of_pair(self) -> Ints:
        return owners(self.first_pair)

    @cached_property
    def longest_row(self) -> int:
        return int(np.diff(self.row_start).max())

    @cached_property
    def expanded_entries(self) -> int:
        """About how many entries there would be if no pairs shared a row."""
        return self.n_pairs * self.n_entries // self.n_rows

    @cached_property
    def every_row(self) -> Ints:
        return np.arange(self.n_pairs, dtype=np.int32) if self.row_of_pair is None else self.row_of_pair

    def with_rows_of(self, other: MDP) -> MDP:
        """Note that no row here is longer than the other model's longest, which spares measuring them again."""
        self.__dict__["longest_row"] = other.longest_row
        return self

    def with_rewards(self, reward: Floats) -> MDP:
        """The same transitions with other rewards, taken as exact. What is known about the rows is kept."""
        other = copy(self)
        other.__dict__.update(reward=reward, reward_error=0.0)
        return other

    def rows(self, pairs: Ints) -> Ints:
        return pairs if self.row_of_pair is None else self.row_of_pair[pairs]

    def entries(self, pairs: Ints) -> tuple[Ints, Ints]:
        """The rows of these pairs laid end to end: their offsets, and the index of each entry."""
        return gather(self.row_start, self.rows(pairs))

    def find_pairs(self, actions: Ints) -> Ints:
        """The pair with the given action code in each of the first states; -1 where it is not offered."""
        return self.pairs_at(np.arange(len(actions)), actions)

    @cached_property
    def pairs_at(self) -> Callable[[Ints, Ints], Ints]:
        return pair_finder(self.first_pair, self.action)


def pair_finder(first_pair: Ints, codes: Ints) -> Callable[[Ints, Ints], Ints]:
    """A function from states and action codes to their pairs; -1 where the action is not offered."""
    keys = _pair_keys(owners(first_pair), codes)
    order = np.argsort(keys, kind="stable").astype(np.int32)
    return partial(_find_pairs, first_pair, keys[order], order)  # unlike a closure, it can be pickled


def _pair_keys(states: Ints, actions: Ints) -> Ints:
    return (states.astype(np.int64) << 32) + actions


def _find_pairs(first_pair: Ints, keys: Ints, order: Ints, states: Ints, actions: Ints) -> Ints:
    start, wanted = first_pair[states[0]] if len(states) else 0, _pair_keys(states, actions)
    if np.array_equal(keys[start : start + len(wanted)], wanted):  # as when a whole model is gone through
        return order[start : start + len(wanted)].copy()
    at = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[at] == wanted, order[at], -1)
