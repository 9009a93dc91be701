"""A policy's Markov chain: a histogram for each state variable, and heat maps where there are two."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dpsolve.analysis.chain.result import Chain
from dpsolve.model.arrays import Floats
from dpsolve.model.spaces import Axis
from dpsolve.report.plots import canvas
from dpsolve.report.plots.curves import curves
from dpsolve.report.plots.layers import Layer, draw
from dpsolve.report.results.chain import distributions, heading, steps_word
from dpsolve.report.style import Style

MOST_HISTOGRAMS = 6
BARS = 40  # more values than this are drawn as one filled outline
TAIL = 1e-6  # of probability, left out of view at each end


def figure(result: Chain, style: Style) -> Figure:
    problem, reach = result.problem, result.reach
    title, shares = canvas.heading(problem, heading(result)), distributions(result)
    variables = [] if problem.kind == "grid" or problem.drawing else problem.states.axes[:MOST_HISTOGRAMS]
    if len(variables) == 1:
        drawn, axes = canvas.panels(3 if reach else 1, title)
        if reach:
            probability, steps = reach.probability.astype(float), reach.steps.astype(float)
            curves(axes[1], [("", problem, probability)], f"Reaching {reach.target.name}", "probability")
            axes[1].set_ylim(-0.05, 1.05)
            curves(axes[2], [("", problem, steps)], f"Expected {steps_word(result)}", steps_word(result))
    else:
        mapped = shares if len(variables) <= 2 else {}
        mapped = mapped | ({f"reaching {reach.target.name}": reach.probability} if reach else {})
        mapped = {name: each for name, each in mapped.items() if each.any()} or mapped  # all runs may have ended
        layers = [Layer(name, problem, each.astype(float)) for name, each in mapped.items()]
        if layers:
            drawn, axes = draw(title, layers, "probability", spare=len(variables), style=style)
        else:
            drawn, axes = canvas.panels(len(variables), title)
    marginals = {name: result.marginals(each) for name, each in shares.items()} if variables else {}
    for panel, axis in zip(axes, variables, strict=False):
        _histogram(panel, axis, {name: each[axis.name].astype(float) for name, each in marginals.items()})
    return drawn


def _histogram(axes: Axes, axis: Axis, shares: dict[str, Floats]) -> None:
    order = np.arange(len(axis.levels)) if axis.has_names else np.argsort(axis.levels, kind="stable")
    mass = np.cumsum(np.sum(list(shares.values()), axis=0)[order])
    if len(order) > BARS and mass[-1]:
        low, high = np.searchsorted(mass / mass[-1], [TAIL, 1 - TAIL])
        order = order[max(low - 1, 0) : high + 2]
    x = np.arange(len(order)) if axis.has_names else axis.levels[order]
    width = 0.8 * (np.diff(x).min() if len(x) > 1 else 1) / len(shares)
    for place, (name, each) in enumerate(shares.items()):
        colour = canvas.COLOURS[place]
        if len(x) <= BARS:
            axes.bar(x + width * (place - (len(shares) - 1) / 2), each[order], width, color=colour, label=name)
        else:
            axes.fill_between(x, each[order], step="mid", color=colour, alpha=0.6, linewidth=0.8, label=name)
    canvas.label(axes, f"Distribution of {axis.name}", axis.name, "probability")
    axes.set_ylim(bottom=0)
    if axis.has_names:
        canvas.named_ticks(axes.xaxis, axis.levels[order])
    elif axis.levels.dtype.kind == "i":
        canvas.whole_ticks(axes.xaxis)
    axes.legend()
