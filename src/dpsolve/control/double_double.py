"""Matrices held as the unevaluated sum of two doubles, for residuals whose terms nearly cancel.

Sums are Knuth's two-sum. A product splits each factor so that the leading parts multiply without rounding (Ozaki,
Ogita, Oishi and Rump, 2012). That gives about 75 bits from three ordinary products, on every processor.
"""

import numpy as np

from dpsolve.model.arrays import Floats


class DoubleDouble:
    __array_ufunc__ = None  # so that `array @ this` comes here

    def __init__(self, rounded: Floats, remainder: Floats | None = None) -> None:
        self.rounded = rounded
        self.remainder = np.zeros_like(rounded) if remainder is None else remainder

    @property
    def T(self) -> DoubleDouble:
        return DoubleDouble(self.rounded.T, self.remainder.T)

    def __neg__(self) -> DoubleDouble:
        return DoubleDouble(-self.rounded, -self.remainder)

    def __add__(self, other: DoubleDouble | Floats) -> DoubleDouble:
        other = _promoted(other)
        total = _two_sum(self.rounded, other.rounded)
        return _two_sum(total.rounded, total.remainder + self.remainder + other.remainder)

    def __sub__(self, other: DoubleDouble | Floats) -> DoubleDouble:
        return self + -other

    def __matmul__(self, other: DoubleDouble | Floats) -> DoubleDouble:
        other = _promoted(other)
        # Powers of 2 take the units of the summed index out, so that no term is lost beside a larger entry.
        unit = np.ldexp(1.0, (_exponents(other.rounded, axis=1).T - _exponents(self.rounded, axis=0)) // 2)
        bits = (53 - len(other.rounded).bit_length()) // 2
        left = _leading_bits(self.rounded * unit, bits, axis=1) / unit
        right = _leading_bits(other.rounded / unit.T, bits, axis=0) * unit.T
        rest = left @ (other.rounded - right + other.remainder) + (self.rounded - left + self.remainder) @ other.rounded
        return _two_sum(left @ right, rest)


def _promoted(matrix: DoubleDouble | Floats) -> DoubleDouble:
    return matrix if isinstance(matrix, DoubleDouble) else DoubleDouble(matrix)


def _two_sum(first: Floats, second: Floats) -> DoubleDouble:
    total = first + second
    share = total - first
    return DoubleDouble(total, (first - (total - share)) + (second - share))


def _exponents(matrix: Floats, axis: int) -> np.ndarray:
    return np.frexp(abs(matrix).max(axis=axis, keepdims=True, initial=0))[1]


def _leading_bits(matrix: Floats, bits: int, axis: int) -> Floats:
    """Rounded to so many bits of the largest entry along the axis."""
    shift = bits - _exponents(matrix, axis)
    return np.ldexp(np.rint(np.ldexp(matrix, shift)), -shift)
