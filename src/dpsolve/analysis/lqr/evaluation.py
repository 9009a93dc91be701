"""The cost of a given feedback gain, beside the optimal cost."""

from dataclasses import dataclass, replace

import numpy as np

from dpsolve.analysis.evaluation import fields_of
from dpsolve.control import solve
from dpsolve.model.arrays import Floats
from dpsolve.model.lqr import Law, LQRProblem, LQRSolution
from dpsolve.model.options import Options
from dpsolve.model.policy import ANY_TIME, Matrices


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LQREvaluation(LQRSolution):
    best: LQRSolution
    excess_P: Floats  # the law's P less the best
    loss: float | None  # in average cost where there is one, else from the start; None if there is no start

    def __repr__(self) -> str:
        return f"<evaluation of a law: loss {self.loss}>"


def evaluate_law(problem: LQRProblem, gains: Matrices, options: Options) -> LQREvaluation:
    own, best = law_cost(problem, gains, options), solve(problem, options.to_convergence(problem.criterion))
    exact, loss = own, None
    if options.stop_is_asked and problem.criterion.horizon is None:
        exact = law_cost(problem, gains, Options())
    elif options.stop_is_asked:
        best = solve(problem, options._replace(iterations=own.iterations, stop_change=None))
    if exact.average_cost or best.average_cost:
        loss = _excess(exact.average_cost or 0.0, best.average_cost or 0.0)
    elif problem.start is not None:
        loss = _excess(float(exact.value(problem.start)), float(best.value(problem.start)))
    excess = np.where(abs(exact.P - best.P) > 1e-12 * abs(best.P).max(), exact.P - best.P, 0.0)
    return LQREvaluation(**fields_of(own), best=best, excess_P=excess, loss=loss)


def law_cost(problem: LQRProblem, gains: Matrices, options: Options) -> LQRSolution:
    from dpsolve.control.closed import under_law

    closed = under_law(problem, law_at(gains, 0))
    if ANY_TIME not in gains:
        closed = replace(closed, stage=lambda t: under_law(problem, law_at(gains, t)).stage(t), time_varying=True)
    by_sweeps = options.stop_is_asked or options.method == "vi"
    found = solve(closed, options._replace(method="vi" if by_sweeps else None, init_policy=None))
    return replace(
        found,
        problem=problem,
        method=found.method if by_sweeps else "given",
        **law_at(gains, found.stages[0].t if found.stages and found.iterations else 0)._asdict(),
        stages=tuple(stage._replace(law=law_at(gains, stage.t)) if stage.law else stage for stage in found.stages),
        trace=tuple(step._replace(K=None) for step in found.trace),
        strategy="",
    )


def law_at(gains: Matrices, t: int) -> Law:
    parts = gains[ANY_TIME if ANY_TIME in gains else t]
    return Law(parts["K"], parts.get("k", np.zeros(len(parts["K"]))))


def _excess(cost: float, least: float) -> float:
    return cost - least if cost - least > 1e-12 * abs(least) else 0.0
