"""The sparse matrix of one step: from each combination of the axes that it joins, to the positions of its new axis."""

import math
from collections.abc import Sequence
from functools import reduce
from itertools import batched
from typing import NamedTuple

import numpy as np

from dpsolve import jit, limits
from dpsolve.expr.values import Array, Value
from dpsolve.kinds.system.elimination.axes import (
    Axis,
    Block,
    Distinct,
    Variables,
    cover,
    estimate,
    known_at,
    shape_of,
)
from dpsolve.kinds.system.elimination.schedule import Join
from dpsolve.kinds.system.grouping import blocks
from dpsolve.kinds.system.rows import with_room
from dpsolve.kinds.system.terms import Known, evaluate, faulty, frontier, or_nan
from dpsolve.model.arrays import Bools, Floats, Ints, offsets

_BLOCKS_AT_ONCE = 128


class Matrix(NamedTuple):
    row_start: Ints
    column: Ints
    probability: Floats
    reward: Floats
    axis: Axis  # of its columns
    entries: float  # in all rows, even if these are a sample
    outcomes: int  # the most that one row was made from
    gain: float  # the largest sum of positive terms in the reward of a row

    @property
    def is_copy(self) -> bool:
        """Whether it only renames positions."""
        return bool((np.diff(self.row_start) == 1).all() and (self.probability == 1).all() and not self.reward.any())


class _Rows(NamedTuple):
    lengths: Ints
    probability: Floats
    reward: Floats
    targets: Distinct
    outcomes: int
    gain: float


def matrix(variables: Variables, join: Join, axes: Sequence[Axis], sampled: bool = False) -> Matrix:
    """Entries go straight to their place, since the memory of many small arrays is not given back once freed."""
    builder = _Builder(variables, join, axes)
    expected = 0 if sampled else min(int(1.2 * matrix(variables, join, axes, sampled=True).entries), int(builder.room))
    column, probability, used, listed = np.empty(expected, np.int32), np.empty(expected), 0, 0
    parts: list[_Rows] = []
    for batch in batched(cover(axes, builder.typical_width(), sampled), _BLOCKS_AT_ONCE, strict=False):
        for part in jit.each(builder.rows, batch):
            own = slice(used, used + len(part.probability))
            if own.stop > len(column):
                column, probability = (with_room(array, used, 3 * own.stop // 2) for array in (column, probability))
            column[own], probability[own] = part.targets.position + listed, part.probability
            used, listed = own.stop, listed + len(part.targets.columns[0])
            parts.append(
                part._replace(probability=np.empty(0), targets=part.targets._replace(position=np.empty(0, int)))
            )
    lengths, _, rewards, targets, outcomes, gains = zip(*parts, strict=True)
    keys = [np.concatenate(key) for key in zip(*(each.columns for each in targets), strict=True)]
    number, (cell, *values) = Distinct.of(keys)
    for block in blocks(used):
        column[block] = number.take(column[block])
    row_start = offsets(np.concatenate(lengths))
    entries = math.prod(axis.size for axis in axes) * used / (len(row_start) - 1)
    size = max(estimate(column[:used], entries), 1) if sampled else len(cell)
    if not len(cell):  # every outcome ends the run
        cell, values, size = np.zeros(1, np.int32), [np.zeros(1)] * len(values), 1
    axis = Axis(dict(zip(join.kept, values, strict=True)), cell, len(cell), size)
    rows = row_start, column[:used], probability[:used], np.concatenate(rewards)
    return Matrix(*rows, axis, entries, max(outcomes), max(gains))


class _Builder:
    """Arrays have the dimensions of a block, and a last one for the noise."""

    def __init__(self, variables: Variables, join: Join, axes: Sequence[Axis]) -> None:
        self.system, self.now, self.join, self.axes = variables.system, variables.now, join, axes
        self.forbidden = -np.inf if self.system.spec.outside == "forbid" else np.nan
        self.corners = 2 ** sum(self.system.states[number].continuous for number in join.roots.moves)
        self.room = min(limits.ENTRIES, limits.available_memory() / 32)
        held = {term for axis in axes for term in axis.values}
        self._given = frontier([*join.noise.arguments, join.noise.width], held.__contains__) if join.noise else []

    def typical_width(self) -> int:
        block = next(cover(self.axes, 2**11, sampled=True))
        return self._draw(known_at(self.now, self.axes, [at[..., None] for at in block]))[1].shape[-1] * self.corners

    def _draw(self, known: Known) -> tuple[Known, Floats]:
        """The noise's digit, and its probabilities."""
        if (noise := self.join.noise) is None:
            return {}, np.ones(1)
        shape = np.broadcast_shapes((1,), *(known[term].cases for term in self._given))
        flat = {**self.now, **{term: _flat(known[term], shape) for term in self._given}}
        noise.widest(flat)
        table = noise.table(flat)
        count, width = math.prod(shape), table.data.shape[1]
        faults = {fault: np.broadcast_to(cases, count).reshape(shape) for fault, cases in table.faults.items()}
        if len(table.data) == 1:
            possible = np.flatnonzero(table.data[0])
            return {noise.digit: Value(possible * 1.0, faults=faults)}, table.data[0, possible]
        return {noise.digit: Value(np.arange(float(width)), faults=faults)}, table.data.reshape(*shape[:-1], width)

    def rows(self, block: Block) -> _Rows:
        roots, rows, block = self.join.roots, shape_of(block), [at[..., None] for at in block]
        known = known_at(self.now, self.axes, block)
        digit, probability = self._draw(known)
        terms = roots.terms + self.join.kept
        value = dict(zip(terms, evaluate(terms, {**known, **digit}), strict=True))
        with np.errstate(all="ignore"):
            reward, gain = _expected([or_nan(value[term]) for term in roots.rewards], probability)
            broken = np.asarray(False)
            if roots.end:
                broken = (probability > 0) & faulty([value[roots.end]])
                probability = probability * (value[roots.end].data == 0)
            found = [axis.cell[at] for axis, at in zip(self.axes, block, strict=True) if axis.cell is not None]
            cell, shares, beyond, between = self._arrivals(value, reduce(np.add, found, np.zeros(1, np.int32)))
            for cases, mark in ((beyond, self.forbidden), (between, np.nan)):
                if cases.any():
                    reward = reward + np.where(np.atleast_1d(cases & (probability > 0)).any(axis=-1), mark, 0.0)
            reward = np.where(np.atleast_1d(broken).any(axis=-1), np.nan, reward)
        # Outcomes are put corner by corner, so that equal ones stay next to each other.
        shape = (*rows, len(cell), probability.shape[-1] if probability.ndim else 1)
        keys = [_by_corner(cell), *(_by_corner([or_nan(value[term])]) for term in self.join.kept)]
        weights = _by_corner([probability if share is None else probability * share for share in shares])
        lengths, weights, keys = _runs(
            *(np.broadcast_to(a, shape).reshape(math.prod(rows), -1) for a in (weights, *keys))
        )
        self.room -= len(weights)
        if self.room < 0:
            raise MemoryError
        targets = Distinct.of(keys) if len(weights) else Distinct(np.zeros(0, np.int32), keys)
        return _Rows(lengths, weights, np.broadcast_to(reward, rows).ravel(), targets, math.prod(shape[-2:]), gain)

    def _arrivals(self, value: Known, cell: Ints) -> tuple[list[Ints], list[Floats | None], Bools, Bools]:
        """The cell and the weight of each corner of the interpolation; which outcomes lie outside, and which fail."""
        cells: list[Ints] = [cell]
        shares: list[Floats | None] = [None]
        beyond = broken = np.asarray(False)
        for number, move in sorted(self.join.roots.moves.items(), key=lambda item: value[item[1]].data.size):
            state, fails = self.system.states[number], faulty([value[move]])
            stride = math.prod(len(later.levels) for later in self.system.states[number + 1 :])
            index, fraction, outside, between = state.locate(np.atleast_1d(value[move].data), move.whole)
            index = index.astype(np.int32, copy=False)
            beyond, broken = beyond | (outside & ~fails), broken | between | fails
            if fraction is None or not fraction.any():
                cells = [cell + index * stride for cell in cells]
                continue
            after = np.where(index == len(state.levels) - 1, 0, index + 1)
            cells = [cell + side * stride for side in (index, after) for cell in cells]
            shares = [side if share is None else share * side for side in (1 - fraction, fraction) for share in shares]
        return cells, shares, beyond, broken


def _flat(value: Value, shape: tuple[int, ...]) -> Value:
    faults = {fault: np.broadcast_to(cases, shape).ravel() for fault, cases in value.faults.items()}
    return value._replace(data=np.broadcast_to(value.data, shape).ravel(), faults=faults)


def _by_corner(arrays: Sequence[Array]) -> Array:
    if len(arrays) == 1:
        return np.atleast_1d(arrays[0])[..., None, :]
    return np.stack(np.broadcast_arrays(*arrays), axis=-2)


def _expected(rewards: Sequence[Array], probability: Floats) -> tuple[Floats, float]:
    """The mean of a sum over the last dimension, and the most that its positive terms come to."""
    total, gain = np.zeros(()), 0.0
    for reward in rewards:
        reward, weights = np.broadcast_arrays(reward.astype(float, copy=False), probability)
        mean = np.vecdot(reward, weights)
        if np.isnan(mean).any():
            reward = np.where(weights > 0, reward, 0.0)
            mean = np.vecdot(reward, weights)
        if not reward.max() <= 0:
            positive = mean if reward.min() >= 0 else np.vecdot(np.maximum(reward, 0), weights)
            gain += float(np.max(positive, initial=0, where=positive < np.inf))
        total = total + mean
    return total, gain


def _runs(weights: Floats, *keys: Array) -> tuple[Ints, Floats, list[Array]]:
    """Adds up the neighbouring outcomes of each row that have the same keys, and drops the impossible ones."""
    fresh = np.ones(weights.shape, bool)
    fresh[:, 1:] = reduce(np.logical_or, (key[:, 1:] != key[:, :-1] for key in keys))
    first = np.flatnonzero(fresh)
    total = np.add.reduceat(weights.ravel(), first)
    if not total.all():
        first, total = first[total > 0], total[total > 0]
    lengths = np.diff(np.searchsorted(first, np.arange(len(weights) + 1) * weights.shape[1]))
    return lengths.astype(np.int32), total, [key.ravel()[first] for key in keys]
