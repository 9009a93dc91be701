"""What every way of reading a submission looks for, and what it finds: one item per state."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from dpsolve.errors import InputError, Place
from dpsolve.io.located import PLACEHOLDERS
from dpsolve.kinds.labels import to_numbers
from dpsolve.kinds.states import NO_STATE, state_at, state_name
from dpsolve.model.arrays import Bools, Ints
from dpsolve.model.policy import ANY_TIME, Numbers
from dpsolve.model.problem import Problem
from dpsolve.submissions.naming import Locate

_MOST_PRINTED = 10_000  # values of a table whose rounding is allowed for; a longer one was saved by a program


class Subject(NamedTuple):
    """What is being looked for."""

    problem: Problem
    part: str  # VALUES, POLICY or Q
    fits: Callable[[str], bool]  # whether a cell could hold a value, or for the other two an action
    readable: Callable[[Entries], Bools]  # which items can be understood
    needed: Bools  # the states that must have one
    lenient: bool = False  # an item that is missing or unreadable is one mistake, and no error
    variables: tuple[str, ...] = ()  # those of an action
    labels: Sequence[str] = ()  # the names that those may take
    transposed: bool = False  # the first variable runs along the top of a table, whatever its labels


class Entries(NamedTuple):
    state: Ints  # NO_STATE for a wall
    items: Sequence[Any]  # as written
    locate: Locate
    separator: str = ","  # of the table, which tells what a comma in a number means
    partial: bool = False  # a mapping, which may name only some states

    def __reduce__(self) -> tuple[Any, ...]:
        """The places stay behind, with the text that they are in."""
        return Entries, (self.state, self.items, partial(everywhere, None), self.separator, self.partial)

    def only(self, kept: Bools) -> Entries:
        return self if kept.all() else self.taken(np.flatnonzero(kept))

    def taken(self, at: Ints) -> Entries:
        items = list(map(self.items.__getitem__, at.tolist()))
        return self._replace(state=self.state[at], items=items, locate=lambda index: self.locate(int(at[index])))

    def within(self, states: Bools) -> Entries:
        return self.only((self.state != NO_STATE) & states[self.state])

    def refuse_repeats(self, problem: Problem) -> None:
        if (counts := np.bincount(self.state, minlength=1)).max() > 1:
            state = int(counts.argmax())
            second = int(np.flatnonzero(self.state == state)[1])
            cause = f"state {state_name(problem.states, state)} is given twice"
            raise InputError(cause, "Keep one of the two.", self.locate(second))


class Found(NamedTuple):
    by_time: Mapping[int, Entries]  # under ANY_TIME if they name none
    iterations: Mapping[int, Entries | None] = MappingProxyType({})  # by number; None for one that cannot be read

    @classmethod
    def of(cls, entries: Entries) -> Found:
        return cls({ANY_TIME: entries})

    @classmethod
    def of_iterations(cls, iterations: Mapping[int, Entries]) -> Found:
        """The last is the answer."""
        return cls({ANY_TIME: iterations[max(iterations)]}, iterations)


def everywhere(place: Place | None, index: int) -> Place | None:
    """With its first argument fixed, a `Locate` for items that have no places of their own."""
    return place


def within_horizon[Stage](
    found: Mapping[int, Stage], horizon: int | None, place: Place | None, at_horizon: bool = True
) -> Mapping[int, Stage]:
    """Without a horizon, only the earliest counts, and for all times."""
    if horizon is None or ANY_TIME in found:
        return {ANY_TIME: found[min(found)]}
    if max(found) >= horizon + at_horizon:
        cause = f"this goes on to time {max(found)}, but the horizon is {horizon}"
        raise InputError(cause, "Give the same --horizon as it was made with.", place)
    return found


def whole_times(items: Sequence[Any], locate: Locate) -> Ints:
    times = to_numbers(items)
    if (wrong := ~((times >= 0) & (times < 2**31) & (times == np.floor(times)))).any():
        raise InputError("this is not a time: they are whole numbers from 0", "", locate(int(wrong.argmax())))
    return times.astype(np.int64)


def states_in_order(count: int, subject: Subject) -> Ints | None:
    """The states of so many items in a row: all states, all cells, or the states that need one."""
    states = subject.problem.states
    choices = np.arange(len(states)), state_at(states), np.flatnonzero(subject.needed)
    return next((choice for choice in choices if len(choice) == count), None)


def as_numbers(items: Sequence[Any], separator: str, at: Ints, size: int) -> Numbers:
    """An array of this size, in which the items are put `at` these places."""
    numbers, values, units = to_numbers(items, separator), np.full(size, np.nan), np.zeros(size)
    values[at] = numbers
    gaps = [index for index in np.flatnonzero(np.isnan(numbers)).tolist() if items[index] is not None]
    texts = {int(at[index]): str(items[index]).strip()[:100] for index in gaps}
    if len(items) <= _MOST_PRINTED:
        units[at] = list(map(_last_place, items))
    return Numbers(values, {place: text for place, text in texts.items() if text.lower() not in PLACEHOLDERS}, units)


def _last_place(item: Any) -> float:
    """The unit of the last figure of a number as it was written; 0 if it was not written as a decimal."""
    text = item.strip().replace(",", ".").replace("−", "-") if isinstance(item, str) else ""
    found = re.fullmatch(r"[-+]?\d*(?:\.(\d*))?(?:[eE]([-+]?\d\d?))?", text)
    return 10.0 ** (int(found[2] or 0) - len(found[1] or "")) if found and text else 0.0
