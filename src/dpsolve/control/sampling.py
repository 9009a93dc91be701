"""A continuous-time closed loop, seen exactly at equal intervals (Van Loan, 1978)."""

import math
from dataclasses import replace

import numpy as np

from dpsolve.control.differential import RiccatiEquation
from dpsolve.control.flow import Coefficients, Flow
from dpsolve.model.lqr import LQRProblem, Step


def sampled_step(closed: LQRProblem, dt: float) -> Step:
    """For a time-invariant problem without inputs: the step from one time to dt later.

    Its cost is the expected cost of the interval given the state at its start, discounted to that start.
    """
    centre, no_input = closed.stage(0).target, closed.stage(0).r
    step, n = closed.stage(0).about(centre, no_input), len(centre)
    interval = replace(
        closed,
        criterion=closed.criterion.with_horizon(dt),
        stage=lambda t: step,
        P0=0 * step.Q,
        final_target=0 * centre,
    )
    *_, ((Q, q, constant_cost), _, _) = RiccatiEquation(interval).stages(1)

    # The flow of the dual Lyapunov equation holds the transition matrix and the covariance of the noise.
    dual = Coefficients(
        np.pad(np.column_stack([step.A, step.c]), ((0, 1), (0, 0))).T, np.zeros((n + 1, 0)), np.pad(step.W, (0, 1))
    )
    doublings = dual.halvings(dt)
    flow = Flow.of_short(dual, np.array([math.ldexp(dt, -doublings)]))
    for _ in range(doublings):
        flow = flow.before(flow)
    change, W = flow.E[0].T, flow.Q[0, :n, :n]
    sampled = step._replace(
        A=np.eye(n) + change[:n, :n], c=change[:n, n], W=W, Q=Q, q=q, constant_cost=constant_cost, continuous=False
    )
    return sampled.about(-centre, no_input)
