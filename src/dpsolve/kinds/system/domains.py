"""The domain of each variable, and the mapping of a next value to the neighbouring points of its domain."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dpsolve import arithmetic, limits
from dpsolve.expr import parse_range
from dpsolve.expr.syntax import Span
from dpsolve.expr.values import Array, LabelCodes, Value, find, is_label
from dpsolve.io.located import Fields, Node, Text
from dpsolve.kinds.context import is_file
from dpsolve.kinds.system.names import Names, span_of
from dpsolve.kinds.system.spec import ContinuousSpec
from dpsolve.kinds.system.terms import Level, Term, are_whole, below, evaluate, formula, variable
from dpsolve.model.arrays import EPS, Bools, Floats, Ints
from dpsolve.model.spaces import Axis

SNAP = 1e-9  # of the step between two values: anything nearer than this to one of them is rounding
_FORMS = "Write a range such as 0..10, a list such as [low, high], or {from: 0, to: 1, points: 11}."


class Domain(NamedTuple):
    """A finite, ordered set of `size` values, which may depend on other variables.

    A value is known by its index, called its digit, since the indices of several variables make a mixed-radix code. The
    value at an index is the formula `rule`, in which `digit` is the index and other names are the `parts`.
    """

    size: Term
    rule: str
    parts: dict[str, Term]
    span: Span
    continuous: bool = False
    wrap: bool = False  # then the value whose digit is `size` stands for the same point as the first

    def at(self, digit: Term | Array) -> Term:
        return formula(self.rule, self.span, digit=digit, **self.parts)

    @property
    def terms(self) -> list[Term]:
        return [self.size, *self.parts.values()]


def read_domain(node: Node, names: Names) -> Domain:
    if isinstance(node, Fields) and not is_file(node):
        return _continuous(ContinuousSpec.read(node), names)
    span = span_of(node)
    if isinstance(node, Text) and not node.is_null and (ends := parse_range(node, node.place)):
        for end in ends:
            if not end.names and not are_whole(np.asarray(end.evaluate({}))):
                hint = "For fractions, write {from: 0, to: 1, points: 11} or a list."
                raise end.tree.span.error(f"the ends of a range are whole numbers, not {end.tree.span.text}", hint)
        low, high = (names.number(end) for end in ends)
        low = low if low.whole else formula(f"ceil(x - {SNAP}) + 0", low.span, x=low)
        high = high if high.whole else formula(f"floor(x + {SNAP})", high.span, x=high)
        from_zero = low.level == Level.CONSTANT and low.value.data == 0 and not low.value.faults
        rule = "digit" if from_zero else "low + digit"
        return Domain(formula("max(high - low + 1, 0)", span, low=low, high=high), rule, {"low": low}, span)
    return listed(names.levels(node, _FORMS), span)


def listed(items: Term, span: Span) -> Domain:
    return Domain(length_of(items), "items[digit]", {"items": items}, span)


def length_of(items: Term) -> Term:
    """The length of a list: a constant, unless the list comes from a table whose rows differ in length."""
    if any(term.value.keys and np.isnan(term.value.data).any() for term in below([items])):
        return formula("len(items)", items.span, items=items)
    return formula("count", items.span, count=items.value.table_shape[0])


def _continuous(spec: ContinuousSpec, names: Names) -> Domain:
    span = span_of(spec.written)
    if spec.grid is not None:
        for key in {"from", "to", "points"}.intersection(spec.written):
            raise spec.error(key, f"'grid' excludes '{key}'", "Keep either the grid, or from, to and points.")
        domain = listed(names.levels(spec.grid, "Write a list of numbers, such as [0, 0.5, 2]."), span)
        count = formula("count - wrap", span, count=domain.size, wrap=spec.wrap)
        return domain._replace(size=count, continuous=True, wrap=spec.wrap)
    if spec.low is None or spec.to is None or spec.points is None:
        missing = "from" if spec.low is None else "to" if spec.to is None else "points"
        raise spec.written.error(f"'{missing}' is missing here", "Write {from: 0, to: 1, points: 11} or {grid: [...]}.")
    points = names.context.whole(names.fixed(spec.points), 2, limits.ENTRIES, "points")
    parts = {"low": names.number(spec.low), "high": names.number(spec.to)}
    steps = points - (not spec.wrap)
    count = formula(f"{points} if low < high else low == high", span, **parts)
    point = f"(low * ({steps} - digit) + high * digit) / {steps}"
    if all(end.level == Level.CONSTANT for end in parts.values()):
        point = _as_decimal(point, max(abs(float(end.value.data)) for end in parts.values()))
    return Domain(count, f"low if digit == 0 else high if digit == {steps} else {point}", parts, span, True, spec.wrap)


def _as_decimal(point: str, scale: float) -> str:
    """The formula for a grid point, rounded to a short decimal if it is within rounding error of one.

    Then 'x >= 0.3' holds at the point 0.3, and so does 'u <= x' where two grids share a point.
    """
    if not 1e-9 < scale < 1e11 or arithmetic.is_exact():
        return point
    decimal = f"round({point}, {11 - math.floor(math.log10(scale))})"
    return f"{decimal} + 0 if abs({decimal} - {point}) <= {4 * EPS * scale} else {point}"


def shown_levels(levels: Floats, continuous: bool, codes: LabelCodes) -> Array:
    """Values as the output shows them: whole numbers, other numbers, or labels."""
    if is_label(levels).any():
        return np.array([codes.plain(level) for level in levels], object)
    return levels.astype(np.int64) if are_whole(levels) and not continuous else levels + 0.0


class Position(NamedTuple):
    """Where values fall in a domain: at index `point`, or a `fraction` of the way from there to the next point.

    `beyond` marks values outside the domain.
    """

    point: Ints
    fraction: Floats | None
    beyond: Bools
    between: Bools | bool = False  # a fraction, within a range of whole numbers


@dataclass(frozen=True, eq=False)
class StateVariable:
    name: Text
    term: Term
    points: Floats  # with wrap, there is one more than there are states: the end of the period
    continuous: bool
    wrap: bool
    step: float | None  # between the points, if it is always the same
    codes: LabelCodes
    matrix: Floats | None = None  # of a discretised process that moves by itself

    @property
    def axis(self) -> Axis:
        continuous = self.continuous or self.matrix is not None
        return Axis(str(self.name), shown_levels(self.levels, continuous, self.codes), continuous)

    @property
    def levels(self) -> Floats:
        return self.points[:-1] if self.wrap else self.points

    def confine(self, target: Term, clip: bool) -> Term:
        """The next value, after wrapping and clipping."""
        if self.term.value.labelled or target is self.term or not (self.wrap or clip):
            return target
        rule = "low + (x - low) % (high - low)" if self.wrap else "clip(x, low, high)"
        return formula(rule, target.span, x=target, low=self.points.min(), high=self.points.max())

    def locate(self, values: Array, whole: bool = False) -> Position:
        """Finds each value in the domain, for linear interpolation if that is continuous.

        `whole` promises that all values are whole numbers, which spares a check.
        """
        last = len(self.points) - 1
        if self.step is None and not self.continuous:
            index, found = find(self.points, values.astype(float, copy=False))
            return Position(index, None, ~found)
        with np.errstate(all="ignore"):
            place, beyond = self._place(values), np.asarray(False)
        if not -SNAP <= place.min() <= place.max() <= last + SNAP:
            beyond = ~((place >= -SNAP) & (place <= last + SNAP))
            place = np.where(beyond, 0, place)
        if whole and not self.continuous:
            return Position(place.astype(np.int32), None, beyond)
        index = (place + SNAP).astype(np.int32)
        fraction = place - index
        if not self.continuous:
            return Position(index, None, beyond, fraction > SNAP)
        index, fraction = (
            self._interpolate_exactly(values, beyond)
            if arithmetic.is_exact()
            else (index, fraction * (fraction > SNAP))
        )
        return Position(np.where(index == last, 0, index) if self.wrap else index, fraction, beyond)

    def _interpolate_exactly(self, values: Array, beyond: Bools) -> tuple[Ints, Floats]:
        points = arithmetic.decoded(self.points)
        within = np.clip(arithmetic.decoded(np.where(beyond, self.points[0], values)), points[0], points[-1])
        index = np.searchsorted(points, within, "right").astype(np.int32) - 1
        return index, (within - points[index]) / np.append(np.diff(points), 1)[index]

    def _place(self, values: Array) -> Floats:
        if self.step is not None:
            return (values - self.points[0]) / self.step if self.continuous else values - self.points[0]
        left = np.searchsorted(self.points[1:-1], values, "right")
        return left + (values - self.points[left]) / (self.points[left + 1] - self.points[left])

    def __str__(self) -> str:
        show = self.codes.show
        if self.continuous or self.step is not None:
            return f"{show(self.points[0])}{' to ' if self.continuous else '..'}{show(self.points[-1])}"
        return f"[{', '.join(map(show, self.points[:8]))}{', ...' if len(self.points) > 8 else ''}]"


def fixed_points(name: Text, domain: Domain) -> Floats:
    """The values of a state variable, checked. A state's domain cannot depend on other variables."""
    count = int(domain.size.value.data) + domain.wrap
    if "items" in domain.parts:
        points = domain.parts["items"].value.data[:count].astype(float)
    else:
        digit = variable("digit", Level.STATE, domain.span)
        points = evaluate([domain.at(digit)], {digit: Value(np.arange(count, dtype=float))})[0].data
    if not ((np.abs(points) < 1e300) | (is_label(points) & (not domain.continuous))).all():
        raise domain.span.error(f"the values of '{name}' must be finite numbers")
    if domain.continuous and not (count > 1 and (np.diff(points) > 0).all()):
        hint = "Put 'from' below 'to', or the grid in rising order."
        raise domain.span.error(f"'{name}' needs two or more points, each above the one before", hint)
    if not count:
        raise domain.span.error(f"'{name}' has no values", "In a..b, a must not be above b.")
    return points


def distinct(domain: Domain, codes: LabelCodes, strict: bool) -> Domain:
    """A constant list of values without its duplicates. If `strict`, a duplicate is an error."""
    items = domain.parts.get("items")
    if not items or items.level > Level.CONSTANT:
        return domain
    listed_values = items.value.data.tolist()
    once = list(dict.fromkeys(listed_values))
    if len(once) == len(listed_values):
        return domain
    if strict or domain.continuous:
        [(repeated, _)] = Counter(listed_values).most_common(1)
        raise domain.span.error(f"{codes.show(repeated)} is listed twice", "Keep one of the two.")
    return listed(formula("x", domain.span, x=np.array(once)), domain.span)
