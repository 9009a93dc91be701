"""The values that the terms of an axis take together, listed in full or from a sample."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dpsolve import jit, limits
from dpsolve.expr.values import Array, Fault, Value
from dpsolve.kinds.system import grouping
from dpsolve.kinds.system.elimination.schedule import Entry, variables_of
from dpsolve.kinds.system.formulas import System
from dpsolve.kinds.system.grouping import blocks, group, scattered
from dpsolve.kinds.system.terms import Known, Term, evaluate, or_nan
from dpsolve.model.arrays import Floats, Ints

SAMPLE = 1000  # combinations of the positions of some axes

Block = Sequence[Ints]  # a position on each of several axes, as arrays that broadcast against each other


class Axis(NamedTuple):
    """At each position: the values of some terms, NaN for a fault, and perhaps some next values as a flat cell."""

    values: dict[Term, Floats]
    cell: Ints | None
    listed: int  # positions
    size: float  # which is more if those are a sample

    def at(self, position: Ints) -> dict[Term, Value]:
        return {term: as_value(term, column[position]) for term, column in self.values.items()}


def as_value(term: Term, data: Floats) -> Value:
    """The inverse of `or_nan`. Which fault it was does not matter: the pairs that reach it are examined alone."""
    missing = np.isnan(data)
    return Value(data, (), term.value.labelled, {Fault(term.span, "has no value"): missing} if missing.any() else {})


class Variables:
    """The state variables and action digits at one time, each as an axis."""

    def __init__(self, system: System, t: int, radices: Sequence[int] = ()) -> None:
        self.system, self.now = system, {system.time: Value(np.asarray(float(t)))}
        self.levels: dict[Term, Floats] = {state.term: state.levels for state in system.states}
        self.levels |= {a.digit: np.arange(float(radix)) for a, radix in zip(system.actions, radices, strict=False)}

    def axes(self, variables: Sequence[Term]) -> list[Axis]:
        return [Axis({each: self.levels[each]}, None, size := len(self.levels[each]), size) for each in variables]

    def shape(self, variables: Sequence[Term]) -> tuple[int, ...]:
        return tuple(len(self.levels[each]) for each in variables)

    def columns(self, terms: Sequence[Term], axes: Sequence[Axis], block: Block) -> list[Array]:
        """The values of some terms in a block, flat, with NaN for a fault."""
        shape = shape_of(block)
        values = evaluate(terms, known_at(self.now, axes, block))
        return [np.broadcast_to(or_nan(value), shape).ravel() for value in values]

    def over(self, term: Term, axes: Sequence[Axis]) -> Array:
        """A term's value for every combination of positions on these axes, flat."""
        return np.concatenate(jit.each(lambda block: self.columns([term], axes, block)[0], every(axes)))

    def largest(self, term: Term, axes: Sequence[Axis]) -> float:
        """The greatest finite value of a term, or 0."""

        def in_block(block: Block) -> float:
            [column] = self.columns([term], axes, block)
            return float(most if (most := column.max()) < np.inf else column.max(initial=0, where=column < np.inf))

        return max(jit.each(in_block, every(axes)))

    def tabulate(self, term: Term, variables: Sequence[Term]) -> Array:
        return self.over(term, self.axes(variables))

    def sums(self, entry: Entry) -> tuple[Axis, list[tuple[list[Term], Ints]]]:
        """The axis of an entry that has addends: every whole number from the least sum to the greatest."""
        parts, least, size = [], 0.0, 1.0
        for addend in entry.addends or ():
            table = self.tabulate(addend, variables := variables_of(self.system, [addend])).astype(float)
            least, size = least + table.min(), size + np.ptp(table)
            if not size < limits.STATES:  # or a formula has no value somewhere
                raise MemoryError
            parts.append((variables, (table - table.min()).astype(np.int32)))
        return Axis({entry.terms[0]: least + np.arange(size)}, None, int(size), size), parts

    def entry(self, entry: Entry, sampled: bool = False) -> tuple[Axis, list[tuple[list[Term], Ints]]]:
        """Its axis, and tables that add up to the position on it, each over the combinations of some variables."""
        if entry.addends:
            return self.sums(entry)
        axis, position = self.distinct(entry.terms, sampled)
        return axis, [(entry.variables, position)]

    def distinct(self, terms: Sequence[Term], sampled: bool = False) -> tuple[Axis, Ints]:
        """The axis of some terms, and the position on it of each combination of their variables."""
        variables = variables_of(self.system, terms)
        axes = self.axes(variables)
        if list(terms) == variables and not sampled and len(terms) == 1:
            return axes[0], np.arange(axes[0].listed, dtype=np.int32)
        parts = jit.each(lambda block: Distinct.of(self.columns(terms, axes, block)), cover(axes, 1, sampled))
        positions, columns = merged(parts)
        size = estimate(positions, math.prod(self.shape(variables))) if sampled else len(columns[0])
        return Axis(dict(zip(terms, columns, strict=True)), None, len(columns[0]), size), positions


def known_at(now: Known, axes: Sequence[Axis], block: Block) -> Mapping[Term, Value]:
    return {**now, **{term: v for axis, at in zip(axes, block, strict=True) for term, v in axis.at(at).items()}}


def shape_of(block: Block) -> tuple[int, ...]:
    return np.broadcast_shapes((1,), *(position.shape for position in block))


def every(axes: Sequence[Axis], width: int = 1) -> Iterator[Block]:
    """All combinations of positions, the last axis changing fastest, in blocks of a chunk if each makes `width` cases.

    The last few axes each keep a dimension of their own, so that a term is evaluated only for the axes that it uses.
    """
    sizes = [axis.listed for axis in axes]
    if not sizes:
        yield []
        return
    split = len(sizes)
    while split > 1 and len(sizes) - split < 16 and math.prod(sizes[split - 1 :]) * width <= grouping.CHUNK:
        split -= 1
    trailing = [position[None] for position in np.indices(sizes[split:], sparse=True)]
    for block in blocks(math.prod(sizes[:split]), math.prod(sizes[split:]) * width):
        leading = np.unravel_index(np.arange(block.start, block.stop), sizes[:split])
        yield [position.reshape(-1, *[1] * len(trailing)) for position in leading] + trailing


def cover(axes: Sequence[Axis], width: int, sampled: bool) -> Iterator[Block]:
    """Every combination, or if `sampled` and they are many, a scattered few."""
    count = max(min(SAMPLE, 4 * grouping.CHUNK // width), 8)
    if not sampled or math.prod(axis.listed for axis in axes) <= count:
        return every(axes, width)
    block = [(scattered(count, seed + 1) * axis.listed).astype(np.intp) for seed, axis in enumerate(axes)]
    member = group(block, count).member
    return iter([[position[member] for position in block]])


class Distinct(NamedTuple):
    """The distinct rows of some columns, and which of them each row is."""

    position: Ints
    columns: list[Array]

    @classmethod
    def of(cls, columns: Sequence[Array]) -> Distinct:
        position, member = group(columns, len(columns[0]))
        return cls(position, [column[member] for column in columns])


def merged(parts: Sequence[Distinct]) -> Distinct:
    """As if the parts' rows had been given end to end."""
    whole = Distinct.of([np.concatenate(column) for column in zip(*(part.columns for part in parts), strict=True)])
    position, done, listed = np.empty(sum(len(part.position) for part in parts), np.int32), 0, 0
    for part in parts:
        whole.position[listed:].take(part.position, out=position[done : done + len(part.position)])
        done, listed = done + len(part.position), listed + len(part.columns[0])
    return Distinct(position, whole.columns)


def estimate(positions: Ints, population: float) -> float:
    """The number of distinct values in a population, from a sample drawn without replacement (Chao's estimator)."""
    counts = np.bincount(positions)
    once, twice = float((counts == 1).sum()), float((counts == 2).sum())
    if len(positions) >= population or not once:
        return len(counts)
    share = len(positions) / population
    return len(counts) + once**2 / (2 * twice + once * share / (1 - share))
