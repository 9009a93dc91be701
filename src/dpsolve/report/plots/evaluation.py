"""A given policy's values, and what it loses against the best."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from dpsolve.analysis.evaluation import Evaluation
from dpsolve.report.parts.randomised import taken
from dpsolve.report.plots import solution
from dpsolve.report.plots.canvas import heading
from dpsolve.report.plots.layers import Layer, draw
from dpsolve.report.style import Style


def figure(result: Evaluation, style: Style) -> Figure:
    title = heading(result.problem, "the given policy beside the best" if result.best else "the given policy")
    problem, best, average = result.problem, result.best, result.gain is not None
    given = taken(problem, result.given, result.decisions.t)
    layers = [Layer("given", problem, result.gain if average else result.values, given)]
    if best:
        layers.append(Layer("optimal", problem, best.gain if average else best.values, best.decisions))
        layers.append(Layer("loss", problem, result.loss))
    return draw(title, layers, "gain" if average else "value", style=style)[0]


def frames(result: Evaluation, style: Style) -> Iterator[Figure]:
    return solution.frames(result, style, with_policy=False)
