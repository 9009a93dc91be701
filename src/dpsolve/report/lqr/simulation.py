"""A simulation of a linear system: as that of a finite model, with a column for each entry of x and u."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from dpsolve.analysis.lqr.simulation import LQRSimulation
from dpsolve.analysis.simulation.result import Trajectory
from dpsolve.model.arrays import Ints
from dpsolve.model.spaces import Column
from dpsolve.report.document import Document, Note
from dpsolve.report.formats.columns import chunks, column
from dpsolve.report.lqr.matrices import vector
from dpsolve.report.lqr.problem import introduction
from dpsolve.report.results import simulation
from dpsolve.report.style import Style, counted

LISTED_ENTRIES = 6  # of x, and of u


def document(result: LQRSimulation, style: Style) -> Document:
    page = [*introduction(result.problem), simulation.runs_heading(result, vector(result.start, style))]
    if result.problem.plant:
        page.append(Note("The controller drives the nonlinear plant."))
    if result.trajectory is not None:
        whole = style.full or max(result.problem.size) <= LISTED_ENTRIES
        columns = partial(_columns, result, result.trajectory, most=None if whole else LISTED_ENTRIES)
        page += simulation.step_table(result, result.trajectory, columns, style, whole)
    if lost := int(np.isinf(result.totals).sum()):
        runs = "The run" if result.runs == 1 else counted(lost, "run")
        page.append(Note(f"{runs} ran away, or left the domain of the dynamics. That counts as inf.", "bad"))
    return page + simulation.statistics(result, style)


def data(result: LQRSimulation, style: Style) -> dict[str, Any]:
    fields, path = simulation.statistics_fields(result, result.start), result.trajectory
    if path is not None and simulation.is_recorded(path, style):
        fields["trajectory"] = simulation.trajectory_fields(path)
        further = {"times": result.times, "estimates": result.estimates}
        fields["trajectory"] |= {name: values for name, values in further.items() if values is not None}
    return fields


def records(result: LQRSimulation, style: Style) -> Iterator[list[Column]]:
    """A row for each time of one run, ending with the state reached; or else a row for each run."""
    path = result.trajectory
    if path is None:
        yield simulation.run_columns(result)
        return
    costs = simulation.payoffs_with_final(path)
    times = np.arange(len(path.states)) if result.dt is None else result.times
    for rows in chunks(len(path.states)):
        yield [column("t", np.asarray(times)[rows]), *_columns(result, path, rows), column("cost", costs[rows])]


def _columns(result: LQRSimulation, path: Trajectory, rows: Ints, most: int | None = None) -> list[Column]:
    """Each state with its estimate beside it, then each input. The last time of a run has no input."""
    inputs = path.actions[rows[rows < len(path.actions)]]
    inputs = np.pad(inputs, ((0, len(rows) - len(inputs)), (0, 0)), constant_values=np.nan)
    columns = []
    for index, name in enumerate(result.problem.state_names[:most]):
        columns.append(column(name, path.states[rows, index]))
        if result.estimates is not None:
            columns.append(column(f"{name}_estimate", result.estimates[rows, index]))
    return columns + list(map(column, result.problem.input_names[:most], inputs.T[:most], strict=True))
