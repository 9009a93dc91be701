"""The cost of a given feedback gain, beside the optimal cost.

It solves the Lyapunov equation of the closed loop, which is the Riccati equation of a problem with no input left.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dpsolve.analysis.evaluation import fields_of
from dpsolve.control import solve
from dpsolve.control.closed_loop import averaged_over_error, closed_loop
from dpsolve.control.kalman import steady_state_filter
from dpsolve.errors import InputError
from dpsolve.model.arrays import Floats
from dpsolve.model.lqr import Controller, LQRProblem, LQRSolution, LQRStage, feedback_of
from dpsolve.model.options import Options


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LQREvaluation(LQRSolution):
    best: LQRSolution
    excess_P: Floats  # the given gain's P less the optimal P
    loss: float | None  # in average cost where there is one, else from the start; None if there is no start

    def __repr__(self) -> str:
        return f"<evaluation of a gain: loss {self.loss}>"


def evaluate_gain(problem: LQRProblem, controller: Controller, options: Options) -> LQREvaluation:
    """The cost of this controller, and its loss against the optimal one."""
    own = closed_loop_cost(problem, controller, options)
    best = solve(problem, options.to_convergence(problem.criterion))
    exact, loss = own, None
    if options.stop_is_asked and problem.criterion.horizon is None:
        exact = closed_loop_cost(problem, controller, Options())
    elif options.stop_is_asked:
        best = solve(problem, options._replace(iterations=own.iterations, stop_change=None))
    if exact.average_cost or best.average_cost:
        loss = _excess(exact.average_cost or 0.0, best.average_cost or 0.0)
    elif problem.start is not None:
        loss = _excess(float(exact.value(problem.start)), float(best.value(problem.start)))
    excess = np.where(abs(exact.P - best.P) > 1e-12 * abs(best.P).max(), exact.P - best.P, 0.0)
    return LQREvaluation(**fields_of(own), best=best, excess_P=excess, loss=loss)


def closed_loop_cost(problem: LQRProblem, controller: Controller, options: Options) -> LQRSolution:
    """The cost of this controller, as a solution of the problem that has its gains in place of the optimal ones."""
    kalman = steady_state_filter(problem)
    by_sweeps = options.stop_is_asked or options.method == "vi"
    if by_sweeps and problem.continuous:
        raise InputError("continuous time has no steps to count", "Leave out --iterations, --stop-change and --method.")
    if kalman and options.init is not None:
        options = options._replace(init=np.pad(options.init, (0, len(options.init))))
    closed = closed_loop(problem, controller, kalman)
    found = solve(closed, options._replace(method="vi" if by_sweeps else None, init_policy=None))
    first, n = feedback_of(controller, found.stages[0].t if found.stages and found.iterations else 0), problem.size[0]

    def own(stage: LQRStage) -> LQRStage:
        feedback = stage.feedback and feedback_of(controller, stage.t)
        return stage._replace(value=averaged_over_error(stage.value, kalman), feedback=feedback)

    P, p, constant = averaged_over_error(found.value, kalman)
    return replace(
        found,
        problem=problem,
        method=found.method if by_sweeps else "given",
        P=P,
        p=p,
        constant=constant,
        K=first.K,
        k=first.k,
        stages=tuple(map(own, found.stages)),
        trace=tuple(step._replace(P=step.P[:n, :n], K=None) for step in found.trace),
        strategy="",
        kalman=kalman,
        schedule=found.schedule and partial(feedback_of, controller),
    )


def _excess(cost: float, least: float) -> float:
    return cost - least if cost - least > 1e-12 * abs(least) else 0.0
