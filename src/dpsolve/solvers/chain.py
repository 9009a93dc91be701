"""One policy's Markov chain: its recurrent classes, its gain and its bias (Puterman, Markov Decision Processes, 8.2).

The gain g and the bias h of a reward r solve g = Pg and g + h = r + Ph, with h averaging 0 in the long run. Each
recurrent class gets a reference state; stopping the chain there makes I - P invertible. By the renewal reward theorem,
the class's gain is the expected reward between two visits to its reference, divided by the mean return time.
"""

from functools import cached_property
from itertools import count
from math import inf, lcm
from typing import NamedTuple

import numpy as np

from dpsolve.model.arrays import EPS, Bools, Floats, Ints, owners
from dpsolve.model.mdp import MDP
from dpsolve.model.submodels import induced_chain, stopped
from dpsolve.operators.advantage import advantage
from dpsolve.solvers.graph import Graph
from dpsolve.solvers.linalg.policy_evaluator import PolicyEvaluator

_NEARLY_ONE = 1 - 1e-10
_COARSE = 1e-7  # an error that is worth a further solve
_LEAST_REDUCTION = 1e-8  # of the residual, that one round of refinement asks of the linear solver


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
        if self.mdp.is_exact:
            gain, relative = self._gain_and_relative(reward)
            offset, second = self._gain_and_relative(-relative)
            return LongRun(gain, relative + offset, second, np.zeros(len(self._references)), 0.0, 0.0)
        reward_errors = self.mdp.reward_errors
        own = self._estimate(reward, reward_errors)
        if _is_coarse(own.relative_error, own.relative):
            own = self._refined(reward, reward_errors, own)
        shift = self._estimate(-own.relative, np.zeros(len(reward)))
        if _is_coarse(shift.gain_error, own.relative):
            shift = self._refined(-own.relative, np.zeros(len(reward)), shift)
        bias = own.relative + shift.gain
        bias_error = 2 * own.relative_error + shift.gain_error + EPS * float(np.abs(bias).max())
        return LongRun(own.gain, bias, shift.relative, own.class_error, own.gain_error, bias_error)

    def _refined(self, reward: Floats, reward_errors: Floats, rough: _Estimate) -> _Estimate:
        """One step of iterative refinement, for chains whose hitting times multiply the last digit of each value."""
        if np.ptp(rough.gain):
            return rough
        earned, noise = advantage(self.mdp, 1.0, reward, rough.relative)
        rest = self._estimate(earned - rough.gain, reward_errors + noise)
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
        """The most visited state of each class. A rare one would have return times too long for double precision."""
        members, starts = self._members
        if len(members) == len(starts) or self.mdp.is_exact:
            return members[starts]
        visits = PolicyEvaluator(self.mdp, _NEARLY_ONE).occupancy()
        most = np.flatnonzero(~(visits[members] < self.per_class(np.fmax, visits)[self.recurrent_class[members]]))
        return members[most[np.searchsorted(most, starts)]]

    @cached_property
    def _stopped(self) -> PolicyEvaluator:
        return PolicyEvaluator(stopped(self.mdp, self._references), 1.0)

    @cached_property
    def hitting_times(self) -> Floats:
        """The expected steps until a reference is reached, without a bound on their error."""
        return self._stopped.approximate(self._off_references(np.ones_like(self.mdp.reward)), _LEAST_REDUCTION)

    @property
    def longest_hitting_time(self) -> float:
        """An upper bound on the hitting times; inf where rounding leaves none."""
        return self._time_bounds[0]

    @cached_property
    def _return_times(self) -> Floats:
        """The mean return time of each class's reference, without a bound on its error."""
        return advantage(self.mdp, 1.0, np.ones_like(self.mdp.reward), self.hitting_times)[0][self._references]

    def _off_references(self, values: Floats) -> Floats:
        values = values.copy()
        values[self._references] = 0
        return values

    def _gain_and_relative(self, reward: Floats) -> tuple[Floats, Floats]:
        """The gain, and the bias less its value at the references, by iterative refinement."""
        if self.mdp.is_exact:
            return self._gain_and_relative_exactly(reward)
        references, relative, least = self._references, np.zeros(len(reward)), inf
        class_gain = reward[references]
        gain = self._gain_by_state(class_gain)
        for attempt in count():
            residual, noise = advantage(self.mdp, 1.0, reward - gain, relative)
            residual_inside = self._off_references(residual)
            size = max(np.abs(residual_inside).max(), np.abs(residual[references] / self._return_times).max())
            floor = max(noise.max(), EPS * np.abs(relative).max(), EPS * np.abs(gain).max()) / 2
            if size <= floor or (attempt > 3 and not size < least / 2):
                break
            least = min(least, size)
            change = self._stopped.approximate(residual_inside, np.clip(floor / size / 8, _LEAST_REDUCTION, 0.01))
            excess = advantage(self.mdp, 1.0, residual, change)[0][references] / self._return_times
            previous, class_gain = gain, class_gain + excess
            gain = self._gain_by_state(class_gain) if excess.any() else gain
            relative = relative + change - (gain - previous) * self.hitting_times
        return gain, relative

    def _gain_and_relative_exactly(self, reward: Floats) -> tuple[Floats, Floats]:
        until_reference = self._stopped.solve(self._off_references(reward))
        round_trip = advantage(self.mdp, 1.0, reward, until_reference)[0][self._references]
        gain = self._gain_by_state(round_trip / self._return_times)
        return gain, self._stopped.solve(self._off_references(reward - gain))

    def _gain_by_state(self, per_class: Floats) -> Floats:
        """For each state, the mean of these numbers over the classes in which it may end."""
        if not np.ptp(per_class):
            return np.full(self.mdp.n_states, per_class[0], per_class.dtype)
        at_references = np.zeros(self.mdp.n_states, per_class.dtype)
        at_references[self._references] = per_class
        own = per_class[self.recurrent_class]
        mixed = np.clip(self._stopped.solve(at_references, own), per_class.min(), per_class.max())
        return np.where(self.recurrent_class < 0, mixed, own)

    def _estimate(self, reward: Floats, reward_errors: Floats) -> _Estimate:
        """The gain and the relative values, with error bounds that allow for each reward's own error."""
        gain, relative = self._gain_and_relative(reward)
        longest, least_return_times = self._time_bounds
        residual, noise = advantage(self.mdp, 1.0, reward, relative)
        residual_bound = np.abs(residual - gain) + noise + reward_errors
        # The long-run mean of r + Ph - h is the gain whatever h is, and a reference counts once in a return time.
        inside = self._off_references(residual_bound)
        class_error = self.per_class(np.maximum, inside) + residual_bound[self._references] / least_return_times
        # An error in each step's reward adds up until a reference is reached.
        accumulated = self._total_until_reference(inside, _COARSE)
        if accumulated.max() < inf:
            by_renewal = (
                np.add(*advantage(self.mdp, 1.0, residual_bound, accumulated))[self._references] / least_return_times
            )
            class_error = np.minimum(class_error, by_renewal)
        gain_error = float(class_error.max())
        if spread := float(np.ptp(gain)):
            drift, noise = advantage(self.mdp, 1.0, np.zeros(len(gain)), gain)
            gain_error += min(
                float(self._total_until_reference(np.abs(drift) + noise, _COARSE / max(longest, 1)).max()), spread
            )
        relative_error = float(accumulated.max()) + gain_error * longest if longest < inf else inf
        return _Estimate(gain, relative, class_error, gain_error, relative_error)

    def _total_until_reference(self, payoffs: Floats, negligible: float) -> Floats:
        """An upper bound on the expected sum of these payoffs until a reference is reached.

        The linear system is solved only if the largest payoff times the longest hitting time is not `negligible`.
        """
        longest, sums, left = self.longest_hitting_time, np.zeros(len(payoffs)), float(payoffs.max())
        if negligible < left * longest < inf:
            sums = self._off_references(self._stopped.approximate(self._off_references(payoffs), _LEAST_REDUCTION))
            left = float(self._off_references(np.add(*advantage(self.mdp, 1.0, payoffs, sums))).max())
        return self._off_references(sums + (left * longest if left > 0 else 0.0))

    @cached_property
    def _time_bounds(self) -> tuple[float, Floats]:
        """An upper bound on the hitting times, and a lower bound on each return time, from their residuals."""
        change, noise = advantage(self.mdp, 1.0, np.zeros(self.mdp.n_states), self.hitting_times)
        change[self._references], noise[self._references] = -1, 0
        least_fall, most_fall = (-change - noise).min(), (-change + noise).max()
        if not least_fall > 0:
            return inf, np.ones(len(self._references))
        return float(self.hitting_times.max() / least_fall), np.maximum(self._return_times / most_fall, 1)
