"""A problem under a given feedback: one that has no inputs left, and so is solved like any other."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from dpsolve.control.regulator import Regulator
from dpsolve.model.arrays import Floats
from dpsolve.model.lqr import (
    Controller,
    Feedback,
    KalmanFilter,
    LQRProblem,
    Quadratic,
    Sensor,
    Step,
    cleaned,
    feedback_of,
)


def closed_loop(problem: LQRProblem, controller: Controller, kalman: KalmanFilter | None = None) -> LQRProblem:
    """Under one feedback, or one for each time. With a filter, the state is x followed by the error x - x̂."""
    time_varying = problem.time_varying or not isinstance(controller, Feedback)

    @lru_cache(maxsize=2)
    def stage(t: float) -> Step:
        step, feedback = problem.stage(t), feedback_of(controller, t)
        if kalman and problem.sensor:
            step, feedback = with_estimation_error(step, problem.sensor, kalman.L), on_estimate(feedback)
        return close(step, feedback)

    extra = (0, len(problem.P0) if kalman else 0)
    return replace(
        problem,
        stage=lambda t: stage(t if time_varying else 0),
        P0=np.pad(problem.P0, extra),
        final_target=np.pad(problem.final_target, extra),
        time_varying=time_varying,
        stabilize=False,
        sensor=None,
        plant=problem.plant and problem.plant._replace(u0=np.zeros(0)),  # for the names of its states
    )


def close(step: Step, feedback: Feedback) -> Step:
    """The step with u = -Kx - k put in."""
    K, x, regulator = feedback.K, step.target, Regulator.of(step)
    (loop, cost), (loop_size, cost_size) = regulator.closed_loop(K), regulator.closed_loop_sizes(K)
    loop, cost = cleaned(loop, loop_size), cleaned(cost, np.outer(cost_size, cost_size))
    # The cost is still measured from the target, so the terms are worked out about it and the input there.
    near = step.about(x, cleaned(feedback(x), abs(K) @ abs(x) + abs(feedback.k)))
    q, none = cleaned(near.q - K.T @ near.r, abs(near.q) + abs(K.T) @ abs(near.r)), step.B[:, :0]
    closed = near._replace(A=loop, B=none, Q=cost, R=none[:0], N=none, q=q, r=step.r[:0])
    return closed.about(-x, closed.r)


def with_estimation_error(step: Step, sensor: Sensor, L: Floats) -> Step:
    """The step of (x, e), where the error e = x - x̂ follows e' = (A - LC)e + w - Lv, which no input moves."""
    extra, zero, W = (0, len(step.A)), np.zeros_like(step.A), step.W
    return step._replace(
        A=np.block([[step.A, zero], [zero, step.A - L @ sensor.C]]),
        B=np.pad(step.B, (extra, (0, 0))),
        Q=np.pad(step.Q, extra),
        N=np.pad(step.N, (extra, (0, 0))),
        q=np.pad(step.q, extra),
        c=np.pad(step.c, extra),
        W=np.block([[W, W], [W, W + L @ sensor.V @ L.T]]),
        target=np.pad(step.target, extra),
    )


def on_estimate(feedback: Feedback) -> Feedback:
    """u = -Kx̂ - k as a function of (x, e)."""
    return Feedback(np.hstack([feedback.K, -feedback.K]), feedback.k)


def averaged_over_error(value: Quadratic, kalman: KalmanFilter | None) -> Quadratic:
    """A closed loop's value as a function of x alone, when the error has its stationary distribution."""
    if kalman is None:
        return value
    n = len(kalman.Sigma)
    return Quadratic(value.P[:n, :n], value.p[:n], value.constant + float(np.vdot(value.P[n:, n:], kalman.Sigma)))
