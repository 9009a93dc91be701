"""A table under a header that names its columns: a row for each state, as in run's CSV, or for each iteration."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from dpsolve.kinds.labels import find_levels
from dpsolve.model.arrays import Ints
from dpsolve.submissions.cells import Cells
from dpsolve.submissions.entries import Entries, Found, Subject, whole_times
from dpsolve.submissions.naming import Locate, find_states, split_states
from dpsolve.submissions.sections import POLICY, VALUES, Q, iteration_named, part_named

_PROBABILITIES = ("probability", "prob", "p", "chance")
_ITERATIONS = ("k", "iteration", "iter", "sweep")
_Q_HEADING = re.compile(r"(?i)q[ _]*[\[(]?(?:s, ?)?(.+?)[\])]?")  # q[slow], Q(s,slow) or q_slow


def read_listed(cells: Cells, top: int, subject: Subject) -> Found | None:
    """None if row `top` is no such header."""
    header = cells.rows[top]
    is_short = top + 1 < len(cells.rows) and len(cells.rows[top + 1]) == len(header) + 1
    if cells.separator == " " and is_short and "state" not in header:
        header = ["", *header]  # between spaces, an empty corner leaves no cell
    variables = [axis.name.lower() for axis in subject.problem.states.axes]
    names = ["col" if name == "column" and "col" in variables else name for name in map(str.lower, header)]
    keys = variables if set(variables) <= set(names) else ["state"]
    if keys[0] not in names and len(names) > 2 and names[0] in ("", "s") and _is_telling(header[1:], subject):
        names[0] = "state"
    if keys[0] not in names:
        return _by_iteration(cells, top, header, subject)
    return _Listing(cells, top, header, names, keys, subject).read()


def _is_telling(headings: list[str], subject: Subject) -> bool:
    """Whether these can only head columns beside the states."""
    if subject.part == Q and all(map(subject.fits, headings)):
        return True
    return any(len(name) > 1 and part_named(name) for name in headings)


class _Listing:
    """The screen folds a long list, so that its columns come several times side by side."""

    def __init__(
        self, cells: Cells, top: int, header: list[str], names: list[str], keys: list[str], subject: Subject
    ) -> None:
        self.cells, self.subject, self.keys = cells, subject, [names.index(key) for key in keys]
        folds = names.count(keys[0])
        width = len(names) // folds
        self.header, self.is_by_variable = header[:width], keys != ["state"]
        self.others = {name: c for c, name in enumerate(names[:width]) if name and c not in self.keys}
        body = [row for row in range(top + 1, len(cells.rows)) if not _is_note(cells.rows[row], width)]
        folded = [[row for row in body if len(cells.rows[row]) > fold * width] for fold in range(folds)]
        self.rows = [row for part in folded for row in part]
        self.shifts: list[int] = np.repeat(np.arange(folds) * width, list(map(len, folded))).tolist()

    def read(self) -> Found | None:
        subject, others = self.subject, self.others
        clocks = {name: others.pop(name) for name in ("t", *_ITERATIONS) if name in others and len(others) > 1}
        if subject.part == VALUES and others and all(iteration_named(name) is not None for name in others):
            return self._in_columns()
        own = self._q_columns() if subject.part == Q else self._own_columns()
        if not own:
            return None
        entries = Entries(self._states(), self._items(own), self._locate(own[0]), self.cells.separator)
        if not (clocks and self.rows):
            return Found.of(entries)
        clock, column = next(iter(clocks.items()))
        grouped = _grouped(entries, whole_times(self._column(column), self._locate(column)))
        return Found(grouped) if clock == "t" else Found.of_iterations(grouped)

    def _own_columns(self) -> list[int]:
        """The subject's column, with that of its probability; or one for each action, or for each variable of one."""
        subject, others = self.subject, self.others
        variables = [name.lower() for name in subject.variables]
        named = sorted((name for name in others if part_named(name) == subject.part), key=lambda name: len(name) < 2)
        if len(variables) == 1 and variables[0] in others:
            named.append(variables[0])
        are_actions = bool(variables) and all(subject.fits(self.header[column]) for column in others.values())
        if named and not (are_actions and len(others) > 1):
            probabilities = [others[name] for name in _PROBABILITIES if name in others and variables]
            return [others[named[0]], *probabilities[:1]]
        if variables and set(variables) <= set(others):
            return [others[name] for name in variables]
        return list(others.values()) if are_actions or (len(others) == 1 and not part_named(next(iter(others)))) else []

    def _q_columns(self) -> list[int]:
        """One for each action; or that of the action and that of its Q-value."""
        others, fits = self.others, self.subject.fits
        if own := [column for name, column in others.items() if part_named(name) == Q]:
            variables = [name.lower() for name in self.subject.variables]
            actions = [column for name, column in others.items() if part_named(name) == POLICY or name in variables]
            return [actions[0], own[0]] if len(actions) == 1 else []
        headings = {column: _Q_HEADING.fullmatch(self.header[column]) for column in others.values()}
        marked = {column: found[1] for column, found in headings.items() if found and fits(found[1])}
        if marked:
            self.header = [marked.get(column, heading) for column, heading in enumerate(self.header)]
            return list(marked)
        return list(others.values()) if all(fits(self.header[column]) for column in others.values()) else []

    def _items(self, own: list[int]) -> Sequence[Any]:
        names, columns, variables = [self.header[c] for c in own], list(map(self._column, own)), self.subject.variables
        if len(names) == 1 and self.subject.part != Q:
            return columns[0]
        if [name.lower() for name in names] == [name.lower() for name in variables]:
            names = list(variables)
        elif not self.subject.fits(names[0]):
            return [{action: number} if action else "" for action, number in zip(*columns, strict=True)]
        rows = zip(*columns, strict=True)
        return [{name: cell for name, cell in zip(names, row, strict=True) if cell} for row in rows]

    def _in_columns(self) -> Found:
        """A column for each iteration. Below may come rows such as `change`, and then the header of the next band."""
        rows, iterations = self.cells.rows, {}
        starts = [index for index, row in enumerate(self.rows) if rows[row][0] == self.header[0]]
        bands = np.split(np.array(self.rows, int), starts)
        for number, band in enumerate(bands):
            header = rows[band[0]] if number else self.header
            self.rows = band[bool(number) :][: len(self.subject.problem.states)].tolist()
            self.shifts = [0] * len(self.rows)
            state = self._states()
            for column, k in enumerate(map(iteration_named, header)):
                if k is not None:
                    iterations[k] = Entries(state, self._column(column), self._locate(column), self.cells.separator)
        return Found.of_iterations(iterations)

    def _states(self) -> Ints:
        states, locate = self.subject.problem.states, self._locate(self.keys[0])
        columns: list[Sequence[Any]] = list(map(self._column, self.keys))
        if not self.is_by_variable:
            columns = split_states(states, columns[0], locate)
        return find_states(states, columns, locate, may_count=self.subject.lenient or not self.header[0])

    def _column(self, column: int) -> list[str]:
        picked = zip(map(self.cells.rows.__getitem__, self.rows), self.shifts, strict=True)
        return [row[shift + column] if shift + column < len(row) else "" for row, shift in picked]

    def _locate(self, column: int) -> Locate:
        rows, shifts = self.rows, self.shifts
        return lambda index: self.cells.place(rows[index], shifts[index] + column)


def _by_iteration(cells: Cells, top: int, header: list[str], subject: Subject) -> Found | None:
    """The states along the top, and a row for each iteration."""
    axes, body = subject.problem.states.axes, range(top + 1, len(cells.rows))
    if subject.part != VALUES or len(axes) > 1 or not body:
        return None
    labels = [cells.rows[row][0] for row in body]
    if header[0].lower() in _ITERATIONS:
        labels = [f"k={label}" for label in labels]
    numbers = list(map(iteration_named, labels))
    names = [re.sub(r"(?i)^[vu]\((.*)\)$", r"\1", name) for name in header[1:]]
    if None in numbers or (known := find_levels(axes[0], names) >= 0).sum() < max(1, int(subject.needed.sum())):
        return None
    columns = (np.flatnonzero(known) + 1).tolist()
    state = find_states(subject.problem.states, [[names[column - 1] for column in columns]], lambda _: None)

    def entries(row: int) -> Entries:
        items = [cells.rows[row][column] if column < len(cells.rows[row]) else "" for column in columns]
        return Entries(state, items, lambda index: cells.place(row, columns[index]), cells.separator)

    return Found.of_iterations({k or 0: entries(row) for k, row in zip(numbers, body, strict=True)})


def _is_note(row: list[str], width: int) -> bool:
    return row[0].startswith("#") and (row[0][1:2] in " " or len(row) != width)


def _grouped(entries: Entries, numbers: Ints) -> dict[int, Entries]:
    order = np.argsort(numbers, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)
    return {int(numbers[at[0]]): entries.taken(at) for at in groups}
