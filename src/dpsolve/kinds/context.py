"""Turns the values written in a problem file into numbers and arrays."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from dpsolve import arithmetic, limits
from dpsolve.errors import InputError
from dpsolve.io import files
from dpsolve.io.located import NUMBER, PLACEHOLDERS, Fields, Items, Node, Text, as_written, name_key
from dpsolve.io.spec import expect
from dpsolve.model.arrays import Floats
from dpsolve.model.criterion import Criterion
lazy from dpsolve.expr import Expression, parse
lazy from dpsolve.io.arrays import read_npy
lazy from dpsolve.io.tables.matrix import Matrix, read_matrix
lazy from dpsolve.io.tables.table import Table

_INFINITIES = {f"{sign}{word}": float(f"{sign}inf") for sign in ("", "+", "-") for word in ("inf", ".inf", ".Inf")}
_ENTRY_WEIGHT = 250


class Context:
    """Evaluates a file's values. `scope` holds the params, and `gamma` and `T` where there are such."""

    def __init__(self) -> None:
        self.criterion = Criterion()
        self.params: dict[str, Any] = {}
        self.scope: dict[str, Any] = {}
        self.written: dict[str, Node] = {}  # the params as they were written, in the order of their evaluation
        self.labels: set[str] = set()  # the words that a param may hold in place of numbers
        self.reads_criterion = False
        self.incomplete: InputError | None = None  # what is missing, unless the model proves to have one action
        self._results: dict[str, Any] = {}
        self._numbers_made = 0

    def expression(self, node: Node) -> Expression:
        """Parse a formula. Go through here, so that its use of gamma or T is noted."""
        text = expect(node, Text)
        if not text.strip():
            raise text.error("a value is missing here", "Write a number or an expression.")
        expression = parse(text, text.place)
        self.reads_criterion |= not expression.names.isdisjoint(("gamma", "T"))
        return expression

    def names(self, node: Node) -> set[str]:
        """The names that the formulas in this node use."""
        formulas = (text for text in dict.fromkeys(texts(node)) if not (NUMBER.fullmatch(text) or text in _INFINITIES))
        return {name for text in formulas if text not in self.labels for name in self.expression(text).names}

    def evaluate(self, node: Node, constants: Mapping[str, Any] | None = None) -> Any:
        """A number, a label, a table or a mapping by label, from a formula, nested lists, a mapping or {file: ...}.

        A table is an array, or a list if it has labels or rows of different lengths. `constants` are further names for
        formulas, such as the time t.
        """
        if isinstance(node, Text):
            if NUMBER.fullmatch(node):
                return arithmetic.from_text(node)
            if node in _INFINITIES:
                return _INFINITIES[node]
            if node in self.labels:
                return str(node)
            return self.expression(node).evaluate(self.scope | dict(constants)) if constants else self._formula(node)
        if is_file(node):
            table = self.array(node)
            return table.ravel() if table.ndim == 2 and 1 in table.shape else table  # one row or column is a list
        if isinstance(node, Items):
            node.check_thousands()
            lengths = {len(item) for item in node if isinstance(item, Items)}
            is_table = len(lengths) < 2 and not (self.labels and self.labels.intersection(texts(node)))
            return self.array(node, constants) if is_table else [self.evaluate(item, constants) for item in node]
        mapping = {}
        for key, value in node.items():
            label = str(key) if key.style else name_key(key)
            if label in mapping:
                raise key.error(f"{key.shown} is given twice", "Keep one of the two.")
            mapping[label] = self.evaluate(value, constants)
        copies = (copy for copy, value in zip(mapping.values(), node.values(), strict=True) if isinstance(value, Text))
        self._count(sum(_weight(copy) for copy in copies if not isinstance(copy, float)), node)
        return mapping

    def number(self, node: Node, low: float = -math.inf, high: float = math.inf, what: str = "this") -> float:
        refuse_flag(node)
        value = self.evaluate(expect(node, Text))
        if type(value) is not float:
            if isinstance(value, dict | str) or np.ndim(value):
                raise node.error(f"expected one number here, not {_describe(value)}")
            value = float(value)
        if not low <= value <= high:
            span = f"at least {low:,.12g}" if high == math.inf else f"from {low:,.12g} to {high:,.12g}"
            raise node.error(
                "this is not a number (NaN)" if math.isnan(value) else f"{what} must be {span}, not {value:.12g}"
            )
        return value

    def whole(self, node: Node, low: float = -1e15, high: float = 1e15, what: str = "this") -> int:
        value = self.number(node, low, high, what)
        if not abs(value - np.rint(value)) <= 1e-9:
            raise node.error(f"{what} must be a whole number, not {value:.12g}")
        return round(value)

    def array(self, node: Node, constants: Mapping[str, Any] | None = None, blanks: bool = False) -> Floats:
        """Numbers in any shape. With `blanks`, a cell that is blank or a placeholder such as # is NaN."""
        if is_file(node):
            matrix = read_table(node, blanks)
            return _read_npy(node, blanks) if matrix is None else matrix.numbers(blanks)
        if isinstance(node, Items):
            return self._stacked(node, constants, blanks)
        if blanks and isinstance(node, Text) and node.lower() in PLACEHOLDERS and node not in self.scope:
            return np.array(np.nan)
        value = node if isinstance(node, Fields) else self.evaluate(node, constants)
        if np.asarray(value).dtype.kind != "f":
            hint = "A table in a file is written {file: path}." if isinstance(node, Fields) else ""
            raise node.error(f"expected numbers here, not {_describe(value)}", hint)
        return np.asarray(value, float)

    def expanded(self, node: Node) -> Node:
        """The node, with a formula whose value is a list or a mapping replaced by that value written out."""
        value = self.evaluate(node) if isinstance(node, Text) else None
        if isinstance(value, np.ndarray) and value.size > limits.ALIASED_VALUES:
            raise node.error(f"expected a short list here, not {describe_shape(value.shape)}")
        if isinstance(node, Items):
            node.check_thousands()
        return as_written(value, node) if isinstance(value, dict | np.ndarray) else node

    def define(self, name: str, value: Any) -> None:
        """Give a param its value, perhaps in place of an earlier one."""
        if name in self.params:
            self._results.clear()
        self.params[name] = self.scope[name] = value

    def _formula(self, text: Text) -> Any:
        """A formula's value, cached by its text, since a table may have 1/3 in every cell."""
        if isinstance(self.scope.get(text), dict):
            return self.scope[text]
        if text not in self._results:
            self._results[text] = value = self.expression(text).evaluate(self.scope)
            self._count(0 if text in self.scope else _weight(value), text)
        return self._results[text]

    def _stacked(self, items: Items, constants: Mapping[str, Any] | None, blanks: bool) -> Floats:
        items.check_thousands()
        if all(isinstance(item, Text) and NUMBER.fullmatch(item) for item in items):
            return np.array(list(map(arithmetic.from_text if arithmetic.is_exact() else float, items)))  # type: ignore[arg-type]
        rows = [self.array(item, constants, blanks) for item in items]
        for item, row in zip(items, rows, strict=True):
            if row.shape != rows[0].shape:
                cause = f"this is {describe_shape(row.shape)}, but the first is {describe_shape(rows[0].shape)}"
                raise item.error(cause, "Give every row the same length.")
        if rows[0].ndim >= limits.NESTING:
            raise items.error(f"this table is nested too deeply: the limit is {limits.NESTING} levels")
        if not constants:
            self._count(len(rows) * rows[0].size, items)
        return np.array(rows)

    def _count(self, numbers: int, node: Node) -> None:
        """Counts numbers towards the limit on tables. Params that are built from each other can grow exponentially."""
        self._numbers_made += numbers
        if self._numbers_made > limits.TABLE_NUMBERS:
            raise node.error(
                f"the tables made from params have over {limits.TABLE_NUMBERS:,} numbers, which is the limit"
            )


def is_file(node: Node) -> bool:
    return isinstance(node, Fields) and list(node) == ["file"]


def path_in(node: Node) -> Path:
    """The path in {file: path}."""
    return files.named_path(expect(expect(node, Fields).field("file"), Text))


def read_table(node: Node, blanks: bool) -> Matrix | None:
    """The table of text that {file: path} names; None for a .npy file."""
    path = path_in(node)
    return None if path.suffix.lower() == ".npy" else read_matrix(Table(files.read_source(path, node.place)), blanks)


def _read_npy(node: Node, blanks: bool) -> Floats:
    numbers = arithmetic.from_python(read_npy(path_in(node), node.place))
    if not blanks and np.isnan(numbers).any():
        raise node.error(f"the file has NaN at {np.argwhere(np.isnan(np.atleast_1d(numbers)))[0].tolist()}")
    return numbers


def refuse_flag(node: Node) -> None:
    """Refuses a bare `true` or `false` where a number is expected. Within a formula they are 1 and 0."""
    if isinstance(node, Text) and node.lower() in ("true", "false"):
        raise node.error(f"expected a number here, not {node.shown}")


def texts(node: Node) -> Iterator[Text]:
    """The scalars in a node, without the keys of mappings and the names of files."""
    if isinstance(node, Text):
        yield node
    elif not is_file(node):
        for item in node.values() if isinstance(node, Fields) else node:
            yield from texts(item)


def describe_shape(shape: tuple[int, ...]) -> str:
    if len(shape) < 2:
        return f"a list of {shape[0]:,}" if shape else "one number"
    return f"a {' x '.join(map(str, shape))} table"


def _weight(value: Any) -> int:
    """The cost of a value in table entries. An entry of a mapping takes as long to handle as hundreds of those."""
    if isinstance(value, dict | list):
        return sum(_ENTRY_WEIGHT + _weight(item) for item in (value.values() if isinstance(value, dict) else value))
    return getattr(value, "size", 0)


def _describe(value: Any) -> str:
    if isinstance(value, dict | str):
        return "a mapping" if isinstance(value, dict) else f"the label '{value}'"
    return describe_shape(value.shape) if np.asarray(value).dtype.kind == "f" else "a list of labels"
