"""Reads the matrices of an lqr file, in each of the ways that they can be written."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dpsolve.errors import Place
from dpsolve.io.located import NUMBER, Fields, Items, Node, Text
from dpsolve.kinds.context import Context, is_file, refuse_flag, texts
from dpsolve.kinds.lqr.matrices import Written, check_length, check_stages, times_used
from dpsolve.model.arrays import Floats
lazy from dpsolve.expr.differentiation import VectorFunction

FORMS = "Write a number, a list of rows, {diag: [..]}, {stages: [..]} or {file: path}."
ROWS = "Write it row by row with commas, as in [[1, 0.1], [0, 1]]."


def uses_time(node: Node, context: Context) -> bool:
    return "t" not in context.params and "t" in context.names(node)


class MatrixOfTime:
    """A matrix with formulas of a continuous time t, which an integrator asks for thousands of times."""

    def __init__(self, node: Node, context: Context) -> None:
        self.node, self.context, self.entries = node, context, None
        self.is_diagonal = isinstance(node, Fields)
        inner = node.field("diag") if isinstance(node, Fields) else node
        formulas = [context.expression(text) for text in texts(inner)]
        self.shape = _over_time(inner, context, [0]).shape
        if len(formulas) == math.prod(self.shape) and all(
            np.ndim(f.evaluate(context.scope | {"t": 0.0})) == 0 for f in formulas
        ):
            self.entries = VectorFunction(formulas, ["t"], context.scope)

    def __call__(self, t: float) -> Written:
        """A matrix in another form, or with a mistake to name, is read afresh."""
        if self.entries is None or not np.isfinite(values := self.entries(np.array([t], float))).all():
            return Written(_over_time(self.node, self.context, [t]), self.node.place)
        is_matrix = self.is_diagonal and len(self.shape) > 1
        return Written(np.diag(values)[None] if is_matrix else values.reshape(self.shape), self.node.place)


def with_commas(node: Node) -> Node:
    """MATLAB's `[1 0.1; 0 1]` as the list of rows that it stands for."""
    if isinstance(node, Fields):
        return Fields({key: item if key == "file" else with_commas(item) for key, item in node.items()}).beside(node)
    if isinstance(node, Text):
        in_quotes = node.startswith("[") and node.endswith("]") and ";" in node and "," not in node
        return with_commas(Items([node.part(1, len(node) - 1)]).beside(node)) if in_quotes else node
    cells = [item for item in node if isinstance(item, Text)]
    if len(cells) < len(node):
        if not cells and any(map(_needs_commas, node)):
            return Items(_spaced_numbers(row) or row for row in node).beside(node)
        return Items(map(with_commas, node)).beside(node)
    if not any(";" in text for text in cells):
        return (_spaced_numbers(node) if _needs_commas(node) else None) or node
    rows: list[list[Text]] = [[]]
    for text in cells:
        for piece in re.finditer(";|[^;]+", text):
            if piece[0] == ";":
                rows.append([])
            elif piece[0].strip():
                rows[-1].append(text.part(*piece.span()))
    if len(cells) == 1:
        rows = [_words(row[0]) for row in rows if row]
    for entry in (entry for row in rows for entry in row):
        if entry[-1] in "+-*/^(" or entry[0] in "*/^)" or entry.count("(") != entry.count(")"):
            raise entry.error("spaces separate the entries of this matrix, so a formula in it cannot have any", ROWS)
    return Items(Items(row).beside(row[0]) for row in rows if row).beside(node)


def _spaced_numbers(row: Node) -> Items | None:
    words = _words(row[0]) if isinstance(row, Items) and len(row) == 1 and isinstance(row[0], Text) else []
    return Items(words).beside(row) if words and all(map(NUMBER.fullmatch, words)) else None


def _needs_commas(row: Node) -> bool:
    """`[1 2]` can only be two numbers, whereas `[1 -2]` is a subtraction."""
    return any(str(word)[0] not in "+-" for word in (_spaced_numbers(row) or [])[1:])


def _words(text: Text) -> list[Text]:
    return [text.part(*word.span()) for word in re.finditer(r"\S+", text)]


def read_matrix(name: str, node: Node, context: Context, continuous: bool) -> list[Written]:
    """In continuous time, a matrix that changes is read here only at time 0, or for P0 at the horizon."""
    refuse_flag(node)
    criterion, has_stages = context.criterion, isinstance(node, Fields) and list(node) == ["stages"]
    if has_stages and continuous:
        raise node.error("continuous time has no stages", "Write a formula of t, such as '1 if t < 2 else 3'.")
    first = (criterion.horizon or 0) if name == "P0" else 0
    if continuous:
        return [Written(_over_time(node, context, [] if criterion.horizon is None else [first]), node.place)]
    if not (has_stages and isinstance(node, Fields)):
        times = range(0 if criterion.horizon is None else first + (times_used(name, criterion) or 1))[first:]
        return [Written(_over_time(node, context, times), node.place)]
    stages = node.field("stages")
    if isinstance(stages, Items):
        pieces = [Written(_over_time(item, context, range(t, t + 1)), item.place) for t, item in enumerate(stages)]
    else:
        pieces = [Written(np.atleast_1d(context.array(stages)), stages.place)]
    check_stages(name, sum(len(piece.values) for piece in pieces), criterion, node.place)
    return pieces


def _over_time(node: Node, context: Context, times: Sequence[float]) -> Floats:
    """The node's value at each of the times, or just once if it does not use t."""
    if isinstance(node, Fields) and not is_file(node):
        if list(node) != ["diag"]:
            raise node.error("this is not a matrix", FORMS)
        entries = _over_time(node.field("diag"), context, times)
        if entries.ndim > 2 and entries[0].size > max(entries.shape[1:]):
            raise node.error("'diag' takes one list of numbers", "Write {diag: [1, 2, 3]}.")
        return entries if entries.ndim == 1 else _diagonals(entries.reshape(len(entries), -1), node.place)
    if not (times and uses_time(node, context)):
        return context.array(node)[None]
    check_length(len(times), 1, node.place)
    if isinstance(node, Text):
        return _formula(
            node, context, np.arange(times.start, times.stop) if isinstance(times, range) else np.array(times)
        )
    shape = context.array(node, {"t": float(times[0])}).shape
    check_length(len(times), math.prod(shape), node.place)
    items = [_over_time(item, context, times) for item in node]
    return np.stack([np.broadcast_to(item, (len(times), *shape[1:])) for item in items], axis=1)


def _diagonals(entries: Floats, place: Place) -> Floats:
    times, side = entries.shape
    check_length(times, side**2, place)
    return np.where(np.eye(side, dtype=bool), entries[:, None], 0.0)


def _formula(text: Text, context: Context, times: NDArray[Any]) -> Floats:
    first = context.array(text, {"t": float(times[0])})
    if first.ndim == 0:
        return np.asarray(context.expression(text).evaluate(context.scope, {"t": times}), float)
    check_length(len(times), first.size, text.place)
    tables = [context.array(text, {"t": float(t)}) for t in times]
    if any(table.shape != first.shape for table in tables):
        raise text.error("this changes its shape with t", "Give it the same shape at every time.")
    return np.array(tables)
