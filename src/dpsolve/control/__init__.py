"""Linear systems with quadratic costs: Riccati and Lyapunov equations, the regulator and the Kalman filter."""

from collections.abc import Callable

import numpy as np

from dpsolve.control import finite_horizon, infinite_horizon
from dpsolve.control.kalman import steady_state_filter
from dpsolve.errors import InputError
from dpsolve.model.lqr import KalmanFilter, LQRProblem, LQRSolution
from dpsolve.model.options import Method, Options

Solver = Callable[[LQRProblem, Options, KalmanFilter | None], LQRSolution]

# By whether time is continuous, and whether there is a horizon.
SOLVERS: dict[tuple[bool, bool], dict[Method, Solver]] = {
    (False, False): {
        Method.AUTO: infinite_horizon.by_doubling,
        Method.VALUE_ITERATION: infinite_horizon.by_riccati_recursion,
        Method.POLICY_ITERATION: infinite_horizon.by_policy_iteration,
    },
    (False, True): {
        Method.AUTO: finite_horizon.by_riccati_recursion,
        Method.VALUE_ITERATION: finite_horizon.by_riccati_recursion,
    },
    (True, False): {
        Method.AUTO: infinite_horizon.by_doubling,
        Method.POLICY_ITERATION: infinite_horizon.by_policy_iteration,
    },
    (True, True): {Method.AUTO: finite_horizon.by_differential_equation},
}


def solvers_for(problem: LQRProblem) -> dict[Method, Solver]:
    return SOLVERS[problem.continuous, problem.criterion.horizon is not None]


def solve(problem: LQRProblem, options: Options) -> LQRSolution:
    if problem.criterion.gamma == 0 and problem.continuous:
        raise InputError("in continuous time gamma must be above 0", "It is the weight left after one unit of time.")
    solvers = solvers_for(problem)
    if options.chosen_method not in solvers:
        raise _wrong_method(problem, options)
    with np.errstate(all="ignore"):  # an overflow is caught where it shows, and named
        return solvers[options.chosen_method](problem, options, steady_state_filter(problem))


def _wrong_method(problem: LQRProblem, options: Options) -> InputError:
    solvers = solvers_for(problem)
    if options.method is None:  # a requested stop implies the recursion
        hint = "Add --method pi, or leave" if Method.POLICY_ITERATION in solvers else "Leave"
        return InputError("continuous time has no steps to count", f"{hint} out --iterations and --stop-change.")
    kind = "a continuous-time lqr problem" if problem.continuous else "an lqr problem"
    horizon = "" if problem.criterion.horizon is None else " with a horizon"
    meaning = "" if problem.continuous else ": vi is the Riccati recursion"
    cause = f"the method '{options.method}' does not apply to {kind}{horizon}"
    return InputError(cause, f"Use {' or '.join(solvers)}{meaning}.")
