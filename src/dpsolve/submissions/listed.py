"""A table with a row for each state under a header that names its columns, as in run's CSV."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dpsolve.io.tables.table import Table
from dpsolve.model.arrays import Ints
from dpsolve.model.policy import ANY_TIME
from dpsolve.submissions.entries import Entries, Subject, whole_times
from dpsolve.submissions.naming import Locate, find_states, split_states

_PROBABILITY_HEADINGS = ("probability", "prob", "p", "chance")


def read_listed(table: Table, top: int, subject: Subject) -> dict[int, Entries] | None:
    """By time; None if row `top` is no such header. A column `k` counts iterations, of which the last is taken."""
    states, header = subject.problem.states, [cell.strip() for cell in table.rows[top]]
    variables, names = [axis.name.lower() for axis in states.axes], [name.lower() for name in header]
    names = ["col" if name == "column" and "col" in variables else name for name in names]
    keys = variables if set(variables) <= set(names) else ["state"]
    if not (folds := names.count(keys[0])):
        return None
    width = len(names) // folds  # the screen folds a long list, so that its columns come several times
    named = [names.index(key) for key in keys]
    others = {name: c for c, name in enumerate(names[:width]) if name and c not in named}
    clocks = {name: others.pop(name) for name in ("t", "k") if name in others and len(others) > 1}
    if not (own := _own_columns(header, others, subject)):
        return None
    body = [row for row in range(top + 1, len(table.rows)) if not _is_note(table.rows[row], width)]
    folded = [[row for row in body if len(table.rows[row]) > fold * width] for fold in range(folds)]
    rows, shifts = [row for part in folded for row in part], np.repeat(np.arange(folds) * width, list(map(len, folded)))

    def cells(c: int) -> list[str]:
        picked = zip(map(table.rows.__getitem__, rows), (shifts + c).tolist(), strict=True)
        return [row[at].strip() if at < len(row) else "" for row, at in picked]

    def locate(c: int) -> Locate:
        return lambda index: table.cell(rows[index], int(shifts[index]) + c).place

    columns: list[Sequence[Any]] = list(map(cells, named))
    if keys != variables:
        columns = split_states(states, columns[0], locate(named[0]))
    items = _items([header[c] for c in own], list(map(cells, own)), subject)
    entries = Entries(find_states(states, columns, locate(named[0])), items, locate(own[0]), table.separator)
    if not (clocks and rows):
        return {ANY_TIME: entries}
    clock, c = next(iter(clocks.items()))
    times = whole_times(cells(c), locate(c))
    return {ANY_TIME: entries.only(times == times.max())} if clock == "k" else _by_time(entries, times)


def _own_columns(header: list[str], others: dict[str, int], subject: Subject) -> list[int]:
    """The subject's column, with that of its probability; or one for each action, or for each variable of one."""
    variables = [name.lower() for name in subject.variables]
    for heading in (*subject.headings, *variables[: len(variables) == 1]):
        if heading in others:
            return [
                others[heading],
                *[others[name] for name in _PROBABILITY_HEADINGS if name in others and variables][:1],
            ]
    if variables and set(variables) <= set(others):
        return [others[name] for name in variables]
    are_actions = variables and all(subject.fits(header[c]) for c in others.values())
    return list(others.values()) if len(others) == 1 or are_actions else []


def _items(names: list[str], columns: list[list[str]], subject: Subject) -> Sequence[Any]:
    if len(names) == 1:
        return columns[0]
    if [name.lower() for name in names] == [name.lower() for name in subject.variables]:
        names = list(subject.variables)
    elif not subject.fits(names[0]):
        return [{action: probability} if action else "" for action, probability in zip(*columns, strict=True)]
    return [{name: cell for name, cell in zip(names, row, strict=True) if cell} for row in zip(*columns, strict=True)]


def _is_note(row: list[str], width: int) -> bool:
    return row[0].startswith("#") and (row[0][1:2] in " " or len(row) != width)


def _by_time(entries: Entries, times: Ints) -> dict[int, Entries]:
    order = np.argsort(times, kind="stable")
    return {int(times[at[0]]): entries.taken(at) for at in np.split(order, np.flatnonzero(np.diff(times[order])) + 1)}
