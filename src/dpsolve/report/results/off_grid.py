"""A simulation off the grid: as any other, with a column for each variable."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from dpsolve.analysis.simulation.off_grid import OffGridSimulation
from dpsolve.analysis.simulation.result import Trajectory
from dpsolve.model.arrays import Ints
from dpsolve.model.spaces import Column
from dpsolve.report.document import Document, Note
from dpsolve.report.formats.columns import column
from dpsolve.report.names import level
from dpsolve.report.results import simulation
from dpsolve.report.results.problem import introduction
from dpsolve.report.style import Style


def document(result: OffGridSimulation, style: Style) -> Document:
    parts = result.start if isinstance(result.start, dict) else {result.problem.states.axes[0].name: result.start}
    start = ", ".join(f"{name}={level(value)}" for name, value in parts.items())
    page = [
        *introduction(result.problem),
        simulation.runs_heading(result, "the start distribution" if result.start is None else start),
        Note("These are runs of the true dynamics. Each action is the best by one lookahead on the grid's values."),
    ]
    if (path := result.trajectory) is not None:
        rows = path._replace(states=np.arange(len(path.amounts) + 1))
        page += simulation.step_table(result, rows, partial(_columns, result, path), style)
    return page + simulation.statistics(result, style)


def data(result: OffGridSimulation, style: Style) -> dict[str, Any]:
    fields, path = simulation.statistics_fields(result, result.start), result.trajectory
    if path is not None and simulation.is_recorded(path, style):
        listed = {"states": path.states.tolist(), "actions": path.actions.tolist()}
        fields["trajectory"] = simulation.trajectory_fields(path) | listed
    return fields


def records(result: OffGridSimulation, style: Style) -> Iterator[list[Column]]:
    """A row for each time of one run, ending with the state reached; or else a row for each run."""
    if (path := result.trajectory) is None:
        yield simulation.run_columns(result)
        return
    times = np.arange(len(path.states))
    payoffs = column(result.problem.objective, simulation.payoffs_with_final(path)[times])
    yield [column("t", times), *_columns(result, path, times), payoffs]


def _columns(result: OffGridSimulation, path: Trajectory, times: Ints) -> list[Column]:
    """The state, the action and the noise, each blank at the times that have none."""

    def at_times(each: Column) -> Column:
        values = each.levels[each.codes[times[times < len(each.codes)]]]
        blank = np.nan if values.dtype.kind == "f" else None
        return column(
            each.name, np.append(values, [blank] * (len(times) - len(values))) if len(values) < len(times) else values
        )

    return list(map(at_times, (*result.variables, *result.choices, *path.noise)))
