"""The motion of a plant under a controller: exact where both are linear and time-invariant, else integrated.

With a Kalman filter the state is x followed by the error x - x̂. Arrays of states have one row for each run.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dpsolve.control.closed_loop import close, closed_loop, on_estimate, with_estimation_error
from dpsolve.model.arrays import Floats
from dpsolve.model.lqr import Controller, Feedback, KalmanFilter, LQRProblem, Step, feedback_of, is_zero, largest
from dpsolve.model.spaces import Stationary
lazy from dpsolve.analysis.lqr.integration import Accuracy, integrate
lazy from dpsolve.control.sampling import sampled_step

BATCH = 16_384  # the states of so many steps are computed together that they hold about this many numbers
FAR_OUT = 100  # times the start or the target: a nonlinear plant that is there, and too fast to follow, has run away
STIFF_STEP = 2  # time constants in a step, above which sampling it exactly is quicker than integrating it
NOISE_STEP = 0.25  # in continuous time, noise is added at intervals of this share of the fastest time constant


class Stretch(NamedTuple):
    """Some successive steps. Each array is indexed by step and then by run."""

    states: Floats  # after each step
    inputs: Floats  # at its start
    costs: Floats  # in continuous time, of the whole step, discounted to its start


class ClosedLoop:
    """`dt` is the length of a step in continuous time, and otherwise 1. Without `random` there is no noise."""

    def __init__(
        self,
        problem: LQRProblem,
        controller: Controller,
        dt: float = 1,
        kalman: KalmanFilter | None = None,
        random: np.random.Generator | None = None,
    ) -> None:
        self.problem, self.controller, self.dt, self.kalman, self.random = problem, controller, dt, kalman, random
        self.is_time_invariant = isinstance(controller, Feedback) and not problem.time_varying
        self.tolerance = 1e-5 if random else 1e-10  # of the integrator, far below the sampling error if there is one
        self.far_out = math.inf
        self._step = lru_cache(maxsize=2)(self._with_error)
        self._roots: tuple[Floats | None, Floats | None] = (None, None)  # the last covariance, and its square root

    def run(self, z: Floats, steps: int) -> Iterator[Stretch]:
        """From these states at time 0. It ends early if every run has diverged."""
        if self.problem.plant:
            self.far_out = FAR_OUT * max(1, largest(z), largest(self.step(0).target))
        advance, stride = self._method(max(1, BATCH // z.size))
        for done in range(0, steps, stride):
            stretch = advance(done * self.dt, z, min(stride, steps - done))
            yield stretch
            z = stretch.states[-1]
            if not np.isfinite(z).any():
                return

    def step(self, t: float) -> Step:
        return self._step(t if self.problem.time_varying else 0)

    def feedback(self, t: float) -> Feedback:
        feedback = feedback_of(self.controller, t)
        return on_estimate(feedback) if self.kalman else feedback

    def _with_error(self, t: float) -> Step:
        step, sensor = self.problem.stage(min(t, self.problem.criterion.horizon or t)), self.problem.sensor
        return with_estimation_error(step, sensor, self.kalman.L) if self.kalman and sensor else step

    def _method(self, batch: int) -> tuple[Callable[[float, Floats, int], Stretch], int]:
        """How to advance, and by how many steps at once."""
        problem = self.problem
        if not problem.plant and self.is_time_invariant:
            step, feedback = self.step(0), self.feedback(0)
            moving = close(step, feedback)
            if problem.continuous:
                moving = sampled_step(closed_loop(problem, self.controller, self.kalman), self.dt)

            def by_powers(t: float, z: Floats, count: int) -> Stretch:
                states = _advance(moving, z, self._noise(moving.W, count * len(z))).reshape(count + 1, *z.shape)
                inputs = feedback(states[:-1])
                costs = moving.cost(states[:-1], moving.r) if problem.continuous else step.cost(states[:-1], inputs)
                return Stretch(states[1:], inputs, costs)

            return by_powers, batch if largest(np.linalg.eigvals(moving.A)) < 1 else 1
        if not problem.continuous:
            return self._discrete_step, 1
        if self.random:
            is_stiff = not problem.plant and self._rate(0) * self.dt > STIFF_STEP
            return self._frozen_interval if is_stiff else self._noisy_interval, 1
        # An interval's cost is a difference of discounted totals, so the discount must not fall far within a batch.
        return self._intervals, max(1, int(min(batch, 7 / (-math.log(problem.criterion.gamma) * self.dt or 1e-9))))

    def _move(self, step: Step, z: Floats, u: Floats) -> Floats:
        """What the linear model misses of a nonlinear plant is added to the state, and so to the estimate's error."""
        moved, plant, n = step.move(z, u), self.problem.plant, len(self.problem.P0)
        if plant is None:
            return moved
        if self.problem.sample_time is None:
            true = plant.f(z[:, :n], u)
        else:

            def held(t: float, rows: Floats) -> Floats:
                return np.hstack([plant.f(rows), np.zeros_like(rows[:, n:])])

            rows = np.hstack([z[:, :n], u])
            far_out = np.pad(np.full(n, self.far_out), (0, u.shape[1]), constant_values=np.inf)
            accuracy = Accuracy(self.tolerance, _sizes(rows), far_out, largest(np.linalg.eigvals(plant.A)))
            true = integrate(held, rows, np.array([0, self.problem.sample_time]), accuracy)[-1, :, :n]
        return np.hstack([true, moved[:, n:] + true - moved[:, :n]]) if self.kalman else true

    def _discrete_step(self, t: float, z: Floats, count: int) -> Stretch:
        step, u = self.step(t), self.feedback(t)(z)
        return Stretch((self._move(step, z, u) + self._noise(step.W, len(z)))[None], u[None], step.cost(z, u)[None])

    def _intervals(self, t: float, z: Floats, count: int) -> Stretch:
        times = t + self.dt * np.arange(count + 1)
        states, totals = self._drift(z, times)
        inputs = np.array([self.feedback(time)(state) for time, state in zip(times[:-1], states, strict=False)])
        discounts = self.problem.criterion.gamma ** (times[:-1, None] - t)
        return Stretch(states[1:], inputs, np.diff(totals, axis=0) / discounts)

    def _noisy_interval(self, t: float, z: Floats, count: int) -> Stretch:
        """Strang splitting: each part of the interval gets half of its noise before its drift, and half after."""
        u, cost = self.feedback(t)(z), np.zeros(len(z))
        for start, end in self._parts(t, t + self.dt):
            W, spread = self.step((start + end) / 2).W, math.sqrt((end - start) / 2)
            states, totals = self._drift(z + spread * self._noise(W, len(z)), np.array([start, end]))
            z = states[-1] + spread * self._noise(W, len(z))
            cost += self.problem.criterion.gamma ** (start - t) * totals[-1]
        return Stretch(z[None], u[None], cost[None])

    def _frozen_interval(self, t: float, z: Floats, count: int) -> Stretch:
        """For a linear plant: each part of the interval is sampled exactly, with the matrices of its middle."""
        problem, u, cost = self.problem, self.feedback(t)(z), np.zeros(len(z))
        for start, end in self._steady_parts(t, t + self.dt):
            middle = (start + end) / 2
            frozen = replace(problem, stage=Stationary(problem.stage(middle)), time_varying=False)
            step = sampled_step(closed_loop(frozen, feedback_of(self.controller, middle), self.kalman), end - start)
            cost += problem.criterion.gamma ** (start - t) * step.cost(z, step.r)
            z = step.move(z, step.r) + self._noise(step.W, len(z))
        return Stretch(z[None], u[None], cost[None])

    def _steady_parts(self, start: float, end: float, halvings: int = 0) -> Iterator[tuple[float, float]]:
        """Halves an interval while the feedback or the step changes much within it."""
        first, last = ([*self.feedback(t), *self.step(t)[:10]] for t in (start, end))
        is_steady = all(largest(a - b) <= 0.1 * largest(a + b) for a, b in zip(first, last, strict=True))
        if is_steady or halvings >= 10:
            yield start, end
            return
        yield from self._steady_parts(start, (start + end) / 2, halvings + 1)
        yield from self._steady_parts((start + end) / 2, end, halvings + 1)

    def _parts(self, start: float, end: float, halvings: int = 0) -> Iterator[tuple[float, float]]:
        """Halves an interval while it is long for the closed loop; past three times, only if the rate changes."""
        slow, fast = sorted(map(self._rate, (start, end)))
        if fast * (end - start) <= NOISE_STEP or halvings >= (3 if fast <= 1.5 * slow else 30):
            yield start, end
            return
        yield from self._parts(start, (start + end) / 2, halvings + 1)
        yield from self._parts((start + end) / 2, end, halvings + 1)

    def _rate(self, t: float) -> float:
        """Of the fastest mode of the linear closed loop."""
        return largest(np.linalg.eigvals(self.step(t).A - self.step(t).B @ self.feedback(t).K))

    def _drift(self, z: Floats, times: Floats) -> tuple[Floats, Floats]:
        """At each time: the states without further noise, and their cost since the first time, discounted to it."""
        gamma, horizon, _ = self.problem.criterion

        def derivative(t: float, rows: Floats) -> Floats:
            step, z = self.step(t), rows[:, :-1]
            u = self.feedback(t)(z)
            return np.column_stack([self._move(step, z, u), gamma ** (t - times[0]) * step.cost(z, u)])

        step, sizes = self.step(times[0]), _sizes(z)
        inputs = abs(self.feedback(times[0]).K) @ sizes + abs(self.feedback(times[0]).k)
        cost = (sizes @ abs(step.Q) @ sizes + inputs @ abs(step.R) @ inputs or 1) * min(self.dt, times[-1] - times[0])
        longest = horizon / 200 if horizon and self.problem.time_varying else math.inf  # so that no pulse is missed
        rows = np.column_stack([z, np.zeros(len(z))])
        far_out = np.append(np.full(len(sizes), self.far_out), np.inf)
        found = integrate(
            derivative,
            rows,
            times,
            Accuracy(self.tolerance, np.append(sizes, cost), far_out, self._rate(times[0]), longest),
        )
        return found[..., :-1], found[..., -1]

    def _noise(self, covariance: Floats, count: int) -> Floats:
        if covariance is not self._roots[0]:
            self._roots = covariance, None if is_zero(covariance) else square_root(covariance)
        if self.random is None or (root := self._roots[1]) is None:
            return np.zeros((count, 1))
        return self.random.standard_normal((count, len(root))) @ root


def square_root(covariance: Floats) -> Floats:
    """A matrix that maps rows of standard normals to noise with this covariance, which may be singular."""
    variances, directions = np.linalg.eigh(covariance)
    return (directions * np.sqrt(variances.clip(0))).T


def _sizes(rows: Floats) -> Floats:
    """Of each column, for the integrator's absolute tolerance."""
    sizes = np.where(np.isfinite(rows), abs(rows), 0).max(axis=0)
    return sizes + 1e-3 * (largest(sizes) or 1)


def _advance(closed: Step, x: Floats, noise: Floats) -> Floats:
    """The states of all runs, now and after each step: one row for each time and run.

    x_t is the sum of A^j times what was added j steps earlier. This is a prefix scan, in which each pass doubles the
    number of terms (Hillis and Steele, "Data parallel algorithms", 1986).
    """
    states = np.vstack([x, closed.c + noise])
    power, shift = closed.A.T, len(x)
    while shift < len(states):
        states[shift:] += states[:-shift] @ power
        power, shift = power @ power, 2 * shift
        if abs(power).max() < 1e-100:
            break
    return states
