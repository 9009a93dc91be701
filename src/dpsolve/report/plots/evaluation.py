"""A given policy's values, and what it loses against the best."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from dpsolve.analysis.evaluation import Evaluation
from dpsolve.analysis.lqr.evaluation import LQREvaluation
from dpsolve.report.parts.mixtures import taken
from dpsolve.report.plots import lqr, solution
from dpsolve.report.plots.canvas import heading
from dpsolve.report.plots.layers import Layer, draw


def figure(result: Evaluation | LQREvaluation) -> Figure:
    title = heading(result.problem, "the given policy beside the best")
    if isinstance(result, LQREvaluation):
        return lqr.side_by_side(title, [("given", result), ("optimal", result.best)])[0]
    problem, best, average = result.problem, result.best, result.gain is not None
    given = taken(problem, result.given, result.decisions.t)
    layers = [
        Layer("given", problem, result.gain if average else result.values, given),
        Layer("optimal", problem, best.gain if average else best.values, best.decisions),
        Layer("loss", problem, result.loss),
    ]
    return draw(title, layers, "gain" if average else "value")[0]


def frames(result: Evaluation | LQREvaluation) -> Iterator[Figure]:
    return iter(()) if isinstance(result, LQREvaluation) else solution.frames(result, with_policy=False)
