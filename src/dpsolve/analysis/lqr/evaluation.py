"""The cost of a given feedback gain, beside the optimal cost.

It solves the Lyapunov equation of the closed loop, which is the Riccati equation of a problem with no input left.
"""

from dataclasses import dataclass, replace

import numpy as np

from dpsolve.analysis.evaluation import fields_of
from dpsolve.control import solve
from dpsolve.model.arrays import Floats
from dpsolve.model.lqr import Feedback, LQRProblem, LQRSolution, Step
from dpsolve.model.options import Options
from dpsolve.model.policy import ANY_TIME, Matrices


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LQREvaluation(LQRSolution):
    best: LQRSolution
    excess_P: Floats  # the given gain's P less the optimal P
    loss: float | None  # in average cost where there is one, else from the start; None if there is no start

    def __repr__(self) -> str:
        return f"<evaluation of a gain: loss {self.loss}>"


def evaluate_gain(problem: LQRProblem, gains: Matrices, options: Options) -> LQREvaluation:
    """The cost of u = -Kx - k with these gains, and its loss against the optimal controller."""
    own = closed_loop_cost(problem, gains, options)
    best = solve(problem, options.to_convergence(problem.criterion))
    exact, loss = own, None
    if options.stop_is_asked and problem.criterion.horizon is None:
        exact = closed_loop_cost(problem, gains, Options())
    elif options.stop_is_asked:
        best = solve(problem, options._replace(iterations=own.iterations, stop_change=None))
    if exact.average_cost or best.average_cost:
        loss = _excess(exact.average_cost or 0.0, best.average_cost or 0.0)
    elif problem.start is not None:
        loss = _excess(float(exact.value(problem.start)), float(best.value(problem.start)))
    excess = np.where(abs(exact.P - best.P) > 1e-12 * abs(best.P).max(), exact.P - best.P, 0.0)
    return LQREvaluation(**fields_of(own), best=best, excess_P=excess, loss=loss)


def closed_loop_cost(problem: LQRProblem, gains: Matrices, options: Options) -> LQRSolution:
    """The cost of these gains, as a solution of the problem that has them in place of the optimal ones."""
    from dpsolve.control.closed_loop import closed_loop

    def closed_step(t: int) -> Step:
        return closed_loop(problem, controller_at(gains, t)).stage(t)

    closed = closed_loop(problem, controller_at(gains, 0))
    if ANY_TIME not in gains:
        closed = replace(closed, stage=closed_step, time_varying=True)
    by_sweeps = options.stop_is_asked or options.method == "vi"
    found = solve(closed, options._replace(method="vi" if by_sweeps else None, init_policy=None))
    first = controller_at(gains, found.stages[0].t if found.stages and found.iterations else 0)
    return replace(
        found,
        problem=problem,
        method=found.method if by_sweeps else "given",
        K=first.K,
        k=first.k,
        stages=tuple(s._replace(law=controller_at(gains, s.t)) if s.feedback else s for s in found.stages),
        trace=tuple(step._replace(K=None) for step in found.trace),
        strategy="",
    )


def controller_at(gains: Matrices, t: int) -> Feedback:
    parts = gains[ANY_TIME if ANY_TIME in gains else t]
    return Feedback(parts["K"], parts.get("k", np.zeros(len(parts["K"]))))


def _excess(cost: float, least: float) -> float:
    return cost - least if cost - least > 1e-12 * abs(least) else 0.0
