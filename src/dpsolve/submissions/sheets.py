"""One item per state in a table of text, in whichever arrangement it has."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from dpsolve.errors import InputError, Place
from dpsolve.io.located import HOLES, Source
from dpsolve.io.tables.table import Table
from dpsolve.kinds.states import NO_STATE, state_at
from dpsolve.model.arrays import Ints, offsets
from dpsolve.model.policy import ANY_TIME
from dpsolve.model.spaces import Axis
from dpsolve.submissions.entries import Entries, Subject, states_in_order
from dpsolve.submissions.listed import read_listed
from dpsolve.submissions.naming import find_levels, find_states, to_numbers
from dpsolve.submissions.screens import own_part, split_at_spaces

ROWS_ABOVE = 30  # of titles and notes, at most


def read_sheet(source: Source, subject: Subject) -> dict[int, Entries]:
    source = own_part(source, subject.headings)
    labelled = [axis.levels for axis in subject.problem.states.axes if axis.levels.dtype.kind in "OU"]
    names = map(str, chain(subject.labels, *labelled))
    table = Table(source)
    if table.rows and table.separator == "|" and all("," in source.lines[line] for line in table.lines[-ROWS_ABOVE:]):
        table = table if "|" in source.lines[table.lines[0]] else Table(source, ",")  # the bars are those of ties
    try:
        return _read(split_at_spaces(source, names) if table.separator == " " else table, subject)
    except InputError as mistake:
        if table.separator not in ",|" or len(table.rows) > 10_000:
            raise
        try:  # the commas or bars may have been inside the cells: "a=1,b=2" or "a | b"
            return _read(split_at_spaces(source, names), subject)
        except InputError:
            raise mistake from None


def _read(table: Table, subject: Subject) -> dict[int, Entries]:
    if not table.rows:
        raise InputError("there is no table in this file", "", table.source.place(-1))
    for top in range(min(len(table.rows), ROWS_ABOVE)):
        if listed := read_listed(table, top, subject):
            return listed
    sheet = _Sheet(table, subject)
    return {ANY_TIME: sheet.under_names() or sheet.beside_names() or sheet.in_order() or sheet.in_shape()}


class _Sheet:
    """A table with no header to say how it is arranged. Each public method tries one arrangement."""

    def __init__(self, table: Table, subject: Subject) -> None:
        self.table, self.subject, self.states = table, subject, subject.problem.states
        self.rows = [[cell.strip() for cell in row] for row in table.rows]
        every = range(len(self.rows))
        top = next((row for row in every[:ROWS_ABOVE] if not self._is_words(row)), 0)
        bottom = next((row for row in every[::-1][:ROWS_ABOVE] if not self._is_words(row)), every[-1])
        self.body = every[top : bottom + 1]
        self._signs_touch = table.separator == " " and any(len(self.rows[row]) == 1 for row in self.body[:ROWS_ABOVE])

    def under_names(self) -> Entries | None:
        """The states along the top, and one row below them."""
        row = self.body[-1]
        if len(self.states.axes) > 1 or not row or len(self.body) > 2:
            return None
        found = find_levels(self.states.axes[0], self.rows[row - 1])
        columns = np.flatnonzero(found[: len(self.rows[row])] >= 0)
        if not (_are_distinct(found[columns]) and len(columns) >= max(2, self.subject.needed.sum())):
            return None
        return self._entries(state_at(self.states)[found[columns]], [(row, c) for c in columns.tolist()])

    def beside_names(self) -> Entries | None:
        """A row for each state: the values of its variables, and then its item."""
        axes, body = self.states.axes, self.body
        left = min(self._filled(row)[0] for row in body)
        own = left + len(axes)
        if max(self._filled(row)[-1] for row in body) != own or (
            len(axes) == 2 and len(body) <= len(axes[0].levels) + 1
        ):
            return None
        if len(axes) == 1:  # a name is a word, so the rows of words above and below may belong too
            known = find_levels(axes[0], [row[left].rstrip(":") if left < len(row) else "" for row in self.rows]) >= 0
            if 2 * known[body.start : body.stop].sum() <= len(body):
                return None
            body = range(int(known.argmax()), max(body.stop, len(known) - int(known[::-1].argmax())))
        names = [[self._text(row, c).rstrip(":") for row in body] for c in range(left, own)]
        state = find_states(self.states, names, lambda index: self._place(body[index], left))
        return self._entries(state, [(row, own) for row in body])

    def in_order(self) -> Entries | None:
        """One row or one column in the order of the states. Unless they form a grid, rows may break anywhere."""
        body, shape = self.body, self.states.shape
        if len(shape) == 2 and (1 < len(body) <= shape[0] + 1 or shape[0] == 1):
            return None
        filled = [(row, c) for row in body for c in self._filled(row)]
        if len(shape) == 2 and len(body) not in (1, len(filled)):
            return None
        for cells in (filled, [(row, c) for row in body for c in range(len(self.rows[row]))]):
            if (state := states_in_order(len(cells), self.subject)) is not None:
                return self._entries(state, cells)
        signs = self._signs([self.rows[row][c] for row, c in filled])
        if signs and (state := states_in_order(len(signs), self.subject)) is not None:
            return Entries(state, signs, lambda _: self._place(body[0], 0))
        if len(shape) == 2:
            return None
        header = ",".join([*(axis.name for axis in self.states.axes), self.subject.headings[1]])
        cause = f"the table has {len(filled):,} entries, but there are {len(self.states):,} states"
        hint = f"Give one for each in order, or a row for each under the header {header}."
        raise InputError(cause, hint, self._place(body[0], 0))

    def in_shape(self) -> Entries:
        """A row for each row of states, perhaps with labels at its side and along the top or the bottom."""
        (down, across), box = self.states.axes, state_at(self.states).reshape(self.states.shape)
        rows, heads = self._rows_and_heads()
        if len(rows) != len(box):
            box = box[((box != NO_STATE) & self.subject.needed[box]).any(axis=1)]  # a row of blanks cannot be seen
        if len(rows) != len(box):
            cause = f"the table has {len(rows):,} rows, but the states have {len(down.levels):,}"
            raise InputError(cause, "Is it transposed?" * (len(rows) == box.shape[1]), self._place(rows[-1], 0))
        left = min(self._filled(row)[0] for row in rows)
        left = min(left, max(0, max(len(self.rows[row]) for row in rows) - box.shape[1]))
        labels = [self._text(row, left) for row in rows]
        is_wider = any(self._filled(row)[-1] >= left + box.shape[1] for row in rows)
        if (is_wider or (heads and self._is_short(rows, left))) and self._are_labels(labels, down):
            box, left = box[self._order(labels, down, len(box))], left + 1
        box = box[:, self._order(heads, across, box.shape[1])]
        states, items = zip(*(self._row(row, left, cells) for row, cells in zip(rows, box, strict=True)), strict=True)
        starts = offsets(np.array(list(map(len, items))))

        def locate(index: int) -> Place:
            line = int(np.searchsorted(starts, index, "right")) - 1
            return self._place(rows[line], min(left + index - int(starts[line]), len(self.rows[rows[line]]) - 1))

        return Entries(np.concatenate(states), list(chain.from_iterable(items)), locate, self.table.separator)

    def _rows_and_heads(self) -> tuple[range, list[str]]:
        """Titles, notes and the columns' labels are dropped only for as long as there are too many rows."""
        rows, (height, width) = range(len(self.rows)), self.states.shape
        heads: list[str] = []
        for wanted in (self._is_words, self._is_heads):
            for end in (0, -1):
                while len(rows) > max(height, len(self.rows) - 2 * ROWS_ABOVE) and wanted(rows[end]):
                    heads = (
                        [cell for cell in self.rows[rows[end]] if cell][-width:] if self._is_heads(rows[end]) else heads
                    )
                    rows = rows[:-1] if end else rows[1:]
        return rows, heads

    def _row(self, row: int, left: int, every: Ints) -> tuple[Ints, list[str]]:
        """The cells of walls, or of all that need nothing, may be left out; and arrows need no spaces between them."""
        cells = self.rows[row][left : max(self._filled(row)[-1] + 1, left + len(every))]
        present = every[every != NO_STATE]
        for items in (self._signs(cells), cells) if self._signs_touch else (cells, self._signs(cells)):
            for state in (every, present, present[self.subject.needed[present]]):
                if len(items) == len(state) > 0:
                    return state, items
        cause = f"this row has {len(cells):,} cells, but the states have {len(every):,} columns"
        raise InputError(cause, "Mark a wall or a terminal cell with # or -.", self._place(row, left))

    def _is_short(self, rows: range, left: int) -> bool:
        return any(len(self.rows[row]) - left < self.states.shape[1] for row in rows)

    def _signs(self, cells: list[str]) -> list[str]:
        signs = list("".join(cells)) if self.subject.variables else []
        return signs if 2 * sum(map(self.subject.fits, signs[:100])) >= len(signs[:100]) or len(cells) == 1 else []

    def _is_words(self, row: int) -> bool:
        """Whether the row is a title or a note. A label before one item is neither."""
        cells = [cell for cell in self.rows[row][:50] if cell.lower() not in HOLES]
        words = {
            cell for cell in cells if len(cell) > 1 and any(map(str.isalpha, cell)) and not self.subject.fits(cell)
        }
        if len(cells) == 2 and words == {cells[0]} and len(self.states.axes) == 1:
            return bool(find_levels(self.states.axes[0], [cells[0].rstrip(":")])[0] < 0)
        return bool(words) and 2 * len(words) >= len(cells)

    def _is_heads(self, row: int) -> bool:
        width, cells = self.states.shape[1], [cell for cell in self.rows[row] if cell]
        return len(cells) in (width, width + 1) and self._are_labels(cells[-width:], self.states.axes[1])

    def _are_labels(self, cells: Sequence[str], axis: Axis) -> bool:
        """The variable's values, a count from 0 or 1 in either direction, or words that all differ."""
        numbers = to_numbers(cells)
        counts = (np.arange(len(cells))[::way] + first for first in (0, 1) for way in (1, -1))
        if any((numbers == count).all() for count in counts):
            return True
        are_words = all(cell.lower() not in HOLES for cell in cells) and not all(map(self.subject.fits, cells))
        return _are_distinct(find_levels(axis, cells)) or (are_words and len(set(cells)) == len(cells))

    def _order(self, labels: Sequence[str], axis: Axis, count: int) -> Ints:
        """A grid is read as it is drawn, however its rows are numbered; other tables go by their labels."""
        order = find_levels(axis, labels)
        by_label = self.subject.problem.kind != "grid" and len(order) == count == len(axis.levels)
        return order if by_label and _are_distinct(order) else np.arange(count)

    def _entries(self, state: Ints, cells: list[tuple[int, int]]) -> Entries:
        items = [self._text(*cell) for cell in cells]
        return Entries(state, items, lambda index: self._place(*cells[index]), self.table.separator)

    def _filled(self, row: int) -> list[int]:
        return [c for c, cell in enumerate(self.rows[row]) if cell]

    def _text(self, row: int, column: int) -> str:
        return self.rows[row][column] if column < len(self.rows[row]) else ""

    def _place(self, row: int, column: int) -> Place:
        return self.table.cell(row, column).place


def _are_distinct(positions: Ints) -> bool:
    return bool((positions >= 0).all() and np.diff(np.sort(positions)).all())
