"""What the reader has asked to see, and how numbers are written for them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dpsolve.model.options import Keep

NumberFormat = Callable[[float], str]


class Style(NamedTuple):
    digits: int | None = None
    sig: int | None = None
    show: Keep | None = None  # None leaves the choice of iterations to the view
    q: bool = False
    trace: bool = False
    ascii: bool = False
    colour: bool = False
    width: int = 80
    encoding: str = "utf-8"

    def numbers(self, values: ArrayLike, figures: int = 4, noise: float = 0.0) -> NumberFormat:
        """One way to write all these values, so that their decimal points line up.

        Unless the reader chose, a typical value gets about `figures` figures, and decimals that would be 0
        everywhere are left out. A value no larger than `noise`, its error bound, does not count as typical.
        """
        if (sig := self.sig) is not None:
            return lambda value: significant(value, sig)
        digits = self.digits
        if digits is None:
            sizes = np.abs(np.asarray(values, float)).ravel()
            sizes = np.sort(sizes[np.isfinite(sizes)])
            sizes = sizes[sizes > max(noise if noise < math.inf else 0, sizes.max(initial=0) * 1e-13)]
            typical = sizes[len(sizes) // 2] if len(sizes) else 1.0
            if not 1e-5 <= typical < 1e10:
                return lambda value: significant(value, figures)
            digits = max(1, figures - 1 - math.floor(math.log10(max(typical, min(1, 10 * typical)))))
            rounded = sizes[sizes < 1e15].round(digits)
            while digits and np.array_equal(rounded, rounded.round(digits - 1)):
                digits -= 1
        return lambda value: f"{value:z.{digits}f}" if abs(value) < 1e15 else significant(value, figures)

    def number(self, value: float, figures: int = 6) -> str:
        """A number that stands alone, as in a sentence."""
        return self.numbers(value, figures)(value)


def significant(value: float, figures: int) -> str:
    """Rounded to so many figures, with an exponent only where plain digits would be long."""
    rounded = f"{value:z.{figures}g}"
    if "e+" in rounded and abs(value) < 1e7:
        return f"{float(rounded):.0f}"
    return rounded.replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")


def bound(value: float) -> str:
    """Two figures, rounded up, so that what is printed is still a bound."""
    if 0 < value < math.inf and float(nearest := f"{value:.1e}") < value:
        value = float(nearest) + 10.0 ** (int(nearest.partition("e")[2]) - 1)
    return significant(value, 2)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
