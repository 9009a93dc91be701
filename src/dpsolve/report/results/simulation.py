"""A simulation: one run step by step, or the mean of many beside the exact value.

The functions with no leading underscore also serve the view of an LQR simulation.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from dpsolve.analysis.simulation.result import Simulation, Trajectory
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.problem import ENDED, Problem
from dpsolve.model.spaces import Column
from dpsolve.report.document import Cell, Document, Heading, Hint, Note, Panels, Table, titled
from dpsolve.report.formats.columns import chunks, column, interleave
from dpsolve.report.formats.json import Items, label_pieces
from dpsolve.report.names import action_column, level, reached_names, state_labels, state_name
from dpsolve.report.parts.layout import Layout
from dpsolve.report.parts.tables import Layer, action_signs, grid
from dpsolve.report.results.problem import introduction
from dpsolve.report.results.solution_data import state_items
from dpsolve.report.style import Style, counted, significant

FIRST_STEPS, LAST_STEPS = 20, 5  # listed of a long run
RECORDED_STEPS = 100_000  # in JSON, unless --trace
STATISTICS = (
    *("seed", "runs", "steps", "per_step", "mean", "standard_error", "exact", "cut_short", "mean_steps"),
    *("remainder", "completed_mean", "completed_standard_error", "dt", "model"),
)


def document(result: Simulation, style: Style) -> Document:
    problem, path = result.problem, result.trajectory
    start = "the start distribution" if result.start is None else "state " + state_name(problem, result.start)
    top = titled(problem.name, counted(len(problem.states), "state")) if problem.incomplete else introduction(problem)
    page = [*top, runs_heading(result, start)]
    if problem.discretised:
        page.append(Note("These are runs of the discretised model, which moves between the points of its grid."))
    if path is not None:
        if (layout := Layout.of(problem, style)).is_map and not layout.held and (problem.drawable or style.full):
            page += _path_on_grid(result, path, layout)

        def columns(times: Ints) -> list[Column]:
            return [column("state", reached_names(problem, path.states[times])), *_choices(problem, path, times)]

        page += step_table(result, path, columns, style)
    if problem.clock:
        page.append(
            Note(f"These are runs of the uniformised model, whose steps last {result.dt:.6g} on average.", "muted")
        )
    return (
        page + ([] if problem.incomplete and result.reported else statistics(result, style)) + _reported(result, style)
    )


def data(result: Simulation, style: Style) -> dict[str, Any]:
    problem, path = result.problem, result.trajectory
    start = None if result.start is None else state_labels(problem, np.array([result.start]))[0]
    fields = statistics_fields(result, start)
    if result.reported:
        fields["means"] = result.means
        fields["mean_standard_errors"] = {name: mean.standard_error for name, mean in result.reported.items()}
        fields["exact_means"] = {name: mean.exact for name, mean in result.reported.items()}
    if path is not None and is_recorded(path, style):
        states = state_items(problem, path.states[path.states != ENDED])
        fields["trajectory"] = trajectory_fields(path) | {"states": states, "actions": _action_items(problem, path)}
    return fields


def records(result: Simulation, style: Style) -> Iterator[list[Column]]:
    """A row for each time of one run, ending with the state reached; or else a row for each run."""
    path, problem = result.trajectory, result.problem
    if path is None:
        yield run_columns(result)
        return
    payoffs = payoffs_with_final(path)
    for times in chunks(len(path.states) - int(path.states[-1] == ENDED)):
        states, payoff = problem.states.columns(path.states[times]), column(problem.objective, payoffs[times])
        yield [column("t", times), *states, *_choices(problem, path, times), payoff]


def runs_heading(result: Simulation, start: str) -> Heading:
    policy = "the optimal policy" if result.policy_name is None else f"the policy {result.policy_name or 'given'}"
    return Heading(f"{counted(result.runs, 'run')} from {start} under {policy}, seed {result.seed}")


def step_table(
    result: Simulation, path: Trajectory, columns_at: Callable[[Ints], list[Column]], style: Style, whole: bool = True
) -> Document:
    """The first and last steps of a run. `columns_at` gives the states and actions: all of them, if `whole`."""
    times = np.arange(len(path.states))
    skips = not style.full and len(times) > FIRST_STEPS + 2 * LAST_STEPS
    if skips:
        times = np.delete(times, slice(FIRST_STEPS, -LAST_STEPS))
    payoffs = np.append(path.amounts, path.final or np.nan)
    columns = [*columns_at(times), column(result.problem.objective, payoffs[times])]
    cells = [
        [f"{t * result.dt:.10g}" if result.dt else str(t) for t in times.tolist()],
        *(_cells(each.values, style) for each in columns),
    ]
    rows = [list(row) for row in zip(*cells, strict=True)]
    if skips:
        rows.insert(FIRST_STEPS, ["...", *[""] * len(columns)])
    align = "r" + "".join("r" if each.levels.dtype.kind in "fi" else "l" for each in columns)
    page: Document = [Table(rows, ["t", *(each.name for each in columns)], labels=1, align=align)]
    if skips or not whole:
        page.append(Hint("Some of the run is left out: --full or --format csv gives it all.", "muted"))
    return page


def statistics(result: Simulation, style: Style) -> Document:
    """The total of one run or the mean of many, beside the exact value, and the bias from cutting runs short."""
    path = result.trajectory
    return [*([_summary(result, style)] if path is None else _total(result, path, style)), *_cut_short(result, style)]


def statistics_fields(result: Simulation, start: Any) -> dict[str, Any]:
    problem = result.problem
    fields = {"kind": problem.kind, "criterion": problem.criterion.name, "objective": problem.objective, "start": start}
    return fields | {name: getattr(result, name) for name in STATISTICS}


def is_recorded(path: Trajectory, style: Style) -> bool:
    return style.trace or len(path.amounts) <= RECORDED_STEPS


def trajectory_fields(path: Trajectory) -> dict[str, Any]:
    return path._asdict() | {"noise": {each.name: each.values for each in path.noise}}


def run_columns(result: Simulation) -> list[Column]:
    totals = column("mean" if result.per_step else "total", result.totals)
    return [column("run", np.arange(result.runs)), totals, column("remainder", result.remainders)]


def payoffs_with_final(path: Trajectory) -> Floats:
    """One for each state of the run: the last is the final payoff, or NaN."""
    return np.append(path.amounts, np.nan if path.final is None else path.final)


def _reported(result: Simulation, style: Style) -> Document:
    rows = [
        [name, style.number(estimate), "unknown" if error is None else significant(error, 2), style.number(exact)]
        for name, (estimate, error, exact) in result.reported.items()
    ]
    return [Table(rows, ["report", "mean", "standard error", "exact"], labels=1, align="lr")] if rows else []


def _choices(problem: Problem, path: Trajectory, times: Ints) -> list[Column]:
    """The action and the noise at these times. The last time of a run has neither."""
    acting = times[times < len(path.amounts)]
    blank = [None] * (len(times) - len(acting))
    if problem.time_varying:
        named = (action_column(problem, t, path.states[[t]], path.actions[[t]]).values[0] for t in acting.tolist())
        actions = column("action", [*named, *blank])
    else:
        codes = np.append(path.actions[acting], [NO_ACTION] * len(blank)).astype(int)
        actions = action_column(problem, 0, path.states[times], codes)
    return [actions, *(column(each.name, [*each.levels[each.codes[acting]].tolist(), *blank]) for each in path.noise)]


def _action_items(problem: Problem, path: Trajectory) -> Items:
    def write(times: Ints) -> bytes:
        actions = problem.actions(int(times[0]), path.states[times], path.actions[times])
        return interleave(len(times), *label_pieces(actions), b",")

    items = Items(len(path.actions), write)
    return items._replace(chunk=1) if problem.time_varying else items


def _path_on_grid(result: Simulation, path: Trajectory, layout: Layout) -> Document:
    """The last action taken in each cell, and the number of visits if some cell had several."""
    count = len(result.problem.states)
    visits = np.bincount(path.states[path.states != ENDED], minlength=count)
    last_time = np.full(count, -1)
    np.maximum.at(last_time, path.states[:-1], np.arange(len(path.actions)))
    acted_in = np.flatnonzero(last_time >= 0)
    signs = dict.fromkeys(path.states[-1:].tolist(), "")
    for state, t in zip(acted_in.tolist(), last_time[acted_in].tolist(), strict=True):
        (signs[state],) = action_signs(layout, t, path.states[t : t + 1], path.actions[t : t + 1])
    signs[int(path.states[0])] = "S" + signs[int(path.states[0])]
    signs[int(path.states[-2 if path.states[-1] == ENDED else -1])] += "@"
    blank, most = Cell(".", tone="muted"), visits.max()
    layers = [Layer("path", [Cell(signs[s], tone="strong") if s in signs else blank for s in range(count)], align="c")]
    if most > 1:
        layers.append(Layer("visits", [Cell(f"{n}", n / most) if n else blank for n in visits.tolist()]))
    key = "S start, @ where it stopped; an arrow is the last action chosen there"
    return [Panels([grid(layout, layer) for layer in layers]), Note(key, "muted")]


def _cells(values: Any, style: Style) -> list[str]:
    number = style.numbers(values) if values.dtype.kind == "f" else level
    return ["" if value is None or value != value else number(value) for value in values.tolist()]


def _total(result: Simulation, path: Trajectory, style: Style) -> list[Note]:
    steps, error = _length(result, len(path.amounts)), result.standard_error
    spread = "" if error is None else f" ± {significant(error, 2)} (standard error)"
    final = f", with the final {style.number(path.final)}" if path.final else ""
    measure = _measure(result).capitalize() + (" over" if result.dt else " of")
    text = f"{measure} {steps}{final}: {style.number(result.mean)}{spread}"
    what = ("average" if result.problem.kind == "lqr" else "gain") if result.per_step else "value"
    exact = f"{what.capitalize()} of the {result.model}" if result.model else f"Exact {what}"
    return [Note(text, "strong"), Note(f"{exact}: {style.number(result.exact)}")]


def _length(result: Simulation, steps: int) -> str:
    return counted(steps, "step") if result.dt is None else f"{steps * result.dt:.10g} units of time"


def _summary(result: Simulation, style: Style) -> Table:
    totals, error = result.totals, result.standard_error
    exact = style.number(result.exact)
    if error and np.isfinite(result.exact) and _is_unbiased(result):
        exact += f", which is {abs(result.mean - result.exact) / error:.1f} standard errors away"
    rows = [
        [f"mean {_measure(result)}".removeprefix("mean average "), style.number(result.mean)],
        ["standard error", "unknown" if error is None else significant(error, 3)],
        [f"by the {result.model}" if result.model else "exact", exact],
        ["lowest, highest", f"{style.number(totals.min())}, {style.number(totals.max())}"],
        ["duration", f"{result.mean_steps * result.dt:.6g}"]
        if result.dt
        else ["mean steps", f"{result.mean_steps:,.1f}".removesuffix(".0")],
        ["cut short", f"{result.cut_short:,} of {counted(result.runs, 'run')}"],
    ]
    return Table(rows, align="l")


def _is_unbiased(result: Simulation) -> bool:
    """Whether the remainder is small beside the standard error, or beside the value if there is no such error."""
    return abs(result.remainder) <= max((result.standard_error or 1e-3 * abs(result.exact)) / 10, 1e-12)


def _measure(result: Simulation) -> str:
    objective = result.problem.objective
    if result.per_step:
        return f"average {objective} per {'unit of time' if result.dt else 'step'}"
    return f"{'discounted' if result.problem.criterion.gamma < 1 else 'total'} {objective}"


def _cut_short(result: Simulation, style: Style) -> list[Note]:
    """How much stopping early changed the mean, by the exact values."""
    if not (result.cut_short or result.remainder):
        return []
    remainder, error, steps = result.remainder, result.completed_standard_error, _length(result, result.steps)
    if result.per_step:
        text = f"Averaging over only {steps} leaves out"
    else:
        runs = "The run" if result.runs == 1 else counted(result.cut_short, "run")
        text = f"{runs} {'was' if result.cut_short == 1 else 'were'} cut short after {steps}, which leaves out"
    if not np.isfinite(remainder):
        return [Note(f"{text} an infinite payoff.", "bad")]
    if _is_unbiased(result):
        amount = f"a negligible {significant(remainder, 2)}" if remainder else "nothing"
        return [Note(f"{text} {amount}.", "muted")]
    whole = style.number(result.completed_mean) + ("" if error is None else f" ± {significant(error, 2)}")
    source = f"by the {result.model}" if result.model else "by the exact values"
    return [Note(f"{text} {style.number(remainder, 4)} {source}. Adding that gives {whole}.", "bad")]
