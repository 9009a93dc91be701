"""The values of expressions: numbers, labels and tables, for one case or a whole array of cases.

Labels are stored as numbers from a reserved range, so that arrays of them are as fast as any others.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dpsolve import arithmetic
from dpsolve.errors import InputError
from dpsolve.expr.syntax import NUMBER, Span
from dpsolve.limits import EXPRESSION_ENTRIES

Array = NDArray[Any]

_LABEL_STEP, _FIRST_LABEL = 2.0**950, 2.0**1000 * 1.25
_LAST_LABEL = _FIRST_LABEL + _LABEL_STEP * 2**32
_NUMERAL = re.compile(rf"[-+]?{NUMBER}")


class OperandError(Exception):
    """An operation is given operands of the wrong form, in every case. Its arguments are the cause and a hint."""


class Fault(NamedTuple):
    """A deferred error, such as 0/0 in some states. It is raised only if one of those cases is used."""

    span: Span
    cause: str
    hint: str = ""
    choices: tuple[float, ...] = ()  # the keys with which the hint ends


_NO_FAULTS: Mapping[Fault, Array] = {}


class Value(NamedTuple):
    """The value of a formula in many cases at once. A case is one combination of the variables' values.

    `data` is float or bool. Its leading axes run over the cases, and a table adds one trailing axis for each of `keys`.
    """

    data: Array
    keys: tuple[Array | None, ...] = ()  # a mapping's keys, or None for positions. Gaps in a table are NaN
    labelled: bool = False  # whether `data` may hold labels
    faults: Mapping[Fault, Array] = _NO_FAULTS  # the cases that have each

    @property
    def cases(self) -> tuple[int, ...]:
        return self.data.shape[: self.data.ndim - len(self.keys)]

    @property
    def table_shape(self) -> tuple[int, ...]:
        return self.data.shape[self.data.ndim - len(self.keys) :]


def is_label(data: Array) -> Array:
    return (data >= _FIRST_LABEL) & (data < _LAST_LABEL)


class LabelCodes:
    """Assigns each label a number from the reserved range, and converts between Python objects and `Value`."""

    def __init__(self) -> None:
        self.codes: dict[str, float] = {}
        self._labels: dict[float, str] = {}

    def code(self, item: Any) -> float:
        """Encodes a number or a label. A numeral such as '3' is a number, unless `add` has made it a label."""
        if not isinstance(item, str):
            return float(item)
        if item not in self.codes and _NUMERAL.fullmatch(item):
            return arithmetic.from_text(item)
        return self.codes.get(item) or self.add(item)

    def add(self, label: str) -> float:
        code = self.codes.setdefault(label, _FIRST_LABEL + _LABEL_STEP * len(self.codes))
        self._labels[code] = label
        return code

    def keep_apart(self, items: Iterable[Any]) -> None:
        """Makes labels of numerals that would otherwise equal another of the items, as '1.10' would 1.1."""
        names = {item for item in items if not isinstance(item, str) or _NUMERAL.fullmatch(item)}
        counts = Counter(map(float, names))
        for name in sorted(name for name in names if isinstance(name, str) and counts[float(name)] > 1):
            self.add(name)

    def plain(self, number: float) -> str | int | float:
        """The label or number that a code stands for, as a user would write it."""
        number = float(number)
        return self._labels.get(number, int(number) if number.is_integer() and abs(number) < 2**53 else number)

    def show(self, number: float) -> str:
        item = self.plain(number)
        return f"{item:.10g}" if isinstance(item, float) else str(item)

    def varying(self, items: Any) -> Value:
        """The value of a variable, from an array with one number or label for each case."""
        array = np.asarray(items)
        if array.dtype.kind not in "OU":
            return Value(array.astype(float, copy=False))
        codes = np.array([self.code(item) for item in array.ravel().tolist()], float).reshape(array.shape)
        return Value(codes, labelled=bool(is_label(codes).any()))

    def constant(self, item: Any) -> Value:
        """The value of a param: a number, a label, or nested lists and mappings of them."""
        if isinstance(item, Mapping):
            self.keep_apart(item)
            return _table([self.constant(part) for part in item.values()], np.array(list(map(self.code, item))))
        if isinstance(item, list | tuple):
            return _table([self.constant(part) for part in item], None)
        value = self.varying(item)
        return value._replace(keys=(None,) * value.data.ndim)

    def export(self, value: Value) -> Any:
        """A value as Python objects and arrays: the inverse of `constant` and `varying`."""
        if not value.cases and any(axis is not None for axis in value.keys):
            keys, *inner = value.keys
            names = range(len(value.data)) if keys is None else map(self.plain, keys)
            entries = {
                name: self.export(value._replace(data=np.asarray(row), keys=tuple(inner)))
                for name, row in zip(names, value.data, strict=True)
                if not np.isnan(row).all()
            }
            return list(entries.values()) if keys is None else entries
        data = value.data.astype(float, copy=False)
        if len(value.keys) == data.ndim == 1:
            data = data[~np.isnan(data)]
        if value.labelled and is_label(data).any():
            return np.frompyfunc(self.plain, 1, 1)(data)
        return data if data.ndim else float(data)

    def describe(self, case: Mapping[str, float]) -> str:
        return ", ".join(f"{name} = {self.show(item)}" for name, item in case.items())

    def error(self, fault: Fault, case: str = "") -> InputError:
        """The error for a fault in a case that is used. `case` describes that case."""
        hint = f"{fault.hint} {', '.join(map(self.show, fault.choices))}." if fault.choices else fault.hint
        return fault.span.error(f"{fault.cause} where {case}" if case else fault.cause, hint)


def _table(parts: list[Value], keys: Array | None) -> Value:
    """Stacks the parts along a new first axis. Where their lengths or keys differ, missing entries are NaN."""
    labelled = any(part.labelled for part in parts)
    if not any(part.keys for part in parts):
        return Value(np.array([part.data for part in parts], float), (keys,), labelled)
    if len({tuple(axis is None for axis in part.keys) for part in parts}) > 1:
        raise OperandError("mixes numbers, lists and mappings", "Give all its entries the same form.")
    axes = [_common_axis(parts, axis) for axis in range(len(parts[0].keys))]
    shape = (len(parts), *(len(axis) for axis in axes))
    check_size(shape)
    data = np.full(shape, np.nan)
    for row, part in zip(data, parts, strict=True):
        own = zip(axes, part.keys, part.data.shape, strict=True)
        row[np.ix_(*(np.arange(n) if key is None else find(axis, key)[0] for axis, key, n in own))] = part.data
    inner = (None if key is None else axis for key, axis in zip(parts[0].keys, axes, strict=True))
    return Value(data, (keys, *inner), labelled)


def _common_axis(parts: list[Value], axis: int) -> Array:
    keys = [key for part in parts if (key := part.keys[axis]) is not None]
    if not keys:
        return np.arange(max(part.data.shape[axis] for part in parts))
    return np.array(list(dict.fromkeys(np.concatenate(keys).tolist())))


def find(levels: Array, wanted: Array) -> tuple[Array, Array]:
    """For each wanted value: the index of the nearest of the `levels`, and whether it is equal up to rounding."""
    if not len(levels):
        return np.zeros(wanted.shape, np.intp), np.zeros(wanted.shape, bool)
    order = np.argsort(levels, kind="stable")
    with np.errstate(all="ignore"):
        position = order[np.searchsorted(levels[order[:-1]] / 2 + levels[order[1:]] / 2, wanted)]
        sizes = np.abs(levels)
        ordinary = sizes < _FIRST_LABEL
        slack = np.where(ordinary, 1e-12 * sizes + 1e-15 * sizes.max(initial=0, where=ordinary), 0)
        nearest = levels[position]
        return position, (nearest == wanted) | (np.abs(nearest - wanted) <= slack[position])


def check_size(shape: tuple[int, ...], given: int = 0) -> None:
    if math.prod(shape) > max(EXPRESSION_ENTRIES, given) or len(shape) > 24:
        raise OperandError(
            f"makes a table of {math.prod(shape):,} entries; the limit is {EXPRESSION_ENTRIES:,}, on 24 axes"
        )


def labels_in(item: Any) -> Iterator[str]:
    """The labels that a param or a variable mentions, as values or as keys."""
    if isinstance(item, str):
        yield item
    elif isinstance(item, np.ndarray):
        if item.dtype.kind in "OU":
            yield from labels_in(list(set(item.ravel().tolist())))
    elif isinstance(item, Mapping | list | tuple):
        for part in [*item, *item.values()] if isinstance(item, Mapping) else item:
            yield from labels_in(part)
