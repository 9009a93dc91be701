"""Continuous distributions rounded to whole numbers: each takes what rounds to it, and the ends take the tails."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
lazy from scipy import special

from dpsolve.model.arrays import Floats

_erfc = np.vectorize(math.erfc, otypes=[float])


def _masses(below: Floats, above: Floats) -> Floats:
    """The probabilities between some rising edges and beyond them, from those below and above each edge.

    Each is a difference within the nearer tail, so that a small one keeps its digits.
    """
    from_below = np.diff(below, axis=1, prepend=0.0, append=1.0)
    from_above = -np.diff(above, axis=1, prepend=1.0, append=0.0)
    return np.maximum(np.where(np.pad(below, ((0, 0), (1, 0))) < 0.5, from_below, from_above), 0)


def normal_masses(scores: Floats) -> Floats:
    """As `_masses`, for a standard normal variable with these edges in each row."""
    return _masses(_erfc(-scores / math.sqrt(2)) / 2, _erfc(scores / math.sqrt(2)) / 2)


def _normal(edges: Floats, mean: Floats, sd: Floats) -> Floats:
    return normal_masses(np.where(edges == mean, 0.0, (edges - mean) / sd))


def _lognormal(edges: Floats, mu: Floats, sigma: Floats) -> Floats:
    return _normal(np.log(np.maximum(edges, 0)), mu, sigma)


def _exponential(edges: Floats, mean: Floats) -> Floats:
    scaled = np.maximum(edges, 0) / mean
    return _masses(-np.expm1(-scaled), np.exp(-scaled))


def _gamma(edges: Floats, shape: Floats, scale: Floats) -> Floats:
    scaled = np.maximum(edges, 0) / scale
    return _masses(special.gammainc(shape, scaled), special.gammaincc(shape, scaled))


class Family(NamedTuple):
    masses: Callable[..., Floats]
    form: str  # as a file writes it
    rules: tuple[tuple[str, str], ...]  # for each parameter: a condition on x, and the same in words

    def rounded(self, low: Floats, count: Floats, *parameters: Floats) -> Floats:
        """The probabilities of `count` whole numbers from `low`, with a row for each case."""
        place = np.arange(1, max(int(count.max()), 1))
        return self.masses(np.where(place < count, low + place - 0.5, np.inf), *parameters)


_FINITE = "abs(x) < inf", "must be a finite number"
_POSITIVE = "0 < x < inf", "must be above 0"
_DEVIATION = "0 <= x < inf", "must be a standard deviation of 0 or more"
FAMILIES = {
    "normal": Family(_normal, "normal: [mean, sd]", (_FINITE, _DEVIATION)),
    "lognormal": Family(_lognormal, "lognormal: [mu, sigma]", (_FINITE, _DEVIATION)),
    "exponential": Family(_exponential, "exponential: mean", (_POSITIVE,)),
    "gamma": Family(_gamma, "gamma: [shape, scale]", (_POSITIVE, _POSITIVE)),
}
