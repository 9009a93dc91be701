"""States and the actions that they offer, as arrays on which formulas are evaluated."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dpsolve.build.system.formulas import System
from dpsolve.build.system.grouping import blocks, scattered
from dpsolve.build.system.terms import Known, Level, Term, evaluate, frontier, spoilt, take
from dpsolve.errors import InputError
from dpsolve.model.arrays import Bools, Ints
from dpsolve.model.layout import States
from dpsolve.spec import limits
from dpsolve.spec.expression import fault_error
from dpsolve.spec.expression.values import Array, Value, show

MAX_CANDIDATES = 20_000_000_000  # pairs that `require` is asked about


@dataclass(frozen=True, eq=False)
class Pairs:
    """Some states at time t, each with the digits of its first few action variables (perhaps none)."""

    system: System
    states: States
    t: int
    state: Ints
    digits: tuple[Ints, ...] = ()

    def __len__(self) -> int:
        return len(self.state)

    def __getitem__(self, index: Any) -> Self:
        return replace(self, state=self.state[index], digits=tuple(digit[index] for digit in self.digits))

    @property
    def now(self) -> dict[Term, Value]:
        return {self.system.time: Value(np.asarray(float(self.t)))}

    def values(self, roots: Sequence[Term], given: Known | None = None) -> list[Value]:
        """What depends on the state alone, or on one action alone, is worked out once for each of its values."""
        known = self.now | dict(given or {})
        if parts := frontier(roots, lambda term: term.level == Level.STATE):
            known |= self._once_each(parts, self.state, self._state_variables)
        for action, digit in zip(self.system.actions, self.digits, strict=False):
            own = {action.digit, self.system.time}
            if parts := frontier(roots, lambda term: term.uses <= own):  # noqa: B023
                known |= self._once_each(parts, digit, lambda digits, _: {action.digit: Value(digits * 1.0)})  # noqa: B023
        return evaluate(roots, known)

    def _once_each(self, parts: list[Term], numbers: Ints, variables: Any) -> dict[Term, Value]:
        low, high = (int(numbers.min()), int(numbers.max()) + 1) if len(numbers) > 256 else (0, len(numbers))
        used = frozenset().union(*(part.uses for part in parts))
        if 2 * (high - low) >= len(numbers):
            return dict(zip(parts, evaluate(parts, self.now | variables(numbers, used)), strict=True))
        values, index = evaluate(parts, self.now | variables(np.arange(low, high), used)), numbers - np.intp(low)
        return {part: take(value, index, (high - low,)) for part, value in zip(parts, values, strict=True)}

    def _state_variables(self, states: Ints, used: frozenset[Term]) -> dict[Term, Value]:
        known = {self.system.state_number: Value(states * 1.0)} if self.system.state_number in used else {}
        rest = states if self.states.cells is None else self.states.cells[states]
        for variable in reversed(self.system.states):
            cell, rest = rest, rest // len(variable.levels)
            if variable.term in used:
                levels = variable.levels.take(cell - rest * len(variable.levels))
                known[variable.term] = Value(levels, labelled=variable.term.value.labelled)
        return known

    def checked(self, term: Term, needed: Bools | bool = True) -> Array:
        """A formula's value for each pair. A fault in a pair that is needed is an error, and in another is NaN."""
        [value] = self.values([term])
        for fault, cases in value.faults.items():
            if (cases := np.broadcast_to(cases & needed, len(self))).any():
                raise fault_error(fault, self.describe(int(cases.argmax())))
        return np.broadcast_to(np.where(spoilt([value]), np.nan, value.data) if value.faults else value.data, len(self))

    def everywhere(self, term: Term, needed: Bools | None = None) -> Array:
        """The same for any number of pairs."""
        parts = [self[block].checked(term, True if needed is None else needed[block]) for block in blocks(len(self))]
        return np.concatenate(parts) if parts else np.zeros(0)

    def describe(self, pair: int, noise: Mapping[str, float] | None = None) -> str:
        system = self.system
        terms = {state.name: state.term for state in system.states}
        terms |= {action.name: action.value for action in system.actions[: len(self.digits)]}
        values = self[pair : pair + 1].values(list(terms.values()))
        items = {name: value.data.item() for name, value in zip(terms, values, strict=True)} | dict(noise or {})
        when = [f"t = {self.t}"] if "t" in system.names.used and system.names.terms["t"] is system.time else []
        return ", ".join([*when, *(f"{name} = {show(item)}" for name, item in items.items())])


def offered(states: Pairs, require: bool = True) -> Pairs:
    """Every action within its bounds that meets `require`, by state and then by the order of the variables."""
    system, found, total = states.system, [], 0
    condition = system.require if require else None
    for block in blocks(len(states)):
        for pairs in _extended(states[block]):
            found.append(pairs[np.flatnonzero(pairs.checked(condition))] if condition else pairs)
            total += len(found[-1])
            if len(found) == 8:
                _check_forecast(states)
            if len(found) % 64 == 0:
                system.check_size(len(states.states), total, 0)
    empty = np.zeros(0, np.int32)
    state = np.concatenate([empty, *(pairs.state for pairs in found)])
    digits = (np.concatenate([empty, *(pairs.digits[i] for pairs in found)]) for i in range(len(system.actions)))
    return replace(states, state=state, digits=tuple(digits))


def _counts(pairs: Pairs) -> Ints:
    """The number of values of the next action variable."""
    action = pairs.system.actions[len(pairs.digits)]
    counts = pairs.checked(action.size)
    most = counts.max(initial=0)
    pairs.system.note_size(action.name, most)
    if most > limits.ENTRIES:
        cause = f"the model is too large: '{action.name}' takes {most:,.0f} values"
        raise action.name.error(f"{cause} where {pairs.describe(int(counts.argmax()))}", "Narrow its bounds.")
    return counts.astype(np.int64)


def _extended(pairs: Pairs) -> Iterator[Pairs]:
    """With every value of the remaining action variables, a chunk at a time."""
    actions = pairs.system.actions
    if len(pairs.digits) == len(actions):
        yield pairs
        return
    counts = _counts(pairs)
    ends = np.cumsum(counts)
    starts = ends - counts
    if not ends[-1]:
        yield replace(pairs[:0], digits=(pairs.state[:0],) * len(actions))
    for block in blocks(int(ends[-1])):
        start, stop = block.start, block.stop
        owners = slice(int(np.searchsorted(ends, start, "right")), int(np.searchsorted(ends, stop)) + 1)
        lengths = np.minimum(ends[owners], stop) - np.maximum(starts[owners], start)
        digit = np.arange(stop - start, dtype=np.int32) - np.repeat((starts[owners] - start).astype(np.int32), lengths)
        state, *digits = (np.repeat(column[owners], lengths) for column in (pairs.state, *pairs.digits))
        yield from _extended(replace(pairs, state=state, digits=(*digits, digit)))


def _check_forecast(states: Pairs, draws: int = 4096) -> None:
    """Knuth's estimate of the size of a tree, from random paths through it."""
    system = states.system
    pairs = states[(scattered(draws) * len(states)).astype(np.intp)]
    weight = np.full(draws, len(states) / draws)
    for depth in range(len(system.actions)):
        counts = _counts(pairs)
        digit = (scattered(len(pairs), depth + 1) * counts).astype(np.int32)
        pairs, weight = replace(pairs, digits=(*pairs.digits, digit))[counts > 0], (weight * counts)[counts > 0]
    kept = weight[pairs.checked(system.require)].sum() if system.require else weight.sum()
    system.check_size(len(states.states), kept, 0)
    if weight.sum() > MAX_CANDIDATES:
        place, mend = system.what_to_shrink()
        cause = f"the model is too large: 'require' would test about {weight.sum():.2g} state-action pairs"
        raise InputError(f"{cause}, and the limit is {MAX_CANDIDATES:.0e}", mend, place)


def radices(pairs: Pairs) -> tuple[int, ...]:
    """An action's code is its digits read as one number, in these bases."""
    bases = tuple(int(digit.max(initial=0)) + 1 for digit in pairs.digits)
    if math.prod(bases) > limits.ENTRIES:
        place, mend = pairs.system.what_to_shrink()
        raise InputError(f"the model is too large: its actions combine in {math.prod(bases):,} ways", mend, place)
    return bases
