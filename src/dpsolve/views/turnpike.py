"""V(x, T) - V_s T at some horizons, then where it goes."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dpsolve.model.arrays import Floats
from dpsolve.model.layout import Column
from dpsolve.model.turnpike import LQRTurnpike, Remainder, Turnpike
from dpsolve.views.columns import chunks, column
from dpsolve.views.document import Document, Heading, Note, Table
from dpsolve.views.sample import Sample
from dpsolve.views.solution_data import state_items
from dpsolve.views.style import Style, bound, counted, significant
from dpsolve.views.tables import Layer, Scale, value_cells

REMAINDER = "V(x, T) - V_s T"
SHOWN_HORIZONS = (1, 2, 4, 8, 16, 64)
SHOWN_PHASES = 12


def document(result: Turnpike | LQRTurnpike, style: Style) -> Document:
    return _finite_page(result, style) if isinstance(result, Turnpike) else _lqr_page(result, style)


def data(result: Turnpike | LQRTurnpike, style: Style) -> dict[str, Any]:
    outcome = {"converged": bool(result.cycle), "period": result.period, "lambda": result.offset}
    history = {"trace": ({"horizon": T, "values": values} for T, values in result.history)} if style.trace else {}
    fields: dict[str, Any]
    cycle: list[Any]
    if isinstance(result, Turnpike):
        problem, cycle = result.problem, list(result.cycle)
        fields = {"kind": problem.kind, "objective": problem.objective, "error_bound": result.error_bound}
        fields |= {"states": state_items(problem), "bias": result.bias}
    else:
        cycle = [value._asdict() for value in result.cycle]
        x, u = result.resting or (None, None)
        fields = {"kind": "lqr", "objective": "cost", "steady_state": x, "steady_input": u}
        fields |= {"bias": result.steady.value._asdict()}
    limits = {"limit": cycle[0] if len(cycle) == 1 else None, "cycle": cycle if len(cycle) > 1 else None}
    return outcome | fields | {"steady_cost": result.steady_cost} | limits | history


def records(result: Turnpike | LQRTurnpike, style: Style) -> Iterator[list[Column]]:
    """One row per state. For LQR, one per horizon, with the remainder at the start."""
    if isinstance(result, LQRTurnpike):
        horizons, values = map(np.array, zip(*result.history, strict=True))
        steady = np.full(len(horizons), result.steady_cost)
        yield [column("horizon", horizons), column("steady_cost", steady), column("remainder", values[:, 0])]
        return
    names = ["limit"] if result.period == 1 else [f"cycle[{phase}]" for phase in range(len(result.cycle))]
    named = {"steady_cost": result.steady_cost, "bias": result.bias} | dict(zip(names, result.cycle, strict=True))
    for at in chunks(len(result.bias)):
        yield [*result.problem.states.columns(at), *(column(name, values[at]) for name, values in named.items())]


def phase_titles(period: int) -> list[str]:
    return (
        ["limit"] if period == 1 else [f"T = {period}n" + f" + {k}" * (k > 0) for k in range(min(period, SHOWN_PHASES))]
    )


def _chosen(history: Sequence[Remainder], style: Style) -> list[Remainder]:
    if (show := style.show) is None:
        return [step for step in history if step.horizon in SHOWN_HORIZONS]
    return [step for step in history if show.wants(step.horizon) or (show.last and step is history[-1])]


def _finite_page(result: Turnpike, style: Style) -> Document:
    problem, sample = result.problem, Sample.of(result.problem, style)
    noise = result.error_bound if result.error_bound < np.inf else 1e-9

    def tables(heading: str, named: dict[str, Floats]) -> Document:
        shown = np.array([values[sample.states] for values in named.values()])
        number, scale = style.numbers(shown, noise=noise), Scale.of(shown)
        layers = [Layer(title, value_cells(values, number, scale)) for title, values in zip(named, shown, strict=True)]
        return [Heading(heading + " (a sample)" * (not sample.whole)), sample.tables(layers)] if layers else []

    steady = result.steady_cost
    is_one = np.ptp(steady) <= 1e-12 * np.abs(steady).max()
    rate = f"V_s = {style.number(steady[0])} per step, from every state." if is_one else "V_s differs by state."
    ends = dict(zip(phase_titles(len(result.cycle)), result.cycle, strict=False))
    facts = f"{counted(len(steady), 'state')}, total {problem.objective} over T steps, gamma = 1"
    certified = result.cycle and result.error_bound < np.inf
    return [
        *([Heading(problem.name), Note(facts)] if problem.name else [Heading(facts)]),
        *tables(REMAINDER, {f"T = {T:,}": values for T, values in _chosen(result.history, style)}),
        *([] if is_one else tables(f"Steady {problem.objective} per step", {"V_s": steady})),
        *tables("As T grows", ends | {"bias W": result.bias}),
        Note(f"Steady {problem.objective}: {rate}", "strong"),
        _outcome(result, style),
        *[
            Note(
                f"Error ≤ {bound(result.error_bound)}"
                if certified
                else "It repeats to within rounding; no error bound is known."
            )
        ]
        * bool(result.cycle),
    ]


def _outcome(result: Turnpike | LQRTurnpike, style: Style) -> Note:
    if not result.cycle:
        return Note(f"Not converged: {REMAINDER} was followed to T = {result.history[-1].horizon:,}.", "bad")
    if len(result.cycle) > 1:
        return Note(f"{REMAINDER} has no limit: it cycles with period {result.period:,}.", "strong")
    if result.offset is None:
        return Note(f"{REMAINDER} has a limit, but it is not W(x) + λ for any one number λ.", "strong")
    return Note(f"{REMAINDER} → W(x) + λ, with λ = {style.number(result.offset)}.", "strong")


def _lqr_page(result: LQRTurnpike, style: Style) -> Document:
    from dpsolve.views.lqr import DRAWN_SIDE, matrices

    steady, name = result.steady, result.steady.problem.name
    where = (
        f"x = [{', '.join(significant(x, 6) for x in result.point)}]" if len(steady.P) <= DRAWN_SIDE else "the start"
    )
    titles = phase_titles(len(result.cycle))
    steps = {f"T = {T:,}": float(values[0]) for T, values in _chosen(result.history, style)}
    steps |= {title: float(value(result.point)) for title, value in zip(titles, result.cycle, strict=False)}
    number = style.numbers(list(steps.values()), 6)
    page: Document = [Heading(name or "LQR"), Note("total cost over T steps, gamma = 1")]
    page += [Heading(f"{REMAINDER} at {where}"), Table([list(map(number, steps.values()))], list(steps))]
    quadratics = {"W(x)": steady.value} | (
        {} if result.offset is not None else dict(zip(titles, result.cycle, strict=False))
    )
    for title, (P, p, constant) in quadratics.items():
        added = f" {'-' if constant < 0 else '+'} {style.number(abs(constant))}" * bool(constant)
        page += [Heading(f"{title}: x'Px + 2p'x{added}"), matrices({"P": P, "p": p}, style)]
    if result.resting:
        x, u = result.resting
        page += [Heading("The turnpike, where the law leads on average"), matrices({"x": x, "u": u}, style)]
    return [
        *page,
        Note(f"Steady cost: V_s = {style.number(result.steady_cost)} per step.", "strong"),
        _outcome(result, style),
    ]
