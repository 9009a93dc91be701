"""Values and actions against one state variable."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.problem import Problem
from dpsolve.model.spaces import Axis
from dpsolve.report.names import level
from dpsolve.report.plots.canvas import LEGEND_ENTRIES, label, legend, named_ticks, spread, whole_ticks

MARKED_POINTS = 40
MARKERS = "osD^vP*X"
ACTION_PANELS = 3


class Choice(NamedTuple):
    """One action variable: a number for each policy and state, NaN where there is nothing to choose."""

    name: str
    numbers: Floats
    names: list[str] | None  # where the numbers stand for labels


def choices(policies: Sequence[tuple[Problem, int, Ints]]) -> list[Choice]:
    """The action variables of some policies, each given by its problem, time and action codes."""
    found: dict[str, tuple[Floats, dict[str, int]]] = {}
    shape = (len(policies), max(len(codes) for _, _, codes in policies))
    for row, (problem, t, codes) in enumerate(policies):
        acting = np.flatnonzero(codes != NO_ACTION)
        for name, levels, places in problem.actions(t, acting, codes[acting])[:ACTION_PANELS] if len(acting) else []:
            numbers, known = found.setdefault(name, (np.full(shape, np.nan), {}))
            if levels.dtype.kind not in "if":
                used = np.flatnonzero(np.bincount(places))
                ranks = np.zeros(len(levels))
                ranks[used] = [known.setdefault(level(each), len(known)) for each in levels[used].tolist()]
                levels = ranks
            numbers[row, acting] = levels[places]
    return [Choice(name, numbers, list(known) or None) for name, (numbers, known) in found.items()]


def positions(axis: Axis) -> Any:
    """Where a variable's values stand on a map: at themselves if evenly spaced numbers, else at 0, 1, 2, ..."""
    steps = np.diff(axis.levels) if axis.levels.dtype.kind in "if" else np.zeros(1)
    return axis.levels if (steps > 0).all() and np.allclose(steps, steps[:1], atol=0) else np.arange(len(axis.levels))


def mark_levels(ticks: Any, axis: Axis) -> None:
    if positions(axis) is not axis.levels:
        named_ticks(ticks, axis.levels)
    elif axis.levels.dtype.kind == "i":
        whole_ticks(ticks)


def curves(
    axes: Axes, lines: Sequence[tuple[str, Problem, Floats]], title: str, name: str, steps: bool = False
) -> None:
    """A line for each name, problem and numbers per state. States that are labels are not joined."""
    chosen = [(text, problem, np.asarray(row, float)) for text, problem, row in spread(lines, LEGEND_ENTRIES)]
    axis = chosen[0][1].states.axes[0]
    numeric = axis.levels.dtype.kind in "if"
    for place, (text, problem, numbers) in enumerate(chosen):
        (column,) = problem.states.columns()
        x, few = column.values if numeric else column.codes, len(column.codes) <= MARKED_POINTS
        order = np.argsort(x, kind="stable")
        look: dict[str, Any] = {"marker": MARKERS[place], "markersize": 4.5} if few else {}
        if few and not numeric:
            x, look["linestyle"] = x + 0.4 * (place - (len(chosen) - 1) / 2) / len(chosen), "none"
        if text:
            look["label"] = text
        shown = np.where(np.isfinite(numbers), numbers, np.nan)[order]
        axes.plot(x[order], shown, drawstyle="steps-mid" if steps else "default", **look)
    if any(np.isinf(numbers).any() for _, _, numbers in chosen):
        title += " (infinite ones left out)"
    label(axes, title, axis.name, name)
    if not numeric:
        mark_levels(axes.xaxis, axis)
    elif axis.levels.dtype.kind == "i":
        whole_ticks(axes.xaxis)
    axes.grid(alpha=0.25)
    legend(axes)


def action_curves(
    axes: Axes, choice: Choice, lines: Sequence[tuple[str, Problem, Floats]], title: str = "Policy"
) -> None:
    curves(axes, lines, title, choice.name, steps=True)
    if choice.names:
        named_ticks(axes.yaxis, choice.names)
        axes.set_ylim(-0.5, len(choice.names) - 0.5)
    elif not np.nansum(choice.numbers % 1):
        whole_ticks(axes.yaxis)
