"""One item per state, a value or an action, found in lists and mappings: YAML, run's JSON, or Python's own."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np

from dpsolve.errors import InputError, Place
from dpsolve.io.located import Located, Source
from dpsolve.kinds.context import describe_shape
from dpsolve.kinds.states import NO_STATE, state_at, state_name
from dpsolve.model.arrays import Bools, Ints
from dpsolve.model.policy import ANY_TIME
from dpsolve.model.problem import Problem
from dpsolve.submissions.given import Given
from dpsolve.submissions.naming import Locate, find_levels, find_states, split_states, to_numbers

_Stage = TypeVar("_Stage")


class Subject(NamedTuple):
    """What is being looked for."""

    problem: Problem
    headings: tuple[str, ...]  # what it may be called: first run's JSON key, then its CSV's
    fits: Callable[[str], bool]  # whether a cell could hold one
    needed: Bools  # the states that must have one
    variables: tuple[str, ...] = ()  # those of an action
    labels: Sequence[str] = ()  # the names that those may take


class Entries(NamedTuple):
    state: Ints  # NO_STATE for a wall
    items: Sequence[Any]  # as written
    locate: Locate
    separator: str = ","  # of the table, which tells what a comma in a number means
    partial: bool = False  # a mapping, which may name only some states

    def only(self, kept: Bools) -> "Entries":
        return self if kept.all() else self.taken(np.flatnonzero(kept))

    def taken(self, at: Ints) -> "Entries":
        items = list(map(self.items.__getitem__, at.tolist()))
        return self._replace(state=self.state[at], items=items, locate=lambda index: self.locate(int(at[index])))

    def within(self, states: Bools) -> "Entries":
        return self.only((self.state != NO_STATE) & states[self.state])

    def refuse_repeats(self, problem: Problem) -> None:
        if (counts := np.bincount(self.state, minlength=1)).max() > 1:
            state = int(counts.argmax())
            second = int(np.flatnonzero(self.state == state)[1])
            cause = f"state {state_name(problem.states, state)} is given twice"
            raise InputError(cause, "Keep one of the two.", self.locate(second))


def read_entries(given: Given, subject: Subject) -> Mapping[int, Entries]:
    """By time, if the problem has a horizon and the entries have times; else the earliest, under ANY_TIME."""
    if isinstance(given.content, Source):
        from dpsolve.submissions.sheets import read_sheet

        found = read_sheet(given.content, subject)
    else:
        found = _from_data(given.content, subject, given.place)
    return within_horizon(found, subject.problem.criterion.horizon, given.place)


def within_horizon(
    found: Mapping[int, _Stage], horizon: int | None, place: Place | None, at_horizon: bool = True
) -> Mapping[int, _Stage]:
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


def stages_of(data: Mapping[Any, Any], key: str, place: Place | None) -> dict[int, Mapping[Any, Any]]:
    """Those of run's JSON that have the key, by time."""
    listed = data["stages"] if isinstance(data.get("stages"), list) else []
    stages = [stage for stage in listed if isinstance(stage, Mapping) and key in stage]
    times = whole_times([stage.get("t", t) for t, stage in enumerate(stages)], _locator(stages, place))
    return dict(zip(times.tolist(), stages, strict=True))


def _from_data(data: Any, subject: Subject, place: Place | None) -> dict[int, Entries]:
    problem, data = subject.problem, _plain(data)
    if isinstance(data, Mapping) and (keys := _own_keys(data, subject)):
        states = _named(data["states"], subject, place) if isinstance(data.get("states"), list) else None
        staged = stages_of(data, subject.headings[0], place) if problem.criterion.horizon else {}
        if staged:
            return {t: _per_state(stage[subject.headings[0]], subject, place, states) for t, stage in staged.items()}
        if keys[0] != "stages":
            return {ANY_TIME: _per_state(data[keys[0]], subject, place, states)}
    try:
        return {ANY_TIME: _per_state(data, subject, place)}
    except InputError:
        horizon = problem.criterion.horizon
        is_list = isinstance(data, list | tuple) and all(isinstance(_plain(x), list | tuple | dict) for x in data)
        if not (horizon and is_list and len(data) in (horizon, horizon + 1)):
            raise
    return {t: _per_state(stage, subject, place) for t, stage in enumerate(data)}


def _own_keys(data: Mapping[Any, Any], subject: Subject) -> list[str]:
    """Those under which the entries stand, unless they are the names of states."""
    keys = [key for key in (*subject.headings, "stages") if key in data]
    is_state = find_levels(subject.problem.states.axes[0], keys) >= 0
    return [key for key, state in zip(keys, is_state, strict=True) if "criterion" in data or not state]


def _per_state(data: Any, subject: Subject, place: Place | None, states: Ints | None = None) -> Entries:
    every, data = subject.problem.states, _plain(data)
    place = data.place if isinstance(data, Located) else place
    if isinstance(data, Mapping):
        items = list(data.values())
        return Entries(_named(list(data), subject, place), items, _locator(items, place), partial=True)
    if isinstance(data, list | tuple):
        if states is not None and len(states) == len(data):
            return Entries(states, data, _locator(data, place))
        if len(every.shape) == 2 and len(data) == every.shape[0]:
            rows = list(map(_plain, data))
            if all(isinstance(row, list | tuple) and len(row) == every.shape[1] for row in rows):
                data = list(chain.from_iterable(rows))
        elif len(every.shape) > 2 and np.array(data, object).shape == every.shape:
            data = np.array(data, object).ravel().tolist()
        if (in_order := states_in_order(len(data), subject)) is not None:
            return Entries(in_order, data, _locator(data, place))
    lines = [data] if isinstance(data, str) else data if isinstance(data, list | tuple) else []
    if lines and all(isinstance(line, str) for line in lines) and len(lines) in (1, every.shape[0]):
        from dpsolve.submissions.sheets import read_sheet

        above = "\n" * max(place.line - 1, 0) if place else ""
        return read_sheet(Source(place.source if place else "table", above + "\n".join(lines)), subject).popitem()[1]
    found = describe_shape(np.array(data, object).shape) if lines else "neither a list nor a mapping"
    raise InputError(f"this is {found}, but the states need {describe_shape(every.shape)}", "", place)


def states_in_order(count: int, subject: Subject) -> Ints | None:
    """The states of so many items in a row: all states, all cells, or the states that need one."""
    states = subject.problem.states
    choices = np.arange(len(states)), state_at(states), np.flatnonzero(subject.needed)
    return next((choice for choice in choices if len(choice) == count), None)


def _named(names: Sequence[Any], subject: Subject, place: Place | None) -> Ints:
    states, locate = subject.problem.states, _locator(names, place)
    return find_states(states, split_states(states, names, locate), locate)


def _locator(items: Sequence[Any], place: Place | None) -> Locate:
    return lambda index: items[index].place if isinstance(items[index], Located) else place


def _plain(data: Any) -> Any:
    return np.asarray(data).tolist() if hasattr(data, "__array__") else data
