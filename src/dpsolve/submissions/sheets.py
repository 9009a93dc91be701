"""One item per state in a table of text, in whichever arrangement it has."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from dpsolve.errors import InputError, Place
from dpsolve.io.located import PLACEHOLDERS
from dpsolve.io.tables.matrix import counts
from dpsolve.kinds.labels import find_levels, to_numbers, unknown_level
from dpsolve.kinds.states import NO_STATE, state_at
from dpsolve.model.arrays import Ints, offsets
from dpsolve.model.spaces import Axis
from dpsolve.submissions.cells import Cells
from dpsolve.submissions.entries import Entries, Found, Subject, states_in_order
from dpsolve.submissions.listed import read_listed
from dpsolve.submissions.naming import Locate, find_states
from dpsolve.submissions.sections import Q

ROWS_ABOVE = 30  # of titles and notes, at most


def read_under_header(cells: Cells, subject: Subject) -> Found | None:
    listings = (read_listed(cells, top, subject) for top in range(min(len(cells.rows), ROWS_ABOVE)))
    return next(filter(None, listings), None)


def read_cells(cells: Cells, subject: Subject) -> Found | None:
    """None if there are no rows, or no Q-values."""
    if (found := read_under_header(cells, subject)) or not cells.rows:
        return found
    if subject.part == Q:  # without a header, only a row for each state will do
        state = states_in_order(len(cells.rows), subject)
        rows = [list(filter(None, row)) for row in cells.rows]
        return None if state is None else Found.of(Entries(state, rows, lambda row: cells.place(row, 0)))
    sheet = _Sheet(cells, subject)
    return Found.of(sheet.under_names() or sheet.beside_names() or sheet.in_order() or sheet.in_shape())


class _Sheet:
    """A table with no header to say how it is arranged. Each public method tries one arrangement."""

    def __init__(self, cells: Cells, subject: Subject) -> None:
        self.subject, self.states = subject, subject.problem.states
        self.rows, self.separator, self._place = cells
        every = range(len(self.rows))
        top = next((row for row in every[:ROWS_ABOVE] if not self._is_words(row)), 0)
        bottom = next((row for row in every[::-1][:ROWS_ABOVE] if not self._is_words(row)), every[-1])
        self.body = every[top : bottom + 1]
        self._signs_touch = self.separator == " " and any(len(self.rows[row]) == 1 for row in self.body[:ROWS_ABOVE])

    def under_names(self) -> Entries | None:
        """The states along the top, and one row below them."""
        row = self.body[-1]
        if len(self.states.axes) > 1 or not row or len(self.body) > 2:
            return None
        found = find_levels(self.states.axes[0], self.rows[row - 1])
        columns = np.flatnonzero(found[: len(self.rows[row])] >= 0)
        if not (_are_distinct(found[columns]) and len(columns) >= max(2, int(self.subject.needed.sum()))):
            if len(self.body) == 1 and len(found) == len(self.rows[row]):
                self._refuse_unknown(self.states.axes[0], self.rows[row - 1], row - 1)
            return None
        return self._entries(state_at(self.states)[found[columns]], [(row, c) for c in columns.tolist()])

    def beside_names(self) -> Entries | None:
        """A row for each state: the values of its variables, and then its item."""
        axes, body = self.states.axes, self.body
        left = min(self._filled(row)[0] for row in body)
        own = left + len(axes)
        may_be_drawn = len(axes) == 2 and len(body) <= len(axes[0].levels) + 1
        are_two_items = len(body) == len(axes) == 1 and not axes[0].has_names and self.subject.needed.sum() == 2
        if max(self._filled(row)[-1] for row in body) != own or may_be_drawn or are_two_items:
            return None
        if len(axes) == 1:  # a name is a word, so the rows of words above and below may belong too
            index = body[1:] if not self._text(body[0], left) else body  # as pandas or R writes it
            labels = [self._text(row, left) for row in index]
            if index.start and not self._text(index.start - 1, left) and counts(labels):
                state = find_states(self.states, [labels], self._at(index), may_count=True)
                return self._entries(state, [(row, own) for row in index])
            known = find_levels(axes[0], [row[left].rstrip(":") if left < len(row) else "" for row in self.rows]) >= 0
            if 2 * known[body.start : body.stop].sum() <= len(body):
                return None
            body = range(int(known.argmax()), max(body.stop, len(known) - int(known[::-1].argmax())))
        names = [[self._text(row, c).rstrip(":") for row in body] for c in range(left, own)]
        state = find_states(self.states, names, self._at(body), may_count=self.subject.lenient)
        return self._entries(state, [(row, own) for row in body])

    def in_order(self) -> Entries | None:
        """In the order of the states. Unless they have two variables, rows may break anywhere."""
        body, shape = self.body, self.states.shape
        if len(shape) == 2 and (shape[0] == 1 or not self._is_flat(*shape)):
            return None
        filled = [(row, c) for row in body for c in self._filled(row)]
        for cells in (filled, [(row, c) for row in body for c in range(len(self.rows[row]))]):
            if (state := states_in_order(len(cells), self.subject)) is not None:
                return self._entries(state, cells)
        signs = self._signs([self.rows[row][c] for row, c in filled])
        if signs and (state := states_in_order(len(signs), self.subject)) is not None:
            return Entries(state, signs, lambda _: self._place(body[0], 0))
        if len(shape) == 2:
            return None
        header = ",".join([*(axis.name for axis in self.states.axes), "action" if self.subject.variables else "value"])
        cause = f"the table has {len(filled):,} entries, but there are {len(self.states):,} states"
        hint = f"Give one for each in order, or a row for each under the header {header}."
        raise InputError(cause, hint, self._place(body[0], 0))

    def in_shape(self) -> Entries:
        """A row for each row of states, perhaps with labels at its side and along the top or the bottom."""
        (down, across), box = self.states.axes, state_at(self.states).reshape(self.states.shape)
        if self.subject.transposed or self._is_transposed(down, across):
            (down, across), box = (across, down), box.T
        rows, heads = self._rows_and_heads(len(box), across)
        if len(rows) != len(box):
            box = box[((box != NO_STATE) & self.subject.needed[box]).any(axis=1)]  # a row of blanks cannot be seen
        if len(rows) != len(box):
            cause = f"the table has {len(rows):,} rows, but the states have {len(down.levels):,}"
            hint = "Is it transposed?" if len(rows) == box.shape[1] else ""
            raise InputError(cause, hint, self._place(rows[-1], 0))
        left = min(self._filled(row)[0] for row in rows)
        left = min(left, max(0, max(len(self.rows[row]) for row in rows) - box.shape[1]))
        labels = [self._text(row, left) for row in rows]
        is_wider = any(self._filled(row)[-1] >= left + box.shape[1] for row in rows)
        if (
            is_wider or (heads and any(len(self.rows[row]) - left < box.shape[1] for row in rows))
        ) and self._are_labels(labels, down):
            box, left = box[self._order(labels, down, len(box), rows[0])], left + 1
        box = box[:, self._order(heads, across, box.shape[1], max(rows[0] - 1, 0))]
        states, items = zip(*(self._row(row, left, cells) for row, cells in zip(rows, box, strict=True)), strict=True)
        starts = offsets(np.array(list(map(len, items))))

        def locate(index: int) -> Place:
            line = int(np.searchsorted(starts, index, "right")) - 1
            return self._place(rows[line], min(left + index - int(starts[line]), len(self.rows[rows[line]]) - 1))

        return Entries(np.concatenate(states), list(chain.from_iterable(items)), locate, self.separator)

    def _is_flat(self, height: int, width: int) -> bool:
        """Whether the rows are no picture of the states, but one long row, perhaps wrapped, or one column."""
        *lengths, last = (len(self._filled(row)) for row in self.body)
        if not lengths or set(lengths) == {1} == {last}:
            return not 1 < len(self.body) <= height + 1
        return len(set(lengths)) == 1 and lengths[0] > max(last, width + 1)

    def _is_transposed(self, down: Axis, across: Axis) -> bool:
        """Whether names show that the first variable runs along the top."""
        side, top = [row[0] for row in self.rows], self.rows[max(self.body.start - 1, 0)]

        def names(axis: Axis, cells: list[str]) -> bool:
            return axis.has_names and int((find_levels(axis, cells) >= 0).sum()) > 1

        return (names(across, side) or names(down, top)) and not (names(down, side) or names(across, top))

    def _rows_and_heads(self, height: int, across: Axis) -> tuple[range, list[str]]:
        """Titles, notes and the columns' labels are dropped only for as long as there are too many rows."""
        rows, heads = range(len(self.rows)), list[str]()
        fewest = max(height, len(self.rows) - 2 * ROWS_ABOVE)
        for is_extra in (self._is_words, lambda row: bool(self._heads(row, across))):
            for end in (0, -1):
                while len(rows) > fewest and is_extra(rows[end]):
                    heads = self._heads(rows[end], across) or heads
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

    def _signs(self, cells: list[str]) -> list[str]:
        signs = list("".join(cells)) if self.subject.variables else []
        return signs if 2 * sum(map(self.subject.fits, signs[:100])) >= len(signs[:100]) or len(cells) == 1 else []

    def _is_words(self, row: int) -> bool:
        """Whether the row is a title or a note. A label before one item is neither."""
        cells = [cell for cell in self.rows[row][:50] if cell.lower() not in PLACEHOLDERS]
        words = {
            cell for cell in cells if len(cell) > 1 and any(map(str.isalpha, cell)) and not self.subject.fits(cell)
        }
        if len(cells) == 2 and words == {cells[0]} and len(self.states.axes) == 1:
            return bool(find_levels(self.states.axes[0], [cells[0].rstrip(":")])[0] < 0)
        return bool(words) and 2 * len(words) >= len(cells)

    def _heads(self, row: int, across: Axis) -> list[str]:
        """The labels of the columns, if the row has them."""
        width, cells = len(across.levels), [cell for cell in self.rows[row] if cell]
        return cells[-width:] if len(cells) in (width, width + 1) and self._are_labels(cells[-width:], across) else []

    def _are_labels(self, cells: Sequence[str], axis: Axis) -> bool:
        """The variable's values, a count from 0 or 1 in either direction, or words that all differ."""
        numbers = to_numbers(cells)
        countings = (np.arange(len(cells))[::way] + first for first in (0, 1) for way in (1, -1))
        if any((numbers == count).all() for count in countings):
            return True
        are_words = all(cell.lower() not in PLACEHOLDERS for cell in cells) and not all(map(self.subject.fits, cells))
        return _are_distinct(find_levels(axis, cells)) or (are_words and len(set(cells)) == len(cells))

    def _order(self, labels: Sequence[str], axis: Axis, count: int, row: int) -> Ints:
        """A grid is read as it is drawn, however its rows are numbered; other tables go by their labels."""
        order = find_levels(axis, labels)
        if self.subject.problem.kind == "grid" or not len(order) == count == len(axis.levels):
            return np.arange(count)
        self._refuse_unknown(axis, labels, row)
        return order if _are_distinct(order) else np.arange(count)

    def _refuse_unknown(self, axis: Axis, labels: Sequence[str], row: int) -> None:
        """If any label names a value, all must."""
        found = find_levels(axis, labels)
        if axis.has_names and found.min() < 0 <= found.max():
            raise unknown_level(axis, labels[int(found.argmin())], self._place(row, 0))

    def _entries(self, state: Ints, cells: list[tuple[int, int]]) -> Entries:
        items = [self._text(*cell) for cell in cells]
        return Entries(state, items, lambda index: self._place(*cells[index]), self.separator)

    def _filled(self, row: int) -> list[int]:
        return [c for c, cell in enumerate(self.rows[row]) if cell]

    def _text(self, row: int, column: int) -> str:
        return self.rows[row][column] if column < len(self.rows[row]) else ""

    def _at(self, rows: range) -> Locate:
        return lambda index: self._place(rows[index], self._filled(rows[index])[0])


def _are_distinct(positions: Ints) -> bool:
    return bool((positions >= 0).all() and np.diff(np.sort(positions)).all())
