"""One policy's Markov chain: its recurrent classes, and its discounted and long-run values.

The gain g and the bias h of a reward r solve g = Pg and g + h = r + Ph, with h averaging 0 in the long run. Each
recurrent class gets a reference state; stopping the chain there makes I - P invertible, and the class's gain is
then the reward of a round trip from its reference, divided by the trip's length.
"""

from functools import cached_property
from math import inf
from typing import NamedTuple

import numpy as np

from dpsolve.model.arrays import EPS, Bools, Floats, Ints, owners
from dpsolve.model.mdp import MDP
from dpsolve.solvers.bellman import advantage
from dpsolve.solvers.equations import Equations
from dpsolve.solvers.graph import Graph
from dpsolve.solvers.submodels import following, stopped

_NEARLY_ONE = 1 - 1e-10


class LongRun(NamedTuple):
    gain: Floats
    bias: Floats
    second: Floats  # w, with h + w = Pw: the next term of the discounted value as gamma rises to 1
    class_error: Floats  # a bound on the error of each recurrent class's gain
    gain_error: float
    bias_error: float


class Chain:
    def __init__(self, mdp: MDP, pairs: Ints) -> None:
        self.mdp = following(mdp, pairs)
        self.graph = Graph(self.mdp)
        self._every = np.ones(mdp.n_states, bool)

    def discounted(self, reward: Floats, gamma: float) -> Floats:
        return Equations(self.mdp, gamma).solve(reward)

    @cached_property
    def recurrent_class(self) -> Ints:
        """The class of each state, numbered from 0; -1 for a transient state."""
        component = self.graph.components(self._every)
        closed = np.ones(component.max() + 1, bool)
        closed[component[self.graph.leaving(component, self._every)]] = False
        return np.where(closed, np.cumsum(closed) - 1, -1)[component]

    def may_reach(self, targets: Bools) -> Bools:
        return self.graph.may_reach(targets, self._every) if targets.any() else targets

    def per_class(self, reduce: np.ufunc, values: Floats) -> Floats:
        """The maximum or minimum of the values over each recurrent class."""
        members, starts = self._members
        return reduce.reduceat(values[members], starts)

    def period(self) -> int:
        """The least common multiple of the periods of the recurrent classes."""
        from math import lcm

        members, starts = self._members
        roots = np.zeros(self.mdp.n_states, bool)
        roots[members[starts]] = True
        level = self.graph.distance(roots, self.recurrent_class >= 0)
        runs, entries = self.mdp.entries(members)
        shift = level[self.mdp.next_state[entries]] + 1 - level[members[owners(runs)]]
        return lcm(*set(np.gcd.reduceat(shift, runs[starts]).tolist()))

    def gain_and_bias(self, reward: Floats) -> tuple[Floats, Floats]:
        gain, relative = self._gain_and_relative(reward)
        return gain, relative - self.limit(relative)

    def limit(self, values: Floats) -> Floats:
        """The long-run mean of the values, from each start."""
        return self._gain_and_relative(values)[0]

    def long_run(self) -> LongRun:
        """The gain and bias of the chain's own reward, with bounds on their errors."""
        reward, transient = self.mdp.reward, self.recurrent_class < 0
        gain, relative = self._gain_and_relative(reward)
        shift, second = self._gain_and_relative(-relative)
        bias = relative + shift
        steps = self._longest_wait()

        # The long-run mean of r + Ph - h is the gain whatever h is, so its spread bounds the error (Odoni).
        residual = self._misfit(reward, relative, gain) + self.mdp.reward_error * (reward != 0)
        class_error = self.per_class(np.maximum, residual)
        gain_error = float(class_error.max())
        drift = self._misfit(np.zeros(len(gain)), gain, 0.0).max() * steps if np.ptp(gain) else 0.0
        gain_error += min(drift, float(np.ptp(gain)))
        # An error in each step's reward adds up until a reference is reached; the mean of h is off by as much again.
        mean_error = self._misfit(-relative, second, shift)[~transient].max() + 2 * class_error.max() * steps
        shift_drift = self._misfit(np.zeros(len(gain)), shift, 0.0).max() * steps if np.ptp(shift) else 0.0
        bias_error = (residual.max() + gain_error) * steps + mean_error + shift_drift + EPS * np.abs(bias).max()
        return LongRun(gain, bias, second, class_error, gain_error, float(bias_error) if steps < inf else inf)

    @cached_property
    def _members(self) -> tuple[Ints, Ints]:
        """The recurrent states class by class, and where each class starts."""
        members = np.flatnonzero(self.recurrent_class >= 0)
        members = members[np.argsort(self.recurrent_class[members], kind="stable")]
        return members, np.flatnonzero(np.diff(self.recurrent_class[members], prepend=-1))

    @cached_property
    def _references(self) -> Ints:
        """The most visited state of each class: with a rare one, round trips are too long for double precision."""
        members, starts = self._members
        if len(members) == len(starts):
            return members
        visits = Equations(self.mdp, _NEARLY_ONE).occupancy()
        most = np.flatnonzero(~(visits[members] < self.per_class(np.fmax, visits)[self.recurrent_class[members]]))
        return members[most[np.searchsorted(most, starts)]]

    @cached_property
    def _stopped(self) -> Equations:
        return Equations(stopped(self.mdp, self._references), 1.0)

    @cached_property
    def _waits(self) -> Floats:
        """The expected steps until a reference is reached."""
        return self._until_reference(np.ones(self.mdp.n_states))

    def _until_reference(self, reward: Floats, guess: Floats | None = None) -> Floats:
        reward = reward.copy()
        reward[self._references] = 0
        return self._stopped.solve(reward, guess)

    def _gain_and_relative(self, reward: Floats) -> tuple[Floats, Floats]:
        """The gain, and the bias less its value at the references."""
        references, ones = self._references, np.ones(len(reward))
        trip = advantage(self.mdp, 1.0, ones, self._waits)[0][references]
        class_gain = reward[references]
        gain = self._spread(class_gain)
        relative = self._until_reference(reward - gain)
        # The second round removes what cancellation between long sums left of the first.
        for _ in range(2):
            excess = advantage(self.mdp, 1.0, reward - gain, relative)[0][references] / trip
            if not excess.any():
                break
            class_gain = class_gain + excess
            previous, gain = gain, self._spread(class_gain)
            relative = self._until_reference(reward - gain, relative - (gain - previous) * self._waits)
        return gain, relative

    def _spread(self, per_class: Floats) -> Floats:
        """For each state, the mean of these numbers over the classes in which it may end."""
        if not np.ptp(per_class):
            return np.full(self.mdp.n_states, per_class[0])
        at_references = np.zeros(self.mdp.n_states)
        at_references[self._references] = per_class
        own = per_class[self.recurrent_class]
        mixed = np.clip(self._stopped.solve(at_references, own), per_class.min(), per_class.max())
        return np.where(self.recurrent_class < 0, mixed, own)

    def _misfit(self, reward: Floats, values: Floats, gain: Floats | float) -> Floats:
        """A bound on |r + Ph - h - g| in each state."""
        change, noise = advantage(self.mdp, 1.0, reward, values)
        return np.abs(change - gain) + noise

    def _longest_wait(self) -> float:
        """A bound on the expected steps to a reference: the computed ones, scaled by how little they may fall."""
        change, noise = advantage(self.mdp, 1.0, np.zeros(self.mdp.n_states), self._waits)
        fall = -change - noise
        fall[self._references] = 1
        return float(self._waits.max() / fall.min()) if fall.min() > 0 else inf
