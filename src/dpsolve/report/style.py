"""What the reader has asked to see, and how numbers are written for them."""

import math
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Integral, Rational
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dpsolve.errors import InputError, Place
from dpsolve.model.options import KEEP_ALL, Keep

NumberFormat = Callable[[float], str]


class Style(NamedTuple):
    digits: int | None = None
    sig: int | None = None
    show: Keep | None = None  # None leaves the choice of iterations to the view
    q: bool = False
    trace: bool = False
    full: bool = False  # draw every state of a large problem, not a sample
    axes: str | Sequence[str] | None = None  # the state variables to draw
    at: Mapping[str, Any] | None = None  # the values at which to hold others
    ascii: bool = False
    colour: bool = False
    width: int = 80
    encoding: str = "utf-8"

    @property
    def precision_is_chosen(self) -> bool:
        return self.digits is not None or self.sig is not None

    def numbers(
        self, values: ArrayLike, figures: int = 4, noise: ArrayLike = 0.0, narrow: bool = False
    ) -> NumberFormat:
        """One way to write all these values, whose errors are at most `noise`, so that their decimal points line up.

        Unless the reader chose `digits` or `sig`, a typical value gets `figures` significant figures. If `narrow`,
        larger values lose decimals, so that all are about equally wide.
        """
        if np.asarray(values).dtype.hasobject:  # fractions
            return str
        if self.sig is not None:
            return partial(significant, figures=self.sig)
        digits = _decimals(values, figures, noise, narrow) if self.digits is None else self.digits

        def write(value: float) -> str:
            if digits is None or not abs(value) < 1e15:
                return significant(value, figures)
            if narrow and self.digits is None and abs(value) >= 1:
                whole_figures = len(str(int(float(f"{abs(value):.{figures}g}"))))
                return f"{value:.{max(0, digits + 1 - whole_figures, min(digits, figures - whole_figures))}f}"
            return f"{value:z.{digits}f}"

        return write

    def number(self, value: float, figures: int = 6) -> str:
        """A number that stands alone, as in a sentence."""
        return self.numbers(value, figures)(value)


def _decimals(values: ArrayLike, figures: int, noise: ArrayLike, narrow: bool) -> int | None:
    """The decimals that give the median its figures, less any that are 0 in every value. None asks for exponents."""
    sizes = np.abs(np.asarray(values, float)).ravel()
    errors = np.broadcast_to(np.nan_to_num(np.asarray(noise, float).ravel(), posinf=0), sizes.shape)
    # Without a bound for each value, any of them may have the rounding error of the largest.
    errors = np.maximum(errors, 1e-13 * (sizes if np.ndim(noise) else sizes[np.isfinite(sizes)].max(initial=0)))
    meaningful = np.flatnonzero(np.isfinite(sizes) & (sizes > errors))
    meaningful = meaningful[np.argsort(sizes[meaningful])]
    sizes, errors = sizes[meaningful], errors[meaningful]
    typical = sizes[len(sizes) // 2] if len(sizes) else 1.0
    if not 1e-5 <= typical < 1e10:
        return None
    digits = max(1, figures - 1 - math.floor(math.log10(max(typical, min(1, 10 * typical)))))
    most = max(digits + 1, 3)
    if narrow:
        if digits < figures - 1 and typical < 100:  # small values can use the room that large ones take
            digits += 1
    elif len(legible := sizes[sizes >= 10.0**-most]):  # the smallest value gets two figures, if `most` allows
        digits = max(digits, min(most, 1 - math.floor(math.log10(legible[0]))))
    sizes, errors = sizes[sizes < 1e15], np.minimum(errors[sizes < 1e15], 0.4 * 10.0**-digits)
    return next((fewer for fewer in range(digits) if (abs(sizes - sizes.round(fewer)) <= errors).all()), digits)


def significant(value: float, figures: int) -> str:
    """Rounded to so many figures, with an exponent only where plain digits would be long. A fraction is kept."""
    if is_fraction(value):
        return str(value)
    rounded = f"{value:z.{figures}g}"
    if "e+" in rounded and abs(value) < 1e7:
        return f"{float(rounded):.0f}"
    return rounded.replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")


def is_fraction(value: object) -> bool:
    return isinstance(value, Rational) and not isinstance(value, Integral)


def bound(value: float) -> str:
    """An error bound to two figures, rounded up, so that what is printed is still a bound."""
    nearest = f"{value:.1e}"
    if 0 < value < math.inf and float(nearest) < value:
        value = float(nearest) + 10.0 ** (int(nearest.partition("e")[2]) - 1)
    return significant(value, 2)


def counted(count: int, noun: str, plural: str = "") -> str:
    """Such as `1 state` or `1,024 states`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def shown_iterations(text: str) -> Keep:
    """Read the value of --show."""
    words = text.lower().replace(" ", "").split(",")
    spans = tuple(_span(word) for word in words if word not in ("all", "last", "none"))
    return KEEP_ALL if "all" in words else Keep(spans, last="last" in words)


def _span(word: str) -> range:
    """`3`, `3..5` or `3-5`; `3..` and `3..last` have no end."""
    if found := re.fullmatch(r"(\d{1,18})(?:(?:\.\.|-)(\d{1,18}|last|))?", word):
        first, last = found.groups(default=found[1])
        if span := range(int(first), int(last) + 1 if last.isdigit() else sys.maxsize):
            return span
    hint = "Write for example 0..5,10,last or all or none."
    raise InputError(f"'{word}' is not an iteration or a rising range of them", hint, Place("--show"))
