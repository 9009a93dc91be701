"""Learning curves: the return of each episode, and the exact loss or error as the episodes go by."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dpsolve.analysis.learning.result import Learner, Learning
from dpsolve.report.parts.tables import Scale
from dpsolve.report.plots.canvas import MOST_FRAMES, footnote, heading, label, legend, panels, spread, whole_ticks
from dpsolve.report.plots.layers import Layer, draw
from dpsolve.report.results import learning
from dpsolve.report.style import Style, counted

ANIMATED_LEARNERS = 3
SETTLING = 0.05  # the share of the first episodes whose returns may lie off the axis


def figure(result: Learning) -> Figure:
    learners = result.learners
    curves = {
        "loss": [each for each in learners if each.loss is not None],
        "RMS error": [each for each in learners if each.predicts and each.rms_error is not None],
    }
    curves = {name: some for name, some in curves.items() if some}
    title = heading(result.problem, learning.source(result, learners[0]))
    drawn, (first, *others) = panels(1 + len(curves), title, size=(4.8, 3.4))
    _returns(first, result)
    for axes, (name, some) in zip(others, curves.items(), strict=True):
        _errors(axes, result, some, name)
    return drawn


def frames(result: Learning, style: Style) -> Iterator[Figure]:
    """The values and the greedy policy of the first few learners, snapshot by snapshot."""
    learners = [each for each in result.learners if each.episodes == result.learners[0].episodes][:ANIMATED_LEARNERS]
    moments = spread(list(zip(*(learner.snapshots for learner in learners), strict=False)), MOST_FRAMES)
    scale = Scale.of([Scale.of(snapshot.values()) for moment in moments for snapshot in moment])
    for moment in moments:
        layers = [
            Layer(learning.label(learner), learner.problem, snapshot.values(), snapshot.decisions())
            for learner, snapshot in zip(learners, moment, strict=True)
        ]
        title = heading(result.problem, f"after {counted(moment[0].episode, 'episode')}")
        yield draw(title, layers, "estimated value", scale=scale, style=style)[0]


def _returns(axes: Axes, result: Learning) -> None:
    settled = []
    for learner in result.learners:
        episodes, returns = (learner.bins[:-1] + 1 + learner.bins[1:]) / 2, learner.binned_returns
        returns = np.where(np.isfinite(returns), returns, np.nan)
        (line,) = axes.plot(episodes, returns.mean(axis=0), label=learning.label(learner), linewidth=1)
        low, high = np.quantile(returns, [0.25, 0.75], axis=0)
        if result.runs > 1:
            axes.fill_between(episodes, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
            footnote(axes.figure, "band: the middle half of the runs")
        settled += [part[int(SETTLING * len(episodes)) :] for part in (low, high, returns.mean(axis=0))]
    width = result.learners[0].episodes / (len(result.learners[0].bins) - 1)
    averaged = f"about {width:,.0f}" if width >= 1.5 else "1 or 2"
    title = "Return of each episode" if width == 1 else f"Return, as the mean of {averaged} episodes"
    label(axes, title, "episode", f"{result.problem.objective}, not discounted")
    lowest, highest = Scale.of(np.concatenate(settled))
    if lowest < highest:  # the first episodes can be a hundred times as long as the later ones
        bottom, top, margin = *axes.get_ylim(), 0.5 * (highest - lowest)
        axes.set_ylim(max(bottom, lowest - margin), min(top, highest + margin))
    whole_ticks(axes.xaxis)
    legend(axes)


def _errors(axes: Axes, result: Learning, learners: list[Learner], name: str) -> None:
    for learner in learners:
        points = [(s.episode, s.loss if name == "loss" else s.rms_error) for s in learner.snapshots]
        episodes, y = np.array([point for point in points if point[1] is not None]).T
        style = axes.figure.axes[0].lines[result.learners.index(learner)]
        colour, dashes = style.get_color(), style.get_linestyle()
        axes.plot(
            episodes,
            np.where(np.isinf(y), np.nan, y),
            label=learning.label(learner),
            color=colour,
            linestyle=dashes,
            marker=".",
            markersize=3,
        )
        if np.isinf(y).any():
            top = np.full(np.isinf(y).sum(), 1 - 0.025 * learners.index(learner))
            axes.plot(episodes[np.isinf(y)], top, "^", color=colour, markersize=4, clip_on=False,
                      transform=axes.get_xaxis_transform())  # fmt: skip
            footnote(axes.figure, "▲ infinite")
    over_runs = "" if result.runs == 1 else ", median of the runs" if name == "loss" else ", mean of the runs"
    title = "Exact loss of the greedy policy" if name == "loss" else "Error against the exact values"
    label(axes, title, "episodes", name + over_runs)
    axes.set_ylim(bottom=-0.02 * axes.get_ylim()[1], top=1.1 * axes.get_ylim()[1])
    whole_ticks(axes.xaxis)
    legend(axes)
