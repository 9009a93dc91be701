"""One run step by step, or the mean of many beside the exact value."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dpsolve.analysis.simulation.result import Simulation, Trajectory
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.problem import ENDED
from dpsolve.model.spaces import Column
from dpsolve.report.document import Cell, Document, Heading, Hint, Note, Panels, Table
from dpsolve.report.formats.columns import chunks, column, weave
from dpsolve.report.formats.json import Items, label_pieces
from dpsolve.report.names import ARROWS, EXIT, action_column, level, reached_names, state_labels, state_name
from dpsolve.report.parts.tables import Layer, grid
from dpsolve.report.results.problem import introduction
from dpsolve.report.results.solution_data import state_items
from dpsolve.report.style import Style, counted, significant

FIRST_STEPS, LAST_STEPS = 20, 5  # listed of a long run
LISTED_COORDINATES = 6
RECORDED_STEPS = 100_000  # in JSON, unless --trace


def document(result: Simulation, style: Style) -> Document:
    problem = result.problem
    if problem.kind == "lqr":
        from dpsolve.report.lqr.matrices import vector
        from dpsolve.report.lqr.problem import heading

        page, start = heading(problem), vector(result.start, style)
    else:
        page, start = introduction(problem), "state " + state_name(problem, result.start)
    policy = "the optimal policy" if result.policy_name is None else f"the policy {result.policy_name or 'given'}"
    page.append(Heading(f"{counted(result.runs, 'run')} from {start} under {policy}, seed {result.seed}"))
    if problem.kind != "lqr" and problem.discretised:
        page.append(Note("These are runs of the discretised model, which moves between the points of its grid."))
    if (path := result.trajectory) is None:
        return [*page, _summary(result, style), *_cut_short(result, style)]
    if problem.kind == "grid" and (problem.drawable or style.full):
        page += _drawn(result, path)
    return [*page, *_listed(result, path, style), *_outcome(result, path, style), *_cut_short(result, style)]


def data(result: Simulation, style: Style) -> dict[str, Any]:
    problem, path = result.problem, result.trajectory
    start = result.start if problem.kind == "lqr" else state_labels(problem, np.array([result.start]))[0]
    names = ("seed", "runs", "steps", "per_step", "mean", "standard_error", "exact", "cut_short", "mean_steps")
    fields = {"kind": problem.kind, "criterion": problem.criterion.name, "objective": problem.objective, "start": start}
    fields |= {
        name: getattr(result, name) for name in (*names, "remainder", "completed_mean", "completed_standard_error")
    }
    if path is None or not (style.trace or len(path.amounts) <= RECORDED_STEPS):
        return fields
    states: Any = path.states if problem.kind == "lqr" else state_items(problem, path.states[path.states != ENDED])
    actions = path.actions if problem.kind == "lqr" else _action_items(problem, path)
    noise = {each.name: each.values for each in path.noise}
    steps = {"states": states, "actions": actions, "amounts": path.amounts, "noise": noise, "final": path.final}
    return fields | {"trajectory": steps}


def records(result: Simulation, style: Style) -> Iterator[list[Column]]:
    """A row for each time of one run, ending with the state reached; or else a row for each run."""
    path, problem = result.trajectory, result.problem
    if path is None:
        totals = column("mean" if result.per_step else "total", result.totals)
        yield [column("run", np.arange(result.runs)), totals, column("remainder", result.remainders)]
        return
    payoffs = np.append(path.amounts, np.nan if path.final is None else path.final)
    for at in chunks(len(path.states) - int(problem.kind != "lqr" and path.states[-1] == ENDED)):
        states = _numbered("x", path.states[at]) if problem.kind == "lqr" else problem.states.columns(path.states[at])
        yield [column("t", at), *states, *_choices(problem, path, at), column(problem.objective, payoffs[at])]


def _choices(problem: Any, path: Trajectory, at: Ints) -> list[Column]:
    """The action and the noise at these times. There are none at the last."""
    acting = at[at < len(path.amounts)]
    gap = len(at) - len(acting)
    if problem.kind == "lqr":
        return _numbered("u", np.pad(path.actions[acting], ((0, gap), (0, 0)), constant_values=np.nan))
    if problem.time_varying:
        named = (action_column(problem, t, path.states[[t]], path.actions[[t]]).values[0] for t in acting.tolist())
        actions = column("action", [*named, *[None] * gap])
    else:
        actions = action_column(
            problem, 0, path.states[at], np.append(path.actions[acting], [NO_ACTION] * gap).astype(int)
        )
    return [
        actions,
        *(column(each.name, [*each.levels[each.codes[acting]].tolist(), *[None] * gap]) for each in path.noise),
    ]


def _numbered(letter: str, rows: Floats) -> list[Column]:
    return [column(f"{letter}{index}", values) for index, values in enumerate(rows.T)]


def _action_items(problem: Any, path: Trajectory) -> Items:
    def write(at: Ints) -> bytes:
        return weave(len(at), *label_pieces(problem.actions(int(at[0]), path.states[at], path.actions[at])), b",")

    items = Items(len(path.actions), write)
    return items._replace(chunk=1) if problem.time_varying else items


def _drawn(result: Simulation, path: Trajectory) -> Document:
    problem, count = result.problem, len(result.problem.states)
    visits = np.bincount(path.states[path.states != ENDED], minlength=count)
    last_left = np.full(count, -1)
    np.maximum.at(last_left, path.states[:-1], np.arange(len(path.actions)))
    left = np.flatnonzero(last_left >= 0)
    signs = dict.fromkeys(path.states[-1:].tolist(), "")
    names = action_column(problem, 0, left, path.actions[last_left[left]]).values.tolist()
    signs |= {state: ARROWS.get(name, EXIT) for state, name in zip(left.tolist(), names, strict=True)}
    signs[result.start] = "S" + signs[result.start]
    signs[int(path.states[-2 if path.states[-1] == ENDED else -1])] += "@"
    blank = Cell(".", tone="muted")
    layers = [
        Layer("path", [Cell(signs[s], tone="strong") if s in signs else blank for s in range(count)], align="c"),
        Layer("visits", [Cell(f"{n}", n / visits.max()) if n else blank for n in visits.tolist()]),
    ]
    key = "S start, @ where it stopped; an arrow is the last action chosen there"
    return [Panels([grid(problem, layer) for layer in layers[: 1 + (visits.max() > 1)]]), Note(key, "muted")]


def _listed(result: Simulation, path: Trajectory, style: Style) -> Document:
    problem, count = result.problem, len(path.states)
    at = np.arange(count)
    if skipped := 0 if style.full or count <= FIRST_STEPS + 2 * LAST_STEPS else count - FIRST_STEPS - LAST_STEPS:
        at = np.delete(at, slice(FIRST_STEPS, -LAST_STEPS))
    choices, most = _choices(problem, path, at), None if style.full else LISTED_COORDINATES
    if problem.kind == "lqr":
        columns = [*_numbered("x", path.states[at])[:most], *choices[:most]]
    else:
        columns = [column("state", reached_names(problem, path.states[at])), *choices]
    columns.append(column(problem.objective, np.append(path.amounts, path.final or np.nan)[at]))
    cells = [list(map(str, at.tolist())), *(_cells(each.values, style) for each in columns)]
    rows = [list(row) for row in zip(*cells, strict=True)]
    if skipped:
        rows.insert(FIRST_STEPS, ["...", *[""] * len(columns)])
    align = "r" + "".join("r" if each.levels.dtype.kind in "fi" else "l" for each in columns)
    table = Table(rows, ["t", *(each.name for each in columns)], labels=1, align=align)
    hidden = skipped or (problem.kind == "lqr" and max(problem.size) > (most or np.inf))
    return [table, *[Hint("Some of the run is left out: --full or --format csv gives it all.", "muted")] * bool(hidden)]


def _cells(values: Any, style: Style) -> list[str]:
    number = style.numbers(values) if values.dtype.kind == "f" else level
    return ["" if value is None or value != value else number(value) for value in values.tolist()]


def _outcome(result: Simulation, path: Trajectory, style: Style) -> list[Note]:
    steps, error = counted(len(path.amounts), "step"), result.standard_error
    spread = "" if error is None else f" ± {significant(error, 2)} (standard error)"
    final = f", with the final {style.number(path.final)}" if path.final else ""
    text = f"{_measure(result).capitalize()} of {steps}{final}: {style.number(result.mean)}{spread}"
    return [Note(text, "strong"), Note(f"Exact {'gain' if result.per_step else 'value'}: {style.number(result.exact)}")]


def _summary(result: Simulation, style: Style) -> Table:
    totals, error = result.totals, result.standard_error
    exact = style.number(result.exact)
    if error and np.isfinite(result.exact) and _is_unbiased(result):
        exact += f", which is {abs(result.mean - result.exact) / error:.1f} standard errors away"
    rows = [
        [f"mean {_measure(result)}".removeprefix("mean average "), style.number(result.mean)],
        ["standard error", "unknown" if error is None else significant(error, 3)],
        ["exact", exact],
        ["lowest, highest", f"{style.number(totals.min())}, {style.number(totals.max())}"],
        ["mean steps", f"{result.mean_steps:,.1f}".removesuffix(".0")],
        ["cut short", f"{result.cut_short:,} of {counted(result.runs, 'run')}"],
    ]
    return Table(rows, align="l")


def _is_unbiased(result: Simulation) -> bool:
    """Whether what stopping early left out is small beside the noise, or if there is none beside the value."""
    return abs(result.remainder) <= max((result.standard_error or 1e-3 * abs(result.exact)) / 10, 1e-12)


def _measure(result: Simulation) -> str:
    objective = result.problem.objective
    if result.per_step:
        return f"average {objective} per step"
    return f"{'discounted' if result.problem.criterion.gamma < 1 else 'total'} {objective}"


def _cut_short(result: Simulation, style: Style) -> list[Note]:
    """What stopping early did to the mean, which the exact values tell."""
    if not (result.cut_short or result.remainder):
        return []
    remainder, error, steps = result.remainder, result.completed_standard_error, counted(result.steps, "step")
    who = "The run" if result.runs == 1 else counted(result.cut_short, "run")
    text = f"{who} {'was' if result.cut_short == 1 else 'were'} cut short after {steps}, which leaves out"
    text = f"Averaging over only {steps} leaves out" if result.per_step else text
    if not np.isfinite(remainder):
        return [Note(f"{text} an infinite payoff.", "bad")]
    if _is_unbiased(result):
        return [Note(f"{text} {f'a negligible {significant(remainder, 2)}' if remainder else 'nothing'}.", "muted")]
    whole = style.number(result.completed_mean) + ("" if error is None else f" ± {significant(error, 2)}")
    return [Note(f"{text} {style.number(remainder, 4)} by the exact values. Adding that gives {whole}.", "bad")]
