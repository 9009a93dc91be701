"""Chooses the order in which the noise is summed out, and where to slice, by costs estimated from samples."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, product
from typing import NamedTuple

from dpsolve.kinds.system.elimination.axes import Variables
from dpsolve.kinds.system.elimination.schedule import Roots, Schedule, schedule
from dpsolve.kinds.system.elimination.steps import matrix
from dpsolve.kinds.system.noise import Noise
from dpsolve.kinds.system.terms import Level, separate_noise

TILE = 1 << 17  # numbers in one array of a slice: two such arrays stay in the processor's cache
ORDERS = 6  # of the noise, that are tried
# Times beside that of one multiplication in a backup, if the solve takes 50 backups.
_PER_OUTCOME, _PER_ENTRY, _PER_NUMBER = 5, 10, 8


class Plan(NamedTuple):
    schedule: Schedule
    sliced: list[int]  # entry axes, which make the leading axis of `Slices`
    work: float  # of one backup's steps, in multiplications
    memory: float  # in bytes
    whole: float  # numbers in the largest array, were it not sliced


def best_plan(variables: Variables, roots: Roots) -> Plan:
    noise = [each for each in variables.system.noise if any(each.digit in term.uses for term in roots.terms)]
    rewritten = dict(zip(roots.terms, separate_noise(roots.terms), strict=True))
    forms = [roots]
    if any(old is not new for old, new in rewritten.items()):
        moves = {number: rewritten[move] for number, move in roots.moves.items()}
        forms.append(Roots(moves, [rewritten[term] for term in roots.rewards], roots.end and rewritten[roots.end]))
    orders = list(islice(_orders(noise), ORDERS))
    if len(noise) > 3:  # too many to permute: take each formula's noise together, as well as the order of the file
        by_formula = (each for term in roots.terms[::-1] for each in noise if each.digit in term.uses)
        orders = [noise, list(dict.fromkeys(by_formula))]
    plans = []
    for form, order in product(forms, orders):
        plans.append(_costed(variables, schedule(variables.system, form, order, by_sums=False)))
        summed = schedule(variables.system, form, order, by_sums=True)
        if any(entry.addends for entry in summed.entries):
            with suppress(MemoryError):
                plans.append(_costed(variables, summed))
    return min(plans, key=lambda plan: plan.work + plan.memory)


def _orders(noise: Sequence[Noise]) -> Iterator[list[Noise]]:
    """Those in which each variable comes after the ones that its distribution uses."""
    if not noise:
        yield []
    for first in noise:
        rest = [other for other in noise if other is not first]
        if all(other.digit not in first.digit.uses for other in rest):
            yield from ([first, *order] for order in _orders(rest))


def _costed(variables: Variables, plan: Schedule) -> Plan:
    axes = [variables.entry(entry, sampled=True)[0] for entry in plan.entries]
    listing = sum(math.prod(variables.shape(entry.variables)) for entry in plan.entries if not entry.addends)
    alive, layers, work, stored = set(range(len(axes))), [], float(listing * _PER_OUTCOME), 12.0 * listing
    for join in plan.joins:
        joined = [axes[axis] for axis in join.axes]
        step, rows = matrix(variables, join, joined, sampled=True), math.prod(axis.size for axis in joined)
        passive = math.prod(axes[axis].size for axis in alive.difference(join.axes))
        work += rows * step.outcomes * _PER_OUTCOME
        if join.noise or not step.is_copy:
            layers.append(set(alive))
            work += step.entries * (passive + _PER_ENTRY) + rows * passive * _PER_NUMBER
            stored += 16 * step.entries + 24 * rows
        alive = alive.difference(join.axes) | {len(axes)}
        axes.append(step.axis)
    sizes = {number: axis.size for number, axis in enumerate(axes)}
    sliced, numbers = min(_slicings(plan, [*layers, alive], sizes), key=lambda choice: choice[1])
    return Plan(
        plan,
        sliced,
        work,
        stored + 8 * numbers,
        max(math.prod(map(sizes.__getitem__, each)) for each in [*layers, alive]),
    )


def _slicings(plan: Schedule, layers: list[set[int]], sizes: Mapping[int, float]) -> Iterator[tuple[list[int], float]]:
    """Sets of axes to slice by, each with about how many numbers are then held at once."""

    def volume(axes: set[int]) -> float:
        return math.prod(sizes[axis] for axis in axes)

    yield [], 8 * TILE + 2 * max(map(volume, layers))
    of_state = [axis for axis, entry in enumerate(plan.entries) if entry.variables[-1].level == Level.STATE]
    by_lifetime: dict[int, list[int]] = {}
    for axis in of_state:
        join = plan.joins[plan.lifetime(axis)]
        by_lifetime.setdefault(plan.lifetime(axis) if join.noise else -1, []).append(axis)
    for lifetime, candidates in by_lifetime.items():
        own = layers if lifetime < 0 else layers[: lifetime + 1]
        shared, sliced = max(map(volume, layers[len(own) :]), default=0), []
        for axis in candidates:
            sliced.append(axis)
            unit = max(map(volume, own)) / volume(set(sliced))
            if unit <= TILE:
                break
        yield sliced, 8 * max(unit, TILE) + 2 * shared
