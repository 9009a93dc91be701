"""A state z' = mean + rho (z - mean) + sigma e, with e standard normal, as a finite Markov chain.

Rouwenhorst's method (1995) matches the variance and the autocorrelation exactly. Tauchen's (1986) rounds the next
value to the nearest of some evenly spaced points.
"""

import math
from typing import NamedTuple

import numpy as np

from dpsolve import arithmetic, limits
from dpsolve.io.located import Fields, Items, Node
from dpsolve.kinds.system.continuous import normal_masses
from dpsolve.kinds.system.names import Names
from dpsolve.kinds.system.spec import AutoregressionSpec
from dpsolve.model.arrays import Floats

TAUCHEN_WIDTH = 3  # unconditional standard deviations on each side of the mean


class Process(NamedTuple):
    points: Floats
    matrix: Floats


def is_autoregression(node: Node) -> bool:
    return isinstance(node, Fields) and "ar1" in node


def read_autoregression(node: Node, names: Names) -> Process:
    spec, context = AutoregressionSpec.read(node), names.context
    if arithmetic.is_exact():
        raise spec.error("ar1", "the points of an 'ar1' state are not rational", "Leave out --exact.")
    if not isinstance(spec.ar1, Items) or len(spec.ar1) != 2:
        raise spec.ar1.error("expected a list of two here", "Write {ar1: [rho, sigma], points: 7}.")
    rho, sigma = (float(context.number(names.fixed(item))) for item in spec.ar1)
    if not abs(rho) < 1:
        raise spec.ar1[0].error(f"rho must be above -1 and below 1, not {rho:.12g}")
    if not 0 < sigma < math.inf:
        raise spec.ar1[1].error(f"sigma must be above 0, not {sigma:.12g}", "It is the innovation's deviation.")
    count = context.whole(names.fixed(spec.points), 2, limits.AUTOREGRESSION_POINTS, "points")
    mean = 0.0 if spec.mean is None else float(context.number(names.fixed(spec.mean), -1e100, 1e100, "the mean"))
    points, matrix = (tauchen if spec.method == "tauchen" else rouwenhorst)(count, rho, sigma)
    return Process(mean + points, matrix)


def rouwenhorst(count: int, rho: float, sigma: float) -> Process:
    """Point i stands for i of count - 1 switches being on, each of which stays as it is with probability p."""
    p = (1 + rho) / 2
    still_on = [np.ones(1)]  # of k switches that are on, the distribution of the number that stay on
    for _ in range(count - 1):
        still_on.append(np.convolve(still_on[-1], [1 - p, p]))
    matrix = np.array([np.convolve(still_on[i], still_on[count - 1 - i][::-1]) for i in range(count)])
    return Process(_points(count, math.sqrt(count - 1), rho, sigma), matrix)


def tauchen(count: int, rho: float, sigma: float) -> Process:
    points = _points(count, TAUCHEN_WIDTH, rho, sigma)
    midpoints = (points[1:] + points[:-1]) / 2
    return Process(points, normal_masses((midpoints - rho * points[:, None]) / sigma))


def _points(count: int, width: float, rho: float, sigma: float) -> Floats:
    """Evenly spaced, to `width` unconditional standard deviations from 0."""
    return np.arange(1.0 - count, count, 2) / (count - 1) * (width * sigma / math.sqrt(1 - rho**2))
