"""The operators and functions of formulas, applied to many cases at once.

An undefined result, such as 0/0 or a bad index, is recorded as a `Fault` of the cases concerned and not raised, since
those cases may lie in a branch that is not taken.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from dpsolve import arithmetic
from dpsolve.expr.syntax import Node
from dpsolve.expr.values import Array, Fault, OperandError, Value, check_size, find, is_label
lazy from dpsolve.expr.rational import recalculated

IRRATIONAL = "--exact needs fractions. Write a fraction or a decimal in its place, or leave out --exact."
_RULE_OUT = "If that case is impossible, rule it out: in a system, an action with 'require' and a state with 'exclude'."


def _lgamma(x: float) -> float:
    return math.inf if x > 1e305 or (x <= 0 and x % 1 == 0) else math.lgamma(x)


lgamma = np.vectorize(_lgamma, otypes=[float])


def _round(x: Array, digits: Array | None = None) -> Array:
    return np.rint(x) if digits is None else np.rint(x * 10.0**digits) / 10.0**digits


_OPERATORS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "//": np.floor_divide,
    "%": np.mod,
    "^": np.power,
    "negate": np.negative,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
# Each with the fewest and the most arguments that it takes.
FUNCTIONS: dict[str, tuple[Callable[..., Any], int, float]] = {
    "min": (lambda *items: reduce(np.minimum, items), 1, math.inf),
    "max": (lambda *items: reduce(np.maximum, items), 1, math.inf),
    "sum": (lambda *items: reduce(np.add, items), 1, math.inf),
    "prod": (lambda *items: reduce(np.multiply, items), 1, math.inf),
    "len": (len, 1, 1),
    "clip": (lambda x, low, high: np.minimum(np.maximum(x, low), high), 3, 3),
    "round": (_round, 1, 2),
    "log": (lambda x, base=None: np.log(x) if base is None else np.log(x) / np.log(base), 1, 2),
    "lgamma": (lgamma, 1, 1),
    "atan2": (np.arctan2, 2, 2),
    **{
        name: (getattr(np, name), 1, 1) for name in ("abs", "floor", "ceil", "sqrt", "exp", "sin", "cos", "tan", "sign")
    },
}
_REDUCTIONS: dict[str, Callable[[Array], Array]] = {
    "min": lambda table: np.fmin.reduce(table, -1, initial=np.inf),
    "max": lambda table: np.fmax.reduce(table, -1, initial=-np.inf),
    "sum": lambda table: np.nansum(table, -1),
    "prod": lambda table: np.nanprod(table, -1),
}


def apply(node: Node, args: Sequence[Value]) -> Value:
    """The value of a node other than a name or a label, from the values of its arguments. The caller silences numpy."""
    try:
        if node.op in ("if", "and", "or"):
            return _choose(node, args)
        result = _operate(node, args)
    except OperandError as error:
        cause, *hint = error.args
        raise node.span.error(f"'{node.span.text}' {cause}", *hint) from None
    if any(arg.faults for arg in args):
        return result._replace(faults=_merged([(value, True) for value in (*args, result)]))
    return result


def _operate(node: Node, args: Sequence[Value]) -> Value:
    match node.op, node.atom:
        case "number", atom:
            return Value(np.asarray(arithmetic.from_text(atom)))
        case "list", _:
            return _stack(args)
        case "index", _:
            return _index(node, args[0], args[1:])
        case "in", _:
            return _contains(*args)
        case "not", _:
            test = _truth(node, args[0])
            return test._replace(data=np.asarray(~test.data))
        case "==" | "!=", _:
            return _equal(node.op == "==", *args)
        case "call", "len":
            return _length(args[0])
        case "call", name if name in _REDUCTIONS and len(args) == 1:
            return _reduce(node, args[0])
    arrays, keys = _aligned(args)
    return _calculate(node, _OPERATORS.get(node.op) or FUNCTIONS[node.atom][0], args, arrays, keys)


def _calculate(
    node: Node, function: Callable[..., Any], args: Sequence[Value], arrays: list[Array], keys: tuple[Array | None, ...]
) -> Value:
    """Applies an element-wise function to its aligned operands, and records the cases that have no result."""
    faults = {}
    if labels := [_by_case(is_label(arg.data), arg.keys) for arg in args if arg.labelled]:
        hint = "Compare a label with '==', or look up its number in a mapping in params."
        faults[_fault(node, "calculates with a label", hint)] = reduce(np.logical_or, labels)
    arrays = [array.astype(float, copy=False) for array in arrays]
    try:
        with np.errstate(invalid="raise"):  # the processor's flag spares a search for NaN
            data = np.asarray(function(*arrays))
    except FloatingPointError:
        data = np.asarray(function(*arrays))
        faults[_fault(node, "is not a number (NaN)", _hint_for_nan(node))] = _by_case(np.isnan(data), keys)
    if arithmetic.is_exact():
        data, irrational = recalculated(node.atom or node.op, arrays, data)
        faults[_fault(node, "is not a rational number", IRRATIONAL)] = _by_case(irrational, keys)
    return Value(data, keys, False, {fault: cases for fault, cases in faults.items() if cases.any()})


def _hint_for_nan(node: Node) -> str:
    if node.op == "*" and any(arg.span.text.lstrip("-") == "inf" for arg in node.args):
        return "0 times inf has no value. In place of 'inf * condition', write '(inf if condition else 0)'."
    if node.op in ("*", "/"):
        return f"{_RULE_OUT} Otherwise give its value there, with 'a if condition else b'."
    return _RULE_OUT


def _fault(node: Node, cause: str, hint: str = "", choices: Sequence[float] = ()) -> Fault:
    return Fault(node.span, f"'{node.span.text}' {cause}", hint, tuple(choices))


def _by_case(entries: Array, keys: tuple[Array | None, ...]) -> Array:
    """For each case, whether any entry of its table is true."""
    return np.asarray(entries.any(tuple(range(-len(keys), 0))) if keys else entries)


def _merged(parts: Sequence[tuple[Value, Array | bool]]) -> dict[Fault, Array]:
    """The faults of several values, each restricted to the cases in which that value is used."""
    faults: dict[Fault, Array] = {}
    for value, used in parts:
        for fault, cases in value.faults.items():
            if (faulty := cases & used).any():
                faults[fault] = faults.get(fault, False) | faulty
    return faults


def _aligned(args: Sequence[Value]) -> tuple[list[Array], tuple[Array | None, ...]]:
    """The operands as arrays that broadcast against each other, and the keys of the result.

    Mappings are put in the same order of keys, and table axes are matched from the last, as in NumPy.
    """
    if not any(arg.keys for arg in args):
        return [arg.data for arg in args], ()
    widest = max(args, key=lambda arg: len(arg.keys))
    arrays = []
    for arg in args:
        data, missing = arg.data, len(widest.keys) - len(arg.keys)
        if arg.table_shape != widest.table_shape[missing:]:
            sizes = (" x ".join(map(str, value.table_shape)) for value in (widest, arg))
            raise OperandError(f"combines tables of different sizes, {' and '.join(sizes)}")
        for axis, (own, wanted) in enumerate(zip(arg.keys, widest.keys[missing:], strict=True), len(arg.cases)):
            if own is not None and wanted is not None and own is not wanted:
                position, found = find(own, wanted)
                if not found.all():
                    raise OperandError("combines mappings with different keys")
                data = data.take(position, axis)
        arrays.append(data.reshape(arg.cases + (1,) * missing + arg.table_shape))
    check_size(np.broadcast_shapes(*(array.shape for array in arrays)), max(array.size for array in arrays))
    return arrays, widest.keys


def _truth(node: Node, value: Value) -> Value:
    """A value as a condition: true where it is not 0."""
    if value.keys:
        raise OperandError("uses a whole list as a condition", "Pick one item, as in p[i].")
    if value.labelled and (labels := is_label(value.data)).any():
        fault = _fault(node, "takes a label for true or false", "Compare the label with '=='.")
        value = value._replace(faults={**value.faults, fault: labels})
    return Value(value.data if value.data.dtype == bool else np.asarray(value.data != 0), faults=value.faults)


def _choose(node: Node, args: Sequence[Value]) -> Value:
    """A conditional expression, `and` or `or`. Only the branch that is taken passes on its faults.

    As in Python, 'a and b' is 'b if a else a', and 'a or b' is 'a if a else b'.
    """
    op, test = node.op, _truth(node, args[0])
    yes, no = args[1:] if op == "if" else args[::-1] if op == "and" else args
    taken = test.data
    faults = _merged([(test, True), (yes, taken), (no, ~taken)]) if test.faults or yes.faults or no.faults else {}
    if not taken.ndim:
        return (yes if taken else no)._replace(faults=faults)
    (taken, first, second), keys = _aligned([Value(taken), yes, no])
    if op != "if" and first.dtype == second.dtype == bool:
        return Value(first & second if op == "and" else first | second, keys, False, faults)
    return Value(np.where(taken, first, second), keys, yes.labelled or no.labelled, faults)


def _equal(wanted: bool, left: Value, right: Value) -> Value:
    """Two lists are equal as wholes, as in Python; a list and a number are compared item by item."""
    (first, second), keys = _aligned([left, right])
    if left.keys and right.keys:
        return Value(np.asarray(_by_case(first != second, keys) != wanted))
    return Value(np.asarray(first == second if wanted else first != second), keys)


def _stack(items: Sequence[Value]) -> Value:
    """A list literal: the items along a new first table axis."""
    if not items:
        return Value(np.zeros(0), (None,))
    if len({item.table_shape for item in items}) > 1:
        raise OperandError("has items of different lengths")
    arrays, keys = _aligned(items)
    shape = np.broadcast_shapes(*(array.shape for array in arrays))
    check_size((len(items), *shape))
    data = np.stack([np.broadcast_to(array, shape) for array in arrays], -1 - len(keys), dtype=float)
    return Value(data, (None, *keys), any(item.labelled for item in items))


def _index(node: Node, table: Value, indices: Sequence[Value]) -> Value:
    """Looks entries up by position in a list, or by key in a mapping. A missing one is a fault."""
    if len(indices) > len(table.keys):
        raise OperandError(f"has too many indices: '{node.args[0].span.text}' takes {len(table.keys) or 'none'}")
    if any(index.keys for index in indices):
        raise OperandError("has a list as an index", "Write M[i, j] or M[i][j].")
    positions, faults = list(np.indices(table.cases, sparse=True)), {}
    for axis, (index, keys, length) in enumerate(zip(indices, table.keys, table.table_shape, strict=False), 1):
        which = f"Index {axis}" if len(indices) > 1 else "The index"
        if not length:
            raise OperandError("indexes an empty list")
        if keys is None:
            nearest = np.rint(index.data, dtype=float)
            found = (nearest >= 0) & (nearest < length) & (np.abs(index.data - nearest) < 1e-9)
            position = np.where(found, nearest, 0).astype(np.intp)
            hint = f"{which} must be a whole number from 0 to {length - 1}."
        else:
            position, found = find(keys, index.data)
            hint = f"{which} must be one of:"
        if not found.all():
            choices = () if keys is None else keys[:16].tolist()
            faults[_fault(node, "has no such index", hint, choices)] = np.asarray(~found)
        positions.append(position)
    shape = np.broadcast_shapes(*(np.shape(position) for position in positions))
    if rest := table.keys[len(indices) :]:
        check_size(shape + table.table_shape[len(indices) :], table.data.size)
    data = np.asarray(table.data[tuple(positions)])
    if (gaps := ~_by_case(~np.isnan(data), rest)).any() and data.size:
        faults[_fault(node, "has no such index")] = np.asarray(gaps)
    return Value(data, rest, table.labelled, faults)


def _contains(item: Value, table: Value) -> Value:
    if not item.keys and table.keys and (names := table.keys[0]) is not None:  # a mapping holds its keys
        position, found = find(names, item.data)
        present = _by_case(~np.isnan(table.data), table.keys[1:])
        return Value(np.asarray(len(names) and found & present[*np.indices(table.cases, sparse=True), position], bool))
    if len(table.keys) != len(item.keys) + 1:
        raise OperandError("needs a list of such items after 'in'", "Write it as 'x in [1, 2, 3]'.")
    if not item.keys and not table.cases and table.keys[0] is None:
        return Value(np.asarray(find(table.data[~np.isnan(table.data)].astype(float), item.data)[1]))
    (first, second), keys = _aligned([item, table])
    return Value(np.asarray((~_by_case(first != second, keys[1:])).any(-1)))


def _length(table: Value) -> Value:
    if not table.keys:
        raise OperandError("needs a list")
    return Value(np.asarray(_by_case(~np.isnan(table.data), table.keys[1:]).sum(-1), float))


def _reduce(node: Node, table: Value) -> Value:
    """The minimum, maximum or sum of all the entries of a table."""
    if not table.keys:
        raise OperandError("needs a list, or two or more numbers")
    entries = table.data.reshape(*table.cases, math.prod(table.table_shape))
    return _calculate(node, _REDUCTIONS[node.atom], [table], [entries], ())
