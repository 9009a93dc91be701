"""Factors of the transition probability: sets of state variables that move independently of the others."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dpsolve.expr.values import Array
from dpsolve.kinds.system.expansion import Batch, Expansion
from dpsolve.kinds.system.formulas import System
from dpsolve.kinds.system.terms import Term, faulty
from dpsolve.model.arrays import Bools, Floats, Ints


class Arrivals(NamedTuple):
    """The next cells of a batch of outcomes. `cell` and `probability` have a third axis for the corners of
    interpolation.
    """

    cell: Ints  # the flat position in the box of states, counting only the variables concerned
    probability: Floats  # 0 where the run ends
    ended: Bools
    beyond: Bools  # outside a domain
    broken: Bools  # by a fault, or by falling between two whole numbers


class Factor:
    """Some state variables, given by their `axes`, whose next values share noise. One factor also decides `end`."""

    def __init__(self, system: System, moves: Sequence[Term], axes: Sequence[int], end: Term | None) -> None:
        self.system, self.axes, self.end = system, axes, end
        self.roots = [*(moves[axis] for axis in axes), *filter(None, [end])]
        self.expansion = Expansion(system, self.roots)
        self.variables = [system.states[axis] for axis in axes]
        self.strides = [math.prod(len(state.levels) for state in system.states[axis + 1 :]) for axis in axes]
        self.corners = 2 ** sum(state.continuous for state in self.variables)

    def arrivals(self, batch: Batch) -> Arrivals:
        targets = batch.values[: len(self.axes)]
        cells, weights = [np.zeros((), np.int32)], [batch.probability]
        beyond, broken, ended = np.asarray(False), faulty(targets), np.asarray(False)
        for state, stride, root, target in zip(self.variables, self.strides, self.roots, targets, strict=False):
            index, fraction, outside, between = state.locate(np.atleast_2d(target.data), root.whole)
            beyond, broken = beyond | outside, broken | between
            if fraction is None or not fraction.any():
                cells = [cell + index * stride for cell in cells]
                continue
            after = np.where(index == len(state.levels) - 1, 0, index + 1)
            cells = [cell + side for side in (index * stride, after * stride) for cell in cells]
            weights = [weight * share for share in (1 - fraction, fraction) for weight in weights]
        beyond = beyond & ~faulty(targets)
        if self.end:
            end = batch.values[len(self.axes)]
            ended = end.data & ~faulty([end])
            beyond, broken = beyond & ~ended & ~faulty([end]), (broken & ~ended) | faulty([end])
            weights = [weight * ~ended for weight in weights]
        shape, possible = batch.probability.shape, batch.probability > 0
        cell = _side_by_side([np.broadcast_to(cell.astype(np.int32, copy=False), shape) for cell in cells])
        flags = (possible & cases if cases.any() else np.asarray(False) for cases in (ended, beyond, broken))
        return Arrivals(cell, _side_by_side(weights), *flags)


def _side_by_side(arrays: list[Array]) -> Array:
    return arrays[0][..., None] if len(arrays) == 1 else np.stack(arrays, -1)


def independent_factors(system: System, moves: Sequence[Term], end: Term | None) -> list[Factor]:
    """Partitions the state variables into sets that share no noise. The one that decides `end` comes first."""
    sets: list[tuple[frozenset[Term], list[int]]] = [(end.noise, [])] if end else []
    for axis, move in enumerate(moves):
        joined = [i for i, (noise, _) in enumerate(sets) if noise & move.noise or noise == move.noise]
        noise = move.noise.union(*(sets[i][0] for i in joined))
        axes = sorted([axis, *(other for i in joined for other in sets[i][1])])
        sets = [each for i, each in enumerate(sets) if i not in joined]
        sets.insert(joined[0] if joined else len(sets), (noise, axes))
    return [Factor(system, moves, axes, None if i else end) for i, (_, axes) in enumerate(sets)]
