"""V(x, T) - V_s T at one state as the horizon grows, then the quadratic to which it tends."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dpsolve.analysis.lqr.turnpike import LQRTurnpike
from dpsolve.analysis.turnpike.result import Remainder
from dpsolve.model.arrays import Floats
from dpsolve.model.spaces import Column
from dpsolve.report.document import Document, Heading, Note, Table, titled
from dpsolve.report.formats.columns import column, constant
from dpsolve.report.lqr.matrices import formula, matrices, vector
from dpsolve.report.lqr.problem import per_time
from dpsolve.report.results.turnpike import REMAINDER, SHOWN_HORIZONS, conclusion, horizons, long_run_fields, phases
from dpsolve.report.style import Style


def document(result: LQRTurnpike, style: Style) -> Document:
    steady, ends = result.steady, phases(result.cycle)
    problem = steady.problem
    shown = _times(result.history, style) if problem.continuous else horizons(result.history, style)
    steps = {title: float(values[0]) for title, values in shown.items()}
    steps |= {title: float(value(result.point)) for title, value in ends.items()}
    number = style.numbers(list(steps.values()), 6)
    length = "a time T" if problem.continuous else "T steps"
    page = titled(problem.name or "LQR", f"total cost over {length}, gamma = 1")
    if steps:
        page += [
            Heading(f"{REMAINDER} at x = {vector(result.point, style)}"),
            Table([list(map(number, steps.values()))], list(steps)),
        ]
    for title, value in ({"W(x)": steady.value} | (ends if result.offset is None else {})).items():
        named = {"P": value.P, "p": value.p} if value.p.any() else {"P": value.P}
        page += [Heading(f"{title}: {formula(value, style)}"), matrices(named, style)]
    if result.steady_state:
        x, u = result.steady_state
        page += [Heading("The turnpike, where the feedback leads on average"), matrices({"x": x, "u": u}, style)]
    page.append(Note(f"Steady cost: V_s = {style.number(result.steady_cost)} {per_time(problem)}.", "strong"))
    return [*page, conclusion(result, style)]


def _times(history: Sequence[Remainder], style: Style) -> dict[str, Floats]:
    """In continuous time the horizons are chosen by their position in the history."""
    show, last = style.show, len(history) - 1
    chosen = [k for k in range(len(history)) if (show.picks(k, last) if show else k in SHOWN_HORIZONS)]
    return {f"T = {history[k].horizon:g}": history[k].values for k in chosen}


def data(result: LQRTurnpike, style: Style) -> dict[str, Any]:
    x, u = result.steady_state or (None, None)
    fields = {"kind": "lqr", "objective": "cost", "steady_state": x, "steady_input": u}
    cycle = [value._asdict() for value in result.cycle]
    return fields | {"bias": result.steady.value._asdict()} | long_run_fields(result, cycle, style)


def records(result: LQRTurnpike, style: Style) -> Iterator[list[Column]]:
    """One row per horizon, with the remainder at the start."""
    steps, values = map(np.array, zip(*result.history, strict=True))
    steady = constant("steady_cost", result.steady_cost, len(steps))
    yield [column("horizon", steps), steady, column("remainder", values[:, 0])]
