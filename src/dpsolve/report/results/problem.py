"""A problem before it is solved: what it asks, and how large it is."""

from typing import Any

import numpy as np

from dpsolve.model.problem import Problem
from dpsolve.report.document import Document, Note, Table, titled
from dpsolve.report.names import aim, goal_words, level, start_name
from dpsolve.report.style import Style, counted
lazy from dpsolve.model.lqr import LQRProblem
lazy from dpsolve.report.lqr import problem as lqr

LISTED_LEVELS = 6


def introduction(problem: Problem) -> Document:
    """The top of every page about this problem: its name, size and criterion."""
    size = counted(len(problem.states), "state")
    if len(problem.states.shape) > 1:
        size += f" ({' × '.join(f'{length:,}' for length in problem.states.shape)})"
    criterion = goal_words(problem)
    return titled(problem.name, f"{size}, {aim(problem.objective)} {criterion}")


def document(problem: Problem, style: Style) -> Document:
    size = size_of(problem)
    rows = [[axis.name, _levels(axis.levels)] for axis in problem.states.axes if problem.kind != "grid"]
    if problem.has_start:
        rows.append(["start", start_name(problem)])
    rows += [[name, level(value)] for name, value in problem.params.items() if isinstance(value, int | float | str)]
    about = "about " if problem.factored else ""
    rows += [["state-action pairs", f"{about}{size['pairs']:,}"], ["transitions", f"{about}{size['transitions']:,}"]]
    description = [Note(problem.description)] if problem.description else []
    return [*introduction(problem), *description, Table(rows, align="l")]


def size_of(problem: Problem | LQRProblem) -> dict[str, Any]:
    """A row for `dpsolve check`."""
    if not isinstance(problem, Problem):
        return lqr.size_of(problem)
    facts = {"kind": problem.kind, "criterion": problem.criterion.name}
    if problem.factored:
        size = problem.factored.size
        pairs, entries = (int(float(f"{count:.2g}")) for count in (size.pairs, size.pairs * size.row_length))
        estimates = {"pairs": pairs, "transitions": entries, "MiB": float(f"{size.factored_bytes / 2**20:.2g}")}
        return facts | {"states": len(problem.states)} | estimates | {"operator": problem.operator}
    mdp = problem.mdp
    memory = sum(array.nbytes for array in vars(mdp).values() if isinstance(array, np.ndarray))
    counts = {"states": len(problem.states), "pairs": mdp.n_pairs, "transitions": mdp.n_entries}
    return facts | counts | {"MiB": round(memory / 2**20, 1)}


def _levels(levels: Any) -> str:
    if len(levels) <= LISTED_LEVELS:
        return ", ".join(map(level, levels.tolist()))
    return f"{level(levels[0])}, {level(levels[1])}, ..., {level(levels[-1])} ({len(levels):,} values)"
