"""The operators and functions on fractions, for `--exact`. A result that is not rational is None."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gmpy2 import iroot, mpq

from dpsolve import arithmetic
from dpsolve.expr.values import Array, OperandError, is_label

_MOST_BITS = 4 * arithmetic.MOST_DIGITS
# Given whole numbers, these give whole numbers, which doubles hold exactly up to 2^53.
_KEEP_WHOLE = {"+", "-", "*", "//", "%", "negate", "<", "<=", ">", ">=", "min", "max", "clip", "abs", "floor", "ceil"}


def _power(base: Any, exponent: Any) -> Any:
    if base in (0, 1) or exponent == 0:
        return mpq(base**exponent.numerator)
    bits = max(base.numerator.bit_length(), base.denominator.bit_length())
    if exponent.denominator > bits:
        return None
    (top, is_whole), (bottom, is_also) = (iroot(abs(part), exponent.denominator) for part in base.as_integer_ratio())
    if not (is_whole and is_also):
        return None
    if abs(base) != 1 and bits * abs(exponent) > 2 * _MOST_BITS:
        raise OperandError("has too many digits for --exact", f"The limit is {arithmetic.MOST_DIGITS:,}.")
    return mpq(top if base > 0 else -top, bottom) ** exponent.numerator


def _log(x: Any, base: Any = None) -> Any:
    """To a base, the logarithm in doubles suggests an exponent, which is then checked exactly."""
    if x == 1 or base is None:
        return 0 if x == 1 else None
    exponent = mpq(round(60 * math.log(x) / math.log(base)), 60) if float(base) != 1 else mpq(0)
    return exponent if abs(exponent) < 1000 and _power(base, exponent) == x else None


def _round(x: Any, digits: Any = 0) -> Any:
    scale = _power(mpq(10), mpq(digits))
    return None if scale is None else round(x * scale) / scale


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "^": _power,
    "negate": operator.neg,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "min": lambda *items: min(items, default=math.inf),
    "max": lambda *items: max(items, default=-math.inf),
    "sum": lambda *items: sum(items),
    "prod": lambda *items: math.prod(items),
    "clip": lambda x, low, high: min(max(x, low), high),
    "abs": abs,
    "floor": math.floor,
    "ceil": math.ceil,
    "round": _round,
    "sign": lambda x: (x > 0) - (x < 0),
    "sqrt": lambda x: _power(x, mpq(1, 2)),
    "log": _log,
    # At a rational argument, each of the rest is rational only in the case given.
    "exp": lambda x: 1 if x == 0 else None,
    "cos": lambda x: 1 if x == 0 else None,
    "sin": lambda x: 0 if x == 0 else None,
    "tan": lambda x: 0 if x == 0 else None,
    "lgamma": lambda x: 0 if x in (1, 2) else None,
    "atan2": lambda y, x: 0 if y == 0 and x >= 0 else None,
}
_BY_COMPARISON = {"<", "<=", ">", ">=", "min", "max", "clip"}  # these take infinities as they come


def recalculated(name: str, arrays: Sequence[Array], rounded: Array) -> tuple[Array, Array]:
    """An operation's exact results, encoded, from its encoded operands; and the cases in which it is not rational.

    `rounded` are its results in double precision. They stand where a label, an infinity or a pole leaves no fraction.
    """
    if name in _KEEP_WHOLE and all(map(_are_whole, (*arrays, rounded))):
        return rounded, np.asarray(False)
    if arrays[0].ndim > rounded.ndim:  # over the entries of a table, whose gaps are NaN
        rows = arrays[0].reshape(rounded.size, arrays[0].shape[-1])
    else:
        rows = np.stack(np.broadcast_arrays(*arrays), -1).reshape(rounded.size, len(arrays))
    results, irrational = rounded.flatten(), np.zeros(rounded.size, bool)
    cases = np.flatnonzero(~(np.isnan(results) | is_label(rows).any(axis=1)))
    for case, row in zip(cases.tolist(), arithmetic.decoded(rows[cases]).tolist(), strict=True):
        if arrays[0].ndim > rounded.ndim:
            row = [item for item in row if item == item]
        result = _result(name, row, float(results[case]))
        irrational[case] = result is None
        results[case] = 1 if result is None else arithmetic.encoded(result)
    return results.reshape(rounded.shape), irrational.reshape(rounded.shape)


def _result(name: str, operands: list[Any], rounded: float) -> Any:
    if all(item == item for item in operands) and name in _BY_COMPARISON:
        return _FUNCTIONS[name](*operands)
    if not any(isinstance(item, float) for item in operands):
        try:
            result = _FUNCTIONS[name](*operands) if name in _FUNCTIONS else None
        except ZeroDivisionError, ValueError:
            return rounded
        return rounded if result is None and math.isinf(rounded) and name in ("log", "lgamma") else result
    if name == "%" and math.isfinite(rounded):  # x % inf
        return operands[0]
    return int(rounded) if rounded in (-1, 0, 1) else None if math.isfinite(rounded) else rounded


def _are_whole(array: Array) -> bool:
    return array.dtype == bool or bool(((abs(array) < 2**50) & (array == np.rint(array))).all())
