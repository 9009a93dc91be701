"""One policy's Markov chain: its recurrent classes, and its discounted and long-run values.

The gain g and the bias h of a reward r solve g = Pg and g + h = r + Ph, with h averaging 0 in the long run. Each
recurrent class gets a reference state; stopping the chain there makes I - P invertible, and the class's gain is
then the reward of a round trip from its reference, divided by the trip's length.
"""

from functools import cached_property
from itertools import count
from math import inf, lcm
from typing import NamedTuple

import numpy as np

from dpsolve.model.arrays import EPS, Bools, Floats, Ints, owners
from dpsolve.model.mdp import MDP
from dpsolve.model.submodels import induced_chain, stopped
from dpsolve.operators.sparse import advantage
from dpsolve.solvers.graph import Graph
from dpsolve.solvers.linalg.policy_evaluator import PolicyEvaluator

_NEARLY_ONE = 1 - 1e-10
_COARSE = 1e-7  # an error that is worth a further solve
_STRIDE = 1e-8  # the most that one round of refinement asks of the linear solver


class LongRun(NamedTuple):
    gain: Floats
    bias: Floats
    second: Floats  # w, with h + w = Pw: the next term of the discounted value as gamma rises to 1
    class_error: Floats  # a bound on the error of each recurrent class's gain
    gain_error: float
    bias_error: float


class _Estimate(NamedTuple):
    gain: Floats
    relative: Floats  # the bias less its value at the references
    class_error: Floats
    gain_error: float
    relative_error: float


def _is_coarse(error: float, values: Floats) -> bool:
    return error > max(_COARSE, 1000 * EPS * float(np.abs(values).max()))


class Chain:
    def __init__(self, mdp: MDP, pairs: Ints) -> None:
        self.mdp = induced_chain(mdp, pairs)
        self.graph = Graph(self.mdp)
        self._every = np.ones(mdp.n_states, bool)

    def discounted(self, reward: Floats, gamma: float) -> Floats:
        return PolicyEvaluator(self.mdp, gamma).solve(reward)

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
        reward = self.mdp.reward
        blur = self.mdp.reward_errors
        own = self._estimate(reward, blur)
        if _is_coarse(own.relative_error, own.relative):
            own = self._sharpened(reward, blur, own)
        shift = self._estimate(-own.relative, 0 * blur)
        if _is_coarse(shift.gain_error, own.relative):
            shift = self._sharpened(-own.relative, 0 * blur, shift)
        bias = own.relative + shift.gain
        bias_error = 2 * own.relative_error + shift.gain_error + EPS * float(np.abs(bias).max())
        return LongRun(own.gain, bias, shift.relative, own.class_error, own.gain_error, bias_error)

    def _sharpened(self, reward: Floats, blur: Floats, rough: _Estimate) -> _Estimate:
        """Over long waits the last digit of each value adds up. Solving for what is left over supplies more digits."""
        if np.ptp(rough.gain):
            return rough
        earned, noise = advantage(self.mdp, 1.0, reward, rough.relative)
        rest = self._estimate(earned - rough.gain, blur + noise)
        gain, relative = rough.gain + rest.gain, rough.relative + rest.relative
        digit, relative_digit = (EPS * float(np.abs(part).max()) for part in (gain, relative))
        errors = rest.class_error + digit, rest.gain_error + digit, rest.relative_error + relative_digit
        return _Estimate(gain, relative, *errors)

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
        visits = PolicyEvaluator(self.mdp, _NEARLY_ONE).occupancy()
        most = np.flatnonzero(~(visits[members] < self.per_class(np.fmax, visits)[self.recurrent_class[members]]))
        return members[most[np.searchsorted(most, starts)]]

    @cached_property
    def _stopped(self) -> PolicyEvaluator:
        return PolicyEvaluator(stopped(self.mdp, self._references), 1.0)

    @cached_property
    def waits(self) -> Floats:
        """About the expected steps until a reference is reached."""
        return self._stopped.approximate(self._off_references(np.ones(self.mdp.n_states)), _STRIDE)

    @property
    def longest_wait(self) -> float:
        """At least the largest of `waits`; inf where rounding leaves that unknown."""
        return self._certain_times[0]

    @cached_property
    def _trips(self) -> Floats:
        """About the expected length of each class's round trip."""
        return advantage(self.mdp, 1.0, np.ones(self.mdp.n_states), self.waits)[0][self._references]

    def _off_references(self, values: Floats) -> Floats:
        values = values.copy()
        values[self._references] = 0
        return values

    def _gain_and_relative(self, reward: Floats) -> tuple[Floats, Floats]:
        """The gain, and the bias less its value at the references, by iterative refinement."""
        references, relative, least = self._references, np.zeros(len(reward)), inf
        class_gain = reward[references]
        gain = self._spread(class_gain)
        for attempt in count():
            residual, noise = advantage(self.mdp, 1.0, reward - gain, relative)
            residual_inside = self._off_references(residual)
            size = max(np.abs(residual_inside).max(), np.abs(residual[references] / self._trips).max())
            floor = max(noise.max(), EPS * np.abs(relative).max(), EPS * np.abs(gain).max()) / 2
            if size <= floor or (attempt > 3 and not size < least / 2):
                break
            least = min(least, size)
            change = self._stopped.approximate(residual_inside, np.clip(floor / size / 8, _STRIDE, 0.01))
            excess = advantage(self.mdp, 1.0, residual, change)[0][references] / self._trips
            previous, class_gain = gain, class_gain + excess
            gain = self._spread(class_gain) if excess.any() else gain
            relative = relative + change - (gain - previous) * self.waits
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

    def _estimate(self, reward: Floats, blur: Floats) -> _Estimate:
        """The gain and the relative values with bounds on their errors, where each reward may be off by its blur."""
        gain, relative = self._gain_and_relative(reward)
        wait, shortest_trips = self._certain_times
        residual, noise = advantage(self.mdp, 1.0, reward, relative)
        misfit = np.abs(residual - gain) + noise + blur
        # The long-run mean of r + Ph - h is the gain whatever h is, and a reference counts once in a round trip.
        inside = self._off_references(misfit)
        class_error = self.per_class(np.maximum, inside) + misfit[self._references] / shortest_trips
        # An error in each step's reward adds up until a reference is reached.
        adding_up = self._added_up(inside, _COARSE)
        if adding_up.max() < inf:
            by_trip = np.add(*advantage(self.mdp, 1.0, misfit, adding_up))[self._references] / shortest_trips
            class_error = np.minimum(class_error, by_trip)
        gain_error = float(class_error.max())
        if spread := float(np.ptp(gain)):
            drift, noise = advantage(self.mdp, 1.0, np.zeros(len(gain)), gain)
            gain_error += min(float(self._added_up(np.abs(drift) + noise, _COARSE / max(wait, 1)).max()), spread)
        relative_error = float(adding_up.max()) + gain_error * wait if wait < inf else inf
        return _Estimate(gain, relative, class_error, gain_error, relative_error)

    def _added_up(self, payoffs: Floats, negligible: float) -> Floats:
        """At least the expected sum of these payoffs until a reference is reached, solved for only if it matters."""
        wait, sums, left = self.longest_wait, np.zeros(len(payoffs)), float(payoffs.max())
        if negligible < left * wait < inf:
            sums = self._off_references(self._stopped.approximate(self._off_references(payoffs), _STRIDE))
            left = float(self._off_references(np.add(*advantage(self.mdp, 1.0, payoffs, sums))).max())
        return self._off_references(sums + (left * wait if left > 0 else 0.0))

    @cached_property
    def _certain_times(self) -> tuple[float, Floats]:
        """At most the longest wait, and at least each round trip: the computed ones, scaled by their residuals."""
        change, noise = advantage(self.mdp, 1.0, np.zeros(self.mdp.n_states), self.waits)
        change[self._references], noise[self._references] = -1, 0
        least_fall, most_fall = (-change - noise).min(), (-change + noise).max()
        if not least_fall > 0:
            return inf, np.ones(len(self._references))
        return float(self.waits.max() / least_fall), np.maximum(self._trips / most_fall, 1)
