"""A turnpike result: V(x, T) - V_s T at some horizons, and then its limit or cycle."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dpsolve.analysis.turnpike.result import Remainder, Turnpike
from dpsolve.model.arrays import Floats
from dpsolve.model.spaces import Column
from dpsolve.report.document import Document, Heading, Note, titled
from dpsolve.report.formats.columns import chunks, column
from dpsolve.report.parts.sample import Sample
from dpsolve.report.parts.tables import Layer, Scale, value_cells
from dpsolve.report.results.solution_data import state_items
from dpsolve.report.style import Style, bound, counted
lazy from dpsolve.analysis.lqr.turnpike import LQRTurnpike

REMAINDER = "V(x, T) - V_s T"
SHOWN_HORIZONS = (1, 2, 4, 8, 16, 64)
SHOWN_PHASES = 12


def document(result: Turnpike, style: Style) -> Document:
    problem, sample = result.problem, Sample.of(result.problem, style)
    noise = result.error_bound if result.error_bound < np.inf else 1e-9

    def tables(heading: str, named: dict[str, Floats]) -> Document:
        shown = np.array([values[sample.states] for values in named.values()])
        number, scale = style.numbers(shown, noise=noise), Scale.of(shown)
        layers = [Layer(title, value_cells(values, number, scale)) for title, values in zip(named, shown, strict=True)]
        return [Heading(heading + sample.remark), sample.tables(layers)] if layers else []

    steady = result.steady_cost
    is_one = np.ptp(steady) <= 1e-12 * np.abs(steady).max()
    rate = f"V_s = {style.number(steady[0])} per step, from every state." if is_one else "V_s differs by state."
    page = [
        *titled(problem.name, f"{counted(len(steady), 'state')}, total {problem.objective} over T steps, gamma = 1"),
        *tables(REMAINDER, horizons(result.history, style)),
        *([] if is_one else tables(f"Steady {problem.objective} per step", {"V_s": steady})),
        *tables("As T grows", phases(result.cycle) | {"bias W": result.bias}),
        Note(f"Steady {problem.objective}: {rate}", "strong"),
        conclusion(result, style),
    ]
    if result.cycle and result.error_bound < np.inf:
        page.append(Note(f"Error ≤ {bound(result.error_bound)}"))
    elif result.cycle:
        page.append(Note("It repeats to within rounding; no error bound is known."))
    return page


def data(result: Turnpike, style: Style) -> dict[str, Any]:
    problem = result.problem
    fields = {"kind": problem.kind, "objective": problem.objective, "error_bound": result.error_bound}
    return fields | {"states": state_items(problem), "bias": result.bias} | long_run_fields(result, result.cycle, style)


def long_run_fields(result: Turnpike | LQRTurnpike, cycle: Sequence[Any], style: Style) -> dict[str, Any]:
    """The JSON fields about the limit, which is given as a cycle of one or more items."""
    fields = {
        "converged": bool(cycle),
        "steady_cost": result.steady_cost,
        "period": result.period,
        "lambda": result.offset,
    }
    limits = {"limit": cycle[0] if len(cycle) == 1 else None, "cycle": cycle if len(cycle) > 1 else None}
    history = {"trace": ({"horizon": T, "values": values} for T, values in result.history)} if style.trace else {}
    return fields | limits | history


def records(result: Turnpike, style: Style) -> Iterator[list[Column]]:
    names = ["limit"] if result.period == 1 else [f"cycle[{phase}]" for phase in range(len(result.cycle))]
    named = {"steady_cost": result.steady_cost, "bias": result.bias} | dict(zip(names, result.cycle, strict=True))
    for at in chunks(len(result.bias)):
        yield [*result.problem.states.columns(at), *(column(name, values[at]) for name, values in named.items())]


def phases[Limit](cycle: Sequence[Limit]) -> dict[str, Limit]:
    """The limit, or the first phases of the cycle, by their titles."""
    if len(cycle) == 1:
        return {"limit": cycle[0]}
    multiple = f"T = {len(cycle)}n"
    return {f"{multiple} + {k}" if k else multiple: phase for k, phase in enumerate(cycle[:SHOWN_PHASES])}


def horizons(history: Sequence[Remainder], style: Style) -> dict[str, Floats]:
    """The remainders to show, by their titles."""
    show, last = style.show, history[-1].horizon
    return {f"T = {T:,}": values for T, values in history if (show.picks(T, last) if show else T in SHOWN_HORIZONS)}


def conclusion(result: Turnpike | LQRTurnpike, style: Style) -> Note:
    if not result.cycle:
        return Note(f"Not converged: {REMAINDER} was followed to T = {result.history[-1].horizon:,}.", "bad")
    if len(result.cycle) > 1:
        return Note(f"{REMAINDER} has no limit: it cycles with period {result.period:,}.", "strong")
    if result.offset is None:
        return Note(f"{REMAINDER} has a limit, but it is not W(x) + λ for any one number λ.", "strong")
    return Note(f"{REMAINDER} → W(x) + λ, with λ = {style.number(result.offset)}.", "strong")
