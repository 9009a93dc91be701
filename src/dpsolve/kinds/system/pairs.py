"""State-action pairs as arrays, on which a system's formulas are evaluated."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, Self

import numpy as np

from dpsolve import limits
from dpsolve.expr.values import Array, Value
from dpsolve.kinds.system.formulas import System
from dpsolve.kinds.system.grouping import blocks
from dpsolve.kinds.system.terms import Known, Term, evaluate, frontier, or_nan, take
from dpsolve.model.arrays import Bools, Ints
from dpsolve.model.spaces import States


@dataclass(frozen=True, eq=False)
class Pairs:
    """A batch of states at time t, each with values for its first few action variables.

    `digits` has an array for each such variable: the index of its value in its domain. With none, these are just
    states.
    """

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
        """The value of each formula for each pair.

        A part that depends on the state alone, or on one action alone, is worked out once for each of its values.
        """
        known = self.now | dict(given or {})
        of_state, *of_actions = _separable(self.system, tuple(roots))
        known |= self._once_each(of_state, self.state, self._state_variables)
        for parts, action, digit in zip(of_actions, self.system.actions, self.digits, strict=False):
            known |= self._once_each(parts, digit, partial(_digit_variable, action.digit))
        return evaluate(roots, known)

    def _once_each(self, parts: list[Term], numbers: Ints, variables: Callable[[Ints, list[Term]], Known]) -> Known:
        """Evaluates subterms of one index once for each distinct index, if that at least halves the work."""
        if not parts:
            return {}
        low, high = (int(numbers.min()), int(numbers.max()) + 1) if len(numbers) > 256 else (0, len(numbers))
        if 2 * (high - low) >= len(numbers):
            return dict(zip(parts, evaluate(parts, {**self.now, **variables(numbers, parts)}), strict=True))
        values = evaluate(parts, {**self.now, **variables(np.arange(low, high), parts)})
        index = numbers - np.intp(low)
        return {part: take(value, index, (high - low,)) for part, value in zip(parts, values, strict=True)}

    def _state_variables(self, states: Ints, parts: list[Term]) -> Known:
        used = frozenset().union(*(part.uses for part in parts))
        known = {self.system.state_number: Value(states * 1.0)} if self.system.state_number in used else {}
        rest = states if self.states.cells is None else self.states.cells[states]
        for variable in reversed(self.system.states):
            cell, rest = rest, rest // len(variable.levels)
            if variable.term in used:
                levels = variable.levels.take(cell - rest * len(variable.levels))
                known[variable.term] = Value(levels, labelled=variable.term.value.labelled)
        return known

    def checked(self, term: Term, needed: Bools | bool = True) -> Array:
        """A formula's value for each pair. A fault raises its error in a `needed` pair, and gives NaN in any other."""
        [value] = self.values([term])
        for fault, cases in value.faults.items():
            if (cases := np.broadcast_to(cases & needed, len(self))).any():
                raise self.system.names.codes.error(fault, self.describe(int(cases.argmax())))
        return np.broadcast_to(or_nan(value), len(self))

    def everywhere(self, term: Term, needed: Bools | None = None) -> Array:
        """As `checked`, a block at a time, for any number of pairs."""
        parts = [self[block].checked(term, True if needed is None else needed[block]) for block in blocks(len(self))]
        return np.concatenate(parts) if parts else np.zeros(0)

    def choices(self) -> Ints:
        """The number of values of the next action variable."""
        action = self.system.actions[len(self.digits)]
        counts = self.checked(action.size)
        most = counts.max(initial=0)
        self.system.note_size(action.name, most)
        if most > limits.ENTRIES:
            cause = f"the model is too large: '{action.name}' takes {most:,.0f} values"
            raise action.name.error(f"{cause} where {self.describe(int(counts.argmax()))}", "Narrow its bounds.")
        return counts.astype(np.int64)

    def describe(self, pair: int, noise: Mapping[str, float] | None = None) -> str:
        system = self.system
        terms = {state.name: state.term for state in system.states}
        terms |= {action.name: action.value for action in system.actions[: len(self.digits)]}
        values = self[pair : pair + 1].values(list(terms.values()))
        items = {name: value.data.item() for name, value in zip(terms, values, strict=True)} | dict(noise or {})
        timed = "t" in system.names.used and system.names.terms["t"] is system.time
        return system.names.codes.describe({"t": self.t, **items} if timed else items)


@lru_cache(256)
def _separable(system: System, roots: tuple[Term, ...]) -> list[list[Term]]:
    """The parts of some formulas that depend on the state alone, and on each action variable alone."""
    alone = [{system.state_number, *(state.term for state in system.states)}, *({a.digit} for a in system.actions)]
    return [frontier(roots, partial(_only_uses, variables | {system.time})) for variables in alone]


def _only_uses(variables: set[Term], term: Term) -> bool:
    return term.uses <= variables


def _digit_variable(digit: Term, digits: Ints, parts: list[Term]) -> Known:
    return {digit: Value(digits * 1.0)}


def offered(states: Pairs, condition: Term | None, estimate: Callable[[], None] = lambda: None) -> Pairs:
    """All feasible pairs: the actions within their domains that meet the condition.

    `estimate` is called once the pairs prove to be many, so that it can refuse a model that is too large.
    """
    system, found, total = states.system, [], 0
    for block in blocks(len(states)):
        for pairs in _extended(states[block]):
            found.append(pairs[np.flatnonzero(pairs.checked(condition))] if condition else pairs)
            total += len(found[-1])
            if len(found) == 16:
                estimate()
            if len(found) % 64 == 0:
                system.check_size(len(states.states), total, total)
    empty = np.zeros(0, np.int32)
    state = np.concatenate([empty, *(pairs.state for pairs in found)])
    digits = (np.concatenate([empty, *(pairs.digits[i] for pairs in found)]) for i in range(len(system.actions)))
    return replace(states, state=state, digits=tuple(digits))


def _extended(pairs: Pairs) -> Iterator[Pairs]:
    """The pairs with every value of the remaining action variables, a chunk at a time."""
    actions = pairs.system.actions
    if len(pairs.digits) == len(actions):
        yield pairs
        return
    counts = pairs.choices()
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


def radices(pairs: Pairs) -> tuple[int, ...]:
    """The bases of the mixed-radix number that codes an action, whose digits are its variables' indices."""
    bases = tuple(int(digit.max(initial=0)) + 1 for digit in pairs.digits)
    pairs.system.check_work(math.prod(bases), limits.ENTRIES, "combinations of the action variables")
    return bases
