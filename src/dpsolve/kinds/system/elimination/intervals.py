"""Encloses a formula's values over ranges of its arguments (Moore, Interval Analysis, 1966).

An interval is its two ends. NaN stands for one about which nothing is known, as where the formula may have a fault.
Rounding is monotone, so the ends enclose the values as they are computed, up to the last digit of log, exp and powers.
"""

from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np

from dpsolve.expr.operations import FUNCTIONS
from dpsolve.expr.values import Array
from dpsolve.kinds.system.terms import Term

Interval = tuple[Array, Array]

_UNKNOWN: Interval = np.asarray(np.nan), np.asarray(np.nan)
_RISING = {"min", "max", "clip", "sum", "floor", "ceil", "sqrt", "exp", "sign", "log", "round"}  # in every argument


def enclose(terms: Sequence[Term], known: Mapping[Term, Interval]) -> Interval:
    """The interval of the last of these terms, each of which comes after its arguments."""
    found = dict(known)
    with np.errstate(all="ignore"):
        for term in terms:
            plain = term.args and not any(arg.value.keys for arg in term.args)
            found[term] = _apply(term, [found[arg] for arg in term.args]) if plain else _UNKNOWN
    return found[terms[-1]]


def _apply(term: Term, args: list[Interval]) -> Interval:
    name = term.atom if term.op == "call" else term.op
    if name not in ("==", "!=") and any(arg.value.labelled for arg in term.args):
        return _UNKNOWN
    match name, args:
        case "+", [(a, b), (c, d)]:
            return a + c, b + d
        case "-", [(a, b), (c, d)]:
            return a - d, b - c
        case "negate", [(a, b)]:
            return -b, -a
        case "*", [x, y]:
            return _corners(np.multiply, x, y)
        case "/", [x, y]:
            return _where((y[0] > 0) | (y[1] < 0), _corners(np.divide, x, y), _UNKNOWN)
        case "^", [x, y]:
            return _power(x, y)
        case "abs", [x]:
            return _magnitude(x)
        case "<" | "<=", [(a, b), (c, d)]:
            compare: np.ufunc = np.less if name == "<" else np.less_equal
            return _test(compare(b, c), compare(a, d), args)
        case ">" | ">=", [(a, b), (c, d)]:
            compare = np.greater if name == ">" else np.greater_equal
            return _test(compare(a, d), compare(b, c), args)
        case "==" | "!=", [(a, b), (c, d)]:
            surely, possibly = (a == d) & (b == c), (a <= d) & (c <= b)
            return _test(surely, possibly, args) if name == "==" else _test(~possibly, ~surely, args)
        case "not", [x]:
            return _choose(x, (np.zeros(()),) * 2, (np.ones(()),) * 2)
        case "if", [test, yes, no]:
            return _choose(test, yes, no)
        case "and", [x, y]:
            return _choose(x, y, x)
        case "or", [x, y]:
            return _choose(x, x, y)
        case _ if name in _RISING and (len(args) == 1 or name not in ("log", "round")):
            low, high = (FUNCTIONS[name][0](*ends) for ends in zip(*args, strict=True))
            return low, np.where(np.isnan(low), np.nan, high) if name in ("log", "sqrt") else high
    return _UNKNOWN


def _corners(function: np.ufunc, x: Interval, y: Interval) -> Interval:
    """For a function that is monotone in each argument while the other is held."""
    values = [function(a, b) for a in x[: 1 + (x[0] is not x[1])] for b in y[: 1 + (y[0] is not y[1])]]
    return reduce(np.minimum, values), reduce(np.maximum, values)


def _magnitude(x: Interval) -> Interval:
    return np.maximum(np.maximum(x[0], -x[1]), 0), np.maximum(-x[0], x[1])


def _power(base: Interval, exponent: Interval) -> Interval:
    if exponent[0] is exponent[1] and not exponent[0].ndim and exponent[0] % 1 == 0:
        if exponent[0] % 2 == 0:
            return _corners(np.power, _magnitude(base), exponent)
        if exponent[0] > 0:
            return _corners(np.power, base, exponent)
    return _where(base[0] >= 0, _corners(np.power, base, exponent), _UNKNOWN)


def _test(surely: Array, possibly: Array, args: list[Interval]) -> Interval:
    unknown = reduce(np.logical_or, (np.isnan(end) for arg in args for end in arg))
    return _where(~unknown, (surely * 1.0, possibly * 1.0), _UNKNOWN)


def _choose(test: Interval, yes: Interval, no: Interval) -> Interval:
    either = _where(test[0] <= test[1], (np.minimum(yes[0], no[0]), np.maximum(yes[1], no[1])), _UNKNOWN)
    return _where((test[0] > 0) | (test[1] < 0), yes, _where((test[0] == 0) & (test[1] == 0), no, either))


def _where(cases: Array, yes: Interval, no: Interval) -> Interval:
    return yes if cases.all() else (np.where(cases, yes[0], no[0]), np.where(cases, yes[1], no[1]))
