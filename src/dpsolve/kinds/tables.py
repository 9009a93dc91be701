"""Joins the labels of a table in a file to the values of the state variables.

Labels may stand down the side or along the top. An edge whose labels name no value is read by position. If any names
one, all must. Numbers in the first row or column are labels only where the table does not fit the states otherwise.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from dpsolve.expr.syntax import Node as Formula
from dpsolve.io.tables.matrix import SIDE, TOP, Matrix, counts
from dpsolve.kinds.labels import find_levels, unknown_level
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.spaces import Axis

EDGES = (SIDE, TOP)
_CORNERS = ("", "s", "state", "states")  # besides the variable's name, what stands over labels that are numbers


class Join(NamedTuple):
    """A candidate reading of a table: which state variable runs along each edge, and which value each label names."""

    matrix: Matrix
    axes: Sequence[Axis | None]
    positions: Sequence[Ints | None]  # among the variable's values, -1 for an unknown label; None without labels

    @classmethod
    def of(cls, matrix: Matrix, axes: Sequence[Axis | None]) -> Join:
        return cls(matrix, axes, [_positions(matrix, edge, axis) for edge, axis in zip(EDGES, axes, strict=True)])

    @property
    def unknown(self) -> int:
        return sum(int((found < 0).sum()) for found in self.positions if found is not None)

    @property
    def score(self) -> tuple[int, bool]:
        """Ranks readings: by recognised labels less unknown ones, then by whether the corner names the row variable."""
        labels = sum(len(found) for found in self.positions if found is not None)
        return labels - 2 * self.unknown, _heads(self.matrix, self.axes[SIDE])

    def numbers(self, blanks: bool) -> Floats:
        """The table with each labelled edge in the order of its variable's values. Missing values get NaN."""
        for edge in EDGES:
            self._check_labels(edge)
        numbers = self.matrix.numbers(blanks)
        for edge, axis, found in zip(EDGES, self.axes, self.positions, strict=True):
            if axis is not None and found is not None:
                lines = np.full((len(axis.levels), numbers.shape[1 - edge]), np.nan)
                lines[found] = numbers.swapaxes(0, edge)
                numbers = lines.swapaxes(0, edge)
        return numbers

    def _check_labels(self, edge: int) -> None:
        axis, found = self.axes[edge], self.positions[edge]
        if axis is None or found is None:
            return
        if found.min() < 0:
            label = self.matrix.label(edge, int(found.argmin()))
            raise unknown_level(axis, label, label.place)
        if (repeats := np.bincount(found)).max() > 1:
            label = self.matrix.label(edge, int(np.flatnonzero(found == repeats.argmax())[1]))
            raise label.error(f"{axis.name} {label.shown} is given twice", "Keep one of the two.")


def by_state(matrix: Matrix, axes: Sequence[Axis]) -> Floats:
    """One number per state, in the states' shape if the table fits them in any way."""
    variables = [axis for axis in axes if len(axis.levels) > 1] or axes[:1]
    if len(variables) > 2:
        return matrix.numbers(blanks=True)
    layout: list[Axis | None] = [*variables, None][:2]
    joins = []
    for reading in readings(matrix):
        candidates = (Join.of(reading, order) for order in (layout, layout[::-1]))
        joins += [join for join in candidates if _fits(join, matrix, layout)]
        if any(not join.unknown for join in joins):
            break
    if not joins:
        return matrix.numbers(blanks=True)
    best = max(joins, key=lambda join: (not join.unknown, *join.score))
    return best.numbers(blanks=True) if best.axes is layout else best.numbers(blanks=True).T


def as_param(matrix: Matrix, axes: Sequence[Axis], uses: Sequence[Sequence[Formula]]) -> Any:
    """A param's table, or None if it stays as written. `uses` are the indices that formulas give it.

    A table that formulas look up by state becomes a mapping by label. Any other is put in the states' order.
    """
    joins = [Join.of(reading, pair) for reading in readings(matrix) for pair in product([None, *axes], repeat=2)]
    joins = [join for join in joins if _is_labelled(join, matrix)]
    if not joins:
        return None
    join = max(joins, key=lambda join: join.score)
    edges = [edge for edge in EDGES if join.axes[edge] is not None or join.matrix.shape[edge] > 1]
    if uses and all(_are_reversed(indices, join.axes) for indices in uses):
        return _mapping(join.numbers(blanks=False).T, join.axes[::-1])
    if any(_is_by_position(indices, [join.axes[edge] for edge in edges], axes) for indices in uses):
        return None
    if uses and any(join.matrix.is_index(edge) and not axis.has_names for edge in edges if (axis := join.axes[edge])):
        return None
    numbers = join.numbers(blanks=False)
    numbers = numbers if len(edges) == 2 else numbers.ravel()
    if uses or np.isnan(numbers).any():
        return _mapping(numbers, [join.axes[edge] for edge in edges])
    names = [axis and axis.name for axis in join.axes]
    return numbers.T if names == [axis.name for axis in reversed(axes)] else numbers


def readings(matrix: Matrix) -> Iterator[Matrix]:
    """As it was read, and then with its first column, its first row, or both taken for labels."""
    has_side = matrix.margin is not None or matrix.shape[TOP] == 1
    has_top = matrix.header is not None or matrix.shape[SIDE] == 1
    yield matrix
    if not has_side:
        yield matrix.with_labels(SIDE)
    if not has_top:
        yield matrix.with_labels(TOP)
    if not (has_side or has_top):
        yield matrix.with_labels(SIDE).with_labels(TOP)


def _positions(matrix: Matrix, edge: int, axis: Axis | None) -> Ints | None:
    labels = matrix.labels(edge)
    if axis is None or not labels:
        return None
    found = find_levels(axis, labels)
    if found.max() < 0:
        found = find_levels(axis, [re.sub(rf"^{re.escape(axis.name)} *= *| *[:=]$", "", label) for label in labels])
    if found.max() < 0:  # R's V1, V2, ... name only some of the states 0, 1, ..., and go by position
        found = find_levels(axis, _without_shared_ends(labels))
        return found if len(found) == len(axis.levels) == len(np.unique(found[found >= 0])) else None
    return None if found.min() < 0 and matrix.is_index(edge) else found


def _without_shared_ends(labels: list[str]) -> list[str]:
    """What tells apart labels such as `state 3`, `s3` or `R(hall)`."""
    shared = re.match(r"[^\W\d_]+(?=-?\d)|.*[ _(\[=:]|", labels[0])
    prefix = shared[0] if shared else ""
    return [label.removeprefix(prefix).rstrip(")]:= ") for label in labels]


def _heads(matrix: Matrix, axis: Axis | None) -> bool:
    """Whether the table's corner cell names this variable."""
    return axis is not None and re.split(r"\W", matrix.corner.lower())[0] == axis.name.lower()


def _fits(join: Join, written: Matrix, layout: Sequence[Axis | None]) -> bool:
    """Whether each edge is labelled or has the right length. Only labels can tell that a table is transposed."""
    for edge, axis, found in zip(EDGES, join.axes, join.positions, strict=True):
        length, were_numbers = join.matrix.shape[edge], join.matrix.shape[1 - edge] < written.shape[1 - edge]
        if found is None and length != (1 if axis is None else len(axis.levels)):
            return False
        if found is None and were_numbers and axis is not None and not _are_labels(join.matrix.labels(edge)):
            return False
    return join.axes is layout or layout[1] is None or any(found is not None for found in join.positions)


def _are_labels(cells: list[str]) -> bool:
    return counts(cells) or all(cell[:1].isalpha() for cell in cells)


def _is_labelled(join: Join, written: Matrix) -> bool:
    """Whether this reading is safe for a param, whose shape gives no clue.

    Each variable must have labels, and numbers count as labels only if the corner names the variable.
    """
    named = [found is not None for found in join.positions]
    if not any(named) or named != [axis is not None for axis in join.axes]:
        return False
    if join.matrix is written:
        return True
    is_headed = join.matrix.corner.lower() in _CORNERS or any(_heads(join.matrix, axis) for axis in join.axes)
    has_corner = join.matrix.header is not None and join.matrix.margin is not None
    return has_corner and is_headed and (all(named) or join.matrix.shape[named.index(False)] == 1)


def _are_reversed(indices: Sequence[Formula], along: Sequence[Axis | None]) -> bool:
    """Whether a formula names first the variable that the labels put along the top, and then that down the side."""
    axes = [axis for axis in along if axis is not None]
    if len({axis.name for axis in axes}) < 2 or not any(axis.has_names for axis in axes):
        return False
    return [(index.op, index.atom) for index in indices] == [("name", axis.name) for axis in reversed(axes)]


def _is_by_position(indices: Sequence[Formula], along: Sequence[Axis | None], axes: Iterable[Axis]) -> bool:
    """Whether a formula indexes the table by row and column number, as `c[stock, 1]` or `R[0, 1]` does."""
    numbered = {axis.name for axis in axes if not axis.has_names}
    for index, axis in zip(indices, along, strict=False):
        may_be_label = index.op in ("name", "label", "index", "if") and index.atom not in numbered
        if axis is not None and not may_be_label and all(isinstance(level, str) for level in axis.levels):
            return True
    return len(indices) > len(along)


def _mapping(numbers: Floats, axes: Sequence[Axis | None]) -> Any:
    if not any(axis is not None for axis in axes):
        return numbers if axes else float(numbers)
    parts = [_mapping(part, axes[1:]) for part in numbers]
    if axes[0] is None:
        return parts
    given: Any = ~np.isnan(numbers).reshape(len(numbers), -1).all(axis=1)
    return {label: part for label, part, kept in zip(axes[0].levels.tolist(), parts, given, strict=True) if kept}
