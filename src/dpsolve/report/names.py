"""What states, actions and problems are called on the page."""

from typing import Any

import numpy as np

from dpsolve.model.arrays import Ints
from dpsolve.model.criterion import Criterion
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.problem import ENDED, Problem
from dpsolve.model.spaces import MOVES, Column, labels
from dpsolve.report.style import is_fraction

ARROWS = dict(zip(MOVES, "↑↓←→•↖↗↙↘", strict=True))
WALL, TERMINAL, EXIT = "#", "T", "E"
METHOD_NAMES = {
    "vi": "value iteration",
    "gs": "Gauss-Seidel value iteration",
    "pi": "policy iteration",
    "mpi": "modified policy iteration",
    "lp": "linear program",
}


def level(value: Any) -> str:
    """One value of a state or action variable, as text.

    A short decimal is kept whole, so that close values stay apart. A long one comes from dividing a range, and is
    rounded to six figures.
    """
    if not isinstance(value, float):
        return str(value)
    short = f"{value:z.12g}"
    return short if len(short) <= 10 or abs(value) >= 1e6 else f"{value:z.6g}"


def names(columns: list[Column], brief: bool = False) -> list[str]:
    """The value of one variable, or `stock=3,mode=idle` for several, as options take them; if brief, `3,idle`."""
    prefixes = [f"{column.name}=" if len(columns) > 1 and not brief else "" for column in columns]
    rows = zip(*(column.values.tolist() for column in columns), strict=True)
    return [",".join(prefix + level(value) for prefix, value in zip(prefixes, row, strict=True)) for row in rows]


def state_names(problem: Problem, states: Ints) -> list[str]:
    columns = problem.states.columns(states)
    if problem.kind == "grid":
        return [f"[{row},{col}]" for row, col in zip(columns[0].values, columns[1].values, strict=True)]
    return names(columns)


def start_name(problem: Problem) -> str:
    if problem.start is not None:
        return state_name(problem, problem.start)
    return f"one of {np.count_nonzero(problem.start_distribution):,} states"  # type: ignore[arg-type]


def state_name(problem: Problem, state: int) -> str:
    return state_names(problem, np.array([state]))[0]


def state_labels(problem: Problem, states: Ints) -> list[Any]:
    """The states as JSON names them, with None for the end of a run."""
    named = labels(problem.states.columns(np.maximum(states, 0)))
    named = [list(name.values()) for name in named] if problem.kind == "grid" else named
    return [None if state == ENDED else name for state, name in zip(states.tolist(), named, strict=True)]


def reached_names(problem: Problem, states: Ints) -> list[str]:
    """As `state_names`, for next states, among which may be the end of a run."""
    named = state_names(problem, np.maximum(states, 0))
    return ["(end)" if state == ENDED else name for state, name in zip(states.tolist(), named, strict=True)]


def action_column(problem: Problem, t: int, states: Ints, codes: Ints) -> Column:
    """The actions as one column, named `action`. NO_ACTION becomes None."""
    acting = np.flatnonzero(codes != NO_ACTION)
    columns = problem.actions(t, states[acting], codes[acting])
    levels, places = columns[0].levels, columns[0].codes
    if len(columns) > 1:
        columns = list(map(distinct, columns))
        combined = np.ravel_multi_index([c.codes for c in columns], [len(c.levels) for c in columns])
        _, first, places = np.unique(combined, return_index=True, return_inverse=True)
        levels = np.array(names([c._replace(codes=c.codes[first]) for c in columns]), object)
    if len(acting) == len(codes):
        return Column("action", levels, places)
    every = np.full(len(codes), len(levels))
    every[acting] = places
    return Column("action", np.append(levels.astype(object), [None]), every)


def distinct(column: Column) -> Column:
    """The same column, with only the levels that occur in it, each listed once."""
    used = np.flatnonzero(np.bincount(column.codes))
    levels = column.levels[used]
    if levels.dtype == object:
        ranks: dict[Any, int] = {}  # names and numbers may be mixed, so they cannot be sorted
        levels = np.array([ranks.setdefault(name, len(ranks)) for name in levels.tolist()], int)
    _, first, places = np.unique(levels, return_index=True, return_inverse=True)
    codes = np.zeros(len(column.levels), int)
    codes[used] = places
    return Column(column.name, column.levels[used[first]], codes[column.codes])


def action_names(problem: Problem, t: int, states: Ints, codes: Ints) -> list[str]:
    """`up`, `3` or `a=1,b=2`; empty for NO_ACTION."""
    actions = action_column(problem, t, states, codes).values.tolist()
    return ["" if action is None else level(action) for action in actions]


def criterion_words(criterion: Criterion, objective: str) -> str:
    """Such as `discounted cost, gamma = 0.9`."""
    gamma = f"gamma = {criterion.gamma if is_fraction(criterion.gamma) else float(criterion.gamma)}".removesuffix(".0")
    if criterion.horizon is not None:
        return f"{objective} over a horizon of {criterion.horizon:,}" + (f", {gamma}" if criterion.gamma < 1 else "")
    return f"average {objective} per step" if criterion.average else f"{criterion.name} {objective}, {gamma}"


def goal_words(problem: Any) -> str:
    """The problem's criterion as the user gave it."""
    if not getattr(problem, "clock", None):
        return criterion_words(problem.criterion, problem.objective)
    words = criterion_words(problem.stated_criterion, problem.objective)
    return words.replace("step", time_unit(problem)) if problem.criterion.average else f"{words} per unit of time"


def time_unit(problem: Problem) -> str:
    return "unit of time" if problem.clock else "step"


def aim(objective: str) -> str:
    return "minimising" if objective == "cost" else "maximising"
