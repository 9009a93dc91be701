"""A shortest-route problem as textbooks work it: a table for each stage, from the last, and then the optimal routes."""

from typing import Any

import numpy as np

from dpsolve.analysis.routes import Route, Routes, Stage, optimal_routes
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Solution
from dpsolve.model.spaces import Column, labels
from dpsolve.report.document import Cell, Document, Heading, Hint, Note, Panels, Table
from dpsolve.report.names import action_names, names, reached_names, state_labels, state_names
from dpsolve.report.style import Style, counted

MOST_STAGES, MOST_ROWS, MOST_COLUMNS = 12, 25, 12
SHOWN_ROUTES = 10


def route_tables(solution: Solution, style: Style) -> Document:
    routes = optimal_routes(solution)
    return (
        [] if routes is None else [*_stages(solution, routes.stages, style), *_routes(solution.problem, routes, style)]
    )


def route_fields(solution: Solution) -> dict[str, Any]:
    """For JSON."""
    if (routes := optimal_routes(solution)) is None:
        return {}
    problem = solution.problem
    listed = [
        {
            "states": state_labels(problem, np.array(route.states)),
            "actions": [labels(each)[0] for each in _actions(problem, route)],
        }
        for route in routes.listed
    ]
    return {"routes": listed, "route_count": routes.total}


def _stages(solution: Solution, stages: list[Stage], style: Style) -> Document:
    problem = solution.problem
    if not 1 < len(stages) <= MOST_STAGES and not (stages and style.full):
        return []
    sizes = [(len(set(ahead.state.tolist())), np.bincount(ahead.state).max()) for _, ahead in stages]
    if not style.full and any(rows > MOST_ROWS or columns > MOST_COLUMNS for rows, columns in sizes):
        return []
    tables = [_stage(problem, number, stage, style) for number, stage in enumerate(stages, 1)]
    return [Heading(f"Stages, from the last: the total {problem.objective} of each choice"), Panels(tables[::-1])]


def _stage(problem: Problem, number: int, stage: Stage, style: Style) -> Table:
    state, action, q, optimal = stage.lookahead
    named, write = action_names(problem, stage.t, state, action), style.numbers(q)
    columns = list(dict.fromkeys(named[place] for place in np.argsort(action, kind="stable")))
    states, rows = np.array(list(dict.fromkeys(state.tolist()))), []
    for s, name in zip(states.tolist(), state_names(problem, states), strict=True):
        own = np.flatnonzero(state == s).tolist()
        cells = {named[pair]: Cell(write(q[pair]), tone="strong" if optimal[pair] else "") for pair in own}
        best = [pair for pair in own if optimal[pair]]
        choices = " | ".join(named[pair] for pair in best)
        rows.append([name, *(cells.get(column, "") for column in columns), write(q[best[0]]), choices])
    header = [problem.states.axes[0].name, *columns, "value", "best"]
    title = f"Stage {number}" if problem.criterion.horizon is None else f"Stage {number}, t = {stage.t}"
    return Table(rows, header, title, labels=1, align="l" + "r" * (len(columns) + 1) + "l")


def _routes(problem: Problem, routes: Routes, style: Style) -> Document:
    shown = routes.listed if style.full else routes.listed[:SHOWN_ROUTES]
    heading = "Optimal routes" if routes.total is None else counted(routes.total, "optimal route")
    page: Document = [Heading(heading + ("" if len(shown) == routes.total else f", the first {len(shown)}"))]
    for route in shown:
        states, actions = (
            reached_names(problem, np.array(route.states)),
            [names(each)[0] for each in _actions(problem, route)],
        )
        how = "" if actions == states[1:] else f", by actions {', '.join(actions)}"
        page.append(Note(" → ".join(states) + how))
    if len(shown) < len(routes.listed):
        page.append(Hint("--full lists more.", "muted"))
    return page


def _actions(problem: Problem, route: Route) -> list[list[Column]]:
    """One column per action variable, for each step."""
    steps = enumerate(zip(np.array(route.states[:-1])[:, None], np.array(route.actions)[:, None], strict=True))
    return [problem.actions(t * problem.time_varying, state, action) for t, (state, action) in steps]
