"""The answer to an LQR problem as JSON and as CSV, every digit kept."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from dpsolve.model.arrays import Floats
from dpsolve.model.lqr import Eigenvalues, LQRIteration, LQRSolution, LQRStage
from dpsolve.model.spaces import Column
from dpsolve.report.formats.columns import CHUNK, column
from dpsolve.report.results.solution_data import opening_fields
from dpsolve.report.style import Style


def data(solution: LQRSolution, style: Style) -> dict[str, Any]:
    problem, fields = solution.problem, opening_fields(solution)
    fields["continuous"] = problem.continuous
    if problem.plant:
        fields |= {"states": problem.state_names, "inputs": problem.input_names}
    if problem.start is not None:
        fields["start"] = {"state": problem.start, "value": solution.value(problem.start)}
    fields |= _answer(solution)
    if style.trace:
        fields["trace"] = (step._asdict() for step in solution.trace)
    if solution.stages:
        fields["stages"] = ({"t": stage.t, "to_go": stage.to_go} | step_parts(stage) for stage in solution.stages)
    return fields


def records(solution: LQRSolution, style: Style) -> Iterator[list[Column]]:
    """One row per entry: `name, row, col, value`, after `t` with a horizon or `iteration` with `--trace`."""
    if solution.stages:
        show = style.show
        stages, continuous = solution.stages, solution.problem.continuous
        counts = range(len(stages))[::-1] if continuous else [stage.to_go for stage in stages]
        kept = [stage for stage, k in zip(stages, counts, strict=True) if show is None or show.picks(k, counts[0])]
        timeless = [(None, parts)] if (parts := _plant_and_filter(solution)) else []
        yield from _batches("t", [*((stage.t, step_parts(stage)) for stage in kept or stages[:1]), *timeless])
    elif style.trace:
        steps: list[tuple[int | None, Mapping[str, Any]]] = [(step.k, step_parts(step)) for step in solution.trace]
        yield from _batches("iteration", [*steps, (None, _entries(solution))])
    else:
        yield from entry_records(_entries(solution))


def entry_records(parts: Mapping[str, Any]) -> Iterator[list[Column]]:
    """One row per entry of these named matrices, vectors and numbers."""
    return (batch[1:] for batch in _batches("", [(None, parts)]))


def _answer(solution: LQRSolution) -> dict[str, Any]:
    fields = {name: getattr(solution, name) for name in ("P", "p", "constant", "K", "k", "residual")}
    fields |= {"eigenvalues": _pairs(solution.eigenvalues), "stable": solution.stable}
    return fields | {"average_cost": solution.average_cost} | _plant_and_filter(solution)


def _plant_and_filter(solution: LQRSolution) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if plant := solution.problem.plant:
        fields |= {"A": plant.A, "B": plant.B, "x0": plant.x0, "u0": plant.u0}
    if (modes := solution.estimator_eigenvalues) is not None:
        fields |= {"L": solution.L, "Sigma": solution.Sigma, "estimator_eigenvalues": _pairs(modes)}
    return fields


def _pairs(modes: Eigenvalues) -> Floats:
    return np.column_stack([modes.real, modes.imag])


def _entries(solution: LQRSolution) -> dict[str, Any]:
    fields = {name: value for name, value in _answer(solution).items() if value is not None}
    start = solution.problem.start
    return fields if start is None else fields | {"start_value": solution.value(start)}


def step_parts(step: LQRStage | LQRIteration) -> dict[str, Any]:
    if isinstance(step, LQRStage):
        return step.value._asdict() | (step.feedback._asdict() if step.feedback else {})
    return {"P": step.P} | ({} if step.K is None else {"K": step.K})


def _batches(key: str, steps: Sequence[tuple[int | None, Mapping[str, Any]]]) -> Iterator[list[Column]]:
    """One row per step and entry, with the step's label in the column `key`. Like steps are written many at a time."""
    for names, alike in groupby(steps, lambda step: list(step[1])):
        group = list(alike)
        shapes = [np.shape(part) for part in group[0][1].values()]
        # Codes into [None, 0, 1, ...], so that an axis which a part lacks is left empty.
        places = [np.indices(shape).reshape(len(shape), math.prod(shape)) + 1 for shape in shapes]
        places = [np.pad(place, ((0, 2 - len(place)), (0, 0))) for place in places]
        row, col = np.hstack(places)
        name = np.repeat(np.arange(len(names)), [place.shape[1] for place in places])
        indices = np.array([None, *range(max(row.max(), col.max()))])
        count = max(1, CHUNK // len(name))
        for labels, parts in (zip(*group[at : at + count], strict=True) for at in range(0, len(group), count)):
            values = np.hstack([np.array([part[n] for part in parts], float).reshape(len(parts), -1) for n in names])
            yield [
                Column(key, np.array(labels), np.repeat(np.arange(len(labels)), len(name))),
                Column("name", np.array(names), np.tile(name, len(labels))),
                Column("row", indices, np.tile(row, len(labels))),
                Column("col", indices, np.tile(col, len(labels))),
                column("value", values.ravel()),
            ]
