"""Exact arithmetic for the code that reads and builds a problem.

Readers and formulas hold their numbers in arrays of doubles. While a `FractionTable` is in force, each such double
stands for one fraction: a short decimal for itself (0.9 is 9/10), and any other for what the table has recorded. Code
that only moves numbers about, or compares them with 0 or for equality, needs no change. Code that calculates writes

    encoded(decoded(a) + decoded(b))

which is a + b when no table is in force. A fraction is never guessed from a double: one that comes from rounded
arithmetic is in no table, and is refused.

A finished model holds the fractions themselves, in arrays of objects. Its infinities stay floats.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from decimal import Decimal
from numbers import Rational
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from gmpy2 import mpq

from dpsolve.errors import InputError, warn

MOST_DIGITS = 3000  # of a numerator or denominator in a problem
MOST_NUMBERS = 2_000_000  # in one array
_SMALLEST, _LARGEST = 1e-290, 1e290  # doubles are dense between these, and labels lie above


class Literal(float):
    """A double that remembers how it was written, such as the 2/3 of `--gamma 2/3`."""

    text: str


def literal(value: Any, text: str | None = None) -> float:
    """The value as a double, which keeps its text or its fraction in case exact arithmetic is asked for later."""
    if isinstance(value, Literal):
        return value
    if text is None and not (isinstance(value, Rational | Decimal) and value % 1):
        return float(value)
    number = Literal(value)
    number.text = text or str(value)
    return number


class FractionTable:
    """A one-to-one map between doubles and the fractions that they stand for. It keeps signs and nearly keeps sizes."""

    def __init__(self) -> None:
        self._fractions: dict[float, Any] = {}
        self._doubles: dict[Any, float] = {}
        self._last_tried: dict[tuple[float, float], float] = {}
        self.has_noted_rounding = False

    def fraction(self, double: float) -> Any:
        if not math.isfinite(double):
            return double
        if (fraction := self._fractions.get(size := abs(double))) is None:
            if not _is_short(size):
                raise InputError(f"--exact cannot use {double!r}, which has been rounded", "Write it as a fraction.")
            fraction = self._fractions[size] = _short_decimal(size)
        return -fraction if double < 0 else fraction

    def double(self, fraction: Any) -> float:
        if not isinstance(fraction, Rational):
            return float(_infinite(fraction))
        size = abs(mpq(fraction))
        if (double := self._doubles.get(size)) is None:
            double = self._doubles[size] = self._free_double(size)
            self._fractions[double] = size
        return -double if fraction < 0 else double

    def _free_double(self, size: Any) -> float:
        """The nearest double; or if that stands for something else, the next free one on the fraction's side of it."""
        if (size and not _SMALLEST < size < _LARGEST) or size.denominator.num_digits() > MOST_DIGITS:
            raise _too_long()
        nearest = float(size)
        if not _is_short(nearest) and nearest not in self._fractions:
            return nearest
        if (taken := self.fraction(nearest)) == size:
            return nearest
        towards = math.inf if size > taken else 0.0
        double = self._last_tried.get((nearest, towards), nearest)
        while _is_short(double) or double in self._fractions:
            double = math.nextafter(double, towards)
        self._last_tried[nearest, towards] = double
        return double


_table: ContextVar[FractionTable | None] = ContextVar("fraction_table", default=None)


@contextmanager
def using(table: FractionTable | None) -> Iterator[None]:
    """Within the block, doubles stand for the fractions of this table; with None, for themselves."""
    token = _table.set(table)
    try:
        yield
    finally:
        _table.reset(token)


@dataclass(frozen=True)
class Using:
    """A function that is always called with this table in force."""

    table: FractionTable | None
    function: Callable[..., Any]

    def __call__(self, *arguments: Any) -> Any:
        with using(self.table):
            return self.function(*arguments)


def table_in_force() -> FractionTable | None:
    return _table.get()


def is_exact() -> bool:
    return _table.get() is not None


def dtype() -> Any:
    """That of an array of decoded numbers."""
    return float if _table.get() is None else object


def decoded(doubles: Any) -> Any:
    """The numbers that a double, or an array of doubles, stands for."""
    table = _table.get()
    return doubles if table is None else _each(table.fraction, np.asarray(doubles, float))


def encoded(numbers: Any) -> Any:
    """The doubles that stand for a number or an array of them: the inverse of `decoded`."""
    table = _table.get()
    return numbers if table is None else _as_doubles(_each(table.double, np.asarray(numbers, object)))


def from_text(text: str) -> float:
    """The double for a numeral. As `float` does, it raises ValueError for any other text."""
    double, table = float(text), _table.get()
    if table is None or not (written := Decimal(text)).is_finite():
        return double
    if abs(written.adjusted()) > MOST_DIGITS or len(text) > MOST_DIGITS:
        raise _too_long()
    return table.double(mpq(*written.as_integer_ratio()))


def from_python(given: Any) -> Any:
    """The doubles for numbers that have no text: a fraction is itself, and a float is the decimal that it prints as."""
    if (table := _table.get()) is None:
        return given

    def read(number: Any) -> float:
        if isinstance(number, Rational):
            return table.double(mpq(int(number.numerator), int(number.denominator)))
        if isinstance(number, Literal):
            top, _, bottom = number.text.partition("/")
            return ratio(from_text(top), from_text(bottom or "1"))
        text = str(int(number) if isinstance(number, np.bool_) else number)
        if not (isinstance(number, Decimal) or table.has_noted_rounding or _is_short(abs(float(text)))):
            table.has_noted_rounding = True
            warn(f"--exact takes {text} to mean just that. To say more, give a fraction, or round it to fewer digits")
        return from_text(text)

    is_narrow = getattr(given, "dtype", None) in (np.float16, np.float32)  # these print with fewer digits
    items = np.asarray(given).astype(str).astype(float) if is_narrow else np.asarray(given, object)
    return _as_doubles(_each(read, items))


def to_text(double: float) -> str:
    """A numeral or a quotient that reads back as the same number."""
    table = _table.get()
    return repr(float(double)) if table is None or _is_short(abs(double)) else str(table.fraction(double))


def ratio(top: float, bottom: float) -> float:
    """The double for a quotient, whose divisor is not 0."""
    if not (math.isfinite(top) and math.isfinite(bottom)):
        return top / bottom
    return encoded(decoded(top) / decoded(bottom))


def as_fractions(numbers: NDArray[Any]) -> NDArray[Any]:
    """An array of fractions and infinities alone, from one that may hold whole numbers. Nothing may be rounded."""
    exactly = np.frompyfunc(lambda number: mpq(number) if isinstance(number, Rational) else _infinite(number), 1, 1)
    with np.errstate(invalid="ignore"):
        return exactly(numbers)


def _infinite(number: Any) -> Any:
    """What is no fraction can only be infinite, NaN or 0. Anything else has come through rounded arithmetic."""
    if number == 0:
        return mpq(0)
    if abs(number) < math.inf:
        raise InputError(f"--exact cannot be used on this problem: {float(number)!r} in it has been rounded")
    return float(number)


def _each(function: Callable[[Any], Any], items: NDArray[Any]) -> Any:
    if items.size > MOST_NUMBERS:
        cause = f"the model is too large for --exact: it has a table of {items.size:,} numbers"
        raise InputError(f"{cause}, and the limit is {MOST_NUMBERS:,}", "Leave out --exact.")
    with np.errstate(invalid="ignore"):
        return np.frompyfunc(function, 1, 1)(items)


def _as_doubles(items: Any) -> Any:
    return items.astype(float) if isinstance(items, np.ndarray) else items


def _is_short(size: float) -> bool:
    """Whether it is a whole number that doubles hold exactly, or the nearest double to a decimal of 15 figures."""
    return (size < 2**53 and size % 1 == 0) or not math.isfinite(size) or float(f"{size:.15g}") == size


def _short_decimal(size: float) -> Any:
    return mpq(int(size)) if size < 2**53 and size % 1 == 0 else mpq(*Decimal(f"{size:.15g}").as_integer_ratio())


def _too_long() -> InputError:
    return InputError(
        "a number is too large, too small or too long for --exact",
        f"Its size must be from {_SMALLEST:g} to {_LARGEST:g}, with at most {MOST_DIGITS:,} digits.",
    )
