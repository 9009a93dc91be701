"""One item per state in lists and mappings: YAML, JSON with any other fields, or Python's own."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from dpsolve.errors import InputError, Place
from dpsolve.io.located import Located
from dpsolve.kinds.context import describe_shape
from dpsolve.kinds.labels import find_levels
from dpsolve.model.arrays import Ints
from dpsolve.submissions.cells import Cells
from dpsolve.submissions.entries import Entries, Found, Subject, states_in_order, whole_times
from dpsolve.submissions.listed import read_listed
from dpsolve.submissions.naming import Locate, find_states, split_states
from dpsolve.submissions.sections import VALUES, iteration_named, part_named

_TRACES = ("trace", "iterations", "history", "iterates", "sweeps")
_MOST_FIELDS = 100  # a mapping with more keys is one by state


def holders(data: Any, subject: Subject, depth: int = 0) -> Iterator[Any]:
    """Where the entries may be: in the data itself, or else in a field, whatever that is called."""
    data = _plain(data)
    yield data
    if isinstance(data, Mapping) and len(data) <= _MOST_FIELDS and depth < 3 and _own_key(data, subject) is None:
        for key, field in data.items():
            if isinstance(field, Mapping | list) and part_named(key) is None and key not in ("states", *_TRACES):
                yield from holders(field, subject, depth + 1)


def read_data(data: Any, subject: Subject, place: Place | None) -> Found:
    horizon = subject.problem.criterion.horizon
    if isinstance(data, Mapping) and len(data) <= _MOST_FIELDS:
        key = _own_key(data, subject)
        states = _named(data["states"], subject, place) if isinstance(data.get("states"), list) else None
        staged = stages_of(data, subject.part, place) if horizon else {}
        found = Found({t: _per_state(stage[subject.part], subject, place, states) for t, stage in staged.items()})
        iterations = dict(_iterations(data, subject, place, states)) if subject.part == VALUES else {}
        if key is not None and not staged:
            found = _read_bare(data[key], subject, place, states)
        if found.by_time:
            return found._replace(iterations=iterations or found.iterations)
        if iterations and iterations[max(iterations)]:
            return Found.of_iterations(iterations)  # type: ignore[arg-type]
    return _read_bare(data, subject, place, None)


def _read_bare(data: Any, subject: Subject, place: Place | None, states: Ints | None) -> Found:
    """Records with a state in each, one item per state, or those for each time."""
    data, horizon = _plain(data), subject.problem.criterion.horizon
    is_list = isinstance(data, list | tuple) and len(data) > 0
    if is_list and all(isinstance(record, Mapping) for record in data) and len(data[0]) <= _MOST_FIELDS:
        rows = [list(map(str, data[0])), *([_as_cell(record.get(key)) for key in data[0]] for record in data)]
        locate = _locator([data[0], *data], place)
        if found := read_listed(Cells(rows, ",", lambda row, column: locate(row) or Place("")), 0, subject):
            return found
    try:
        return Found.of(_per_state(data, subject, place, states))
    except InputError:
        are_tables = is_list and all(isinstance(_plain(item), list | tuple | dict) for item in data)
        if not (horizon and are_tables and len(data) in (horizon, horizon + 1)):
            raise
    return Found({t: _per_state(stage, subject, place, states) for t, stage in enumerate(data)})


def stages_of(data: Mapping[Any, Any], key: str, place: Place | None, among: str = "stages") -> dict[int, Any]:
    """Those stages of run's JSON that have the key, by time; or its iterations, by number."""
    listed = data[among] if isinstance(data.get(among), list) else []
    stages = [stage for stage in listed if isinstance(stage, Mapping) and key in stage]
    clock = "t" if among == "stages" else "k"
    times = whole_times([stage.get(clock, t) for t, stage in enumerate(stages)], _locator(stages, place))
    return dict(zip(times.tolist(), stages, strict=True))


def _iterations(
    data: Mapping[Any, Any], subject: Subject, place: Place | None, states: Ints | None
) -> Iterator[tuple[int, Entries | None]]:
    """Those listed under a key such as `trace`, or each under a key of its own such as `V_3`."""
    tables = {k: field for key, field in data.items() if (k := iteration_named(str(key))) is not None}
    tables = {k: field for k, field in tables.items() if isinstance(field, Mapping | list)}
    steps: list[Any] = next((data[key] for key in _TRACES if isinstance(data.get(key), list)), [])
    steps = [step for step in steps if isinstance(step, Mapping | list)]
    first = 0 if not steps or set(map(str, np.array(steps[0], object).ravel())) <= {"0", "0.0"} else 1
    for k, step in enumerate(steps, first):
        number = step.get("k", step.get("iteration", k)) if isinstance(step, Mapping) else k
        key = _own_key(step, subject) if isinstance(step, Mapping) else None
        tables[int(whole_times([number], _locator([step], place))[0])] = step if key is None else step[key]
    for k, table in tables.items():
        entries = None
        with suppress(InputError):
            entries = _per_state(table, subject, place, states)
        yield k, entries


def _own_key(data: Mapping[Any, Any], subject: Subject) -> Any:
    """The key under which the entries stand, unless it is the name of a state; None if there is none."""
    keys = sorted((key for key in data if part_named(key) == subject.part), key=lambda key: key != subject.part)
    if not keys:
        return None
    is_state = find_levels(subject.problem.states.axes[0], keys) >= 0
    return next((key for key, state in zip(keys, is_state, strict=True) if "criterion" in data or not state), None)


def _per_state(data: Any, subject: Subject, place: Place | None, states: Ints | None = None) -> Entries:
    every, data = subject.problem.states, _plain(data)
    place = data.place if isinstance(data, Located) else place
    if isinstance(data, Mapping):
        items = [_own_field(item, subject) for item in data.values()]
        return Entries(_named(list(data), subject, place), items, _locator(items, place), partial=True)
    if not isinstance(data, list | tuple):
        raise InputError("this is neither a list nor a mapping", "", place)
    if states is not None and len(states) == len(data):
        return Entries(states, data, _locator(data, place))
    shape = np.array(data, object).shape if len(data) == every.shape[0] > 0 and len(every.shape) > 1 else ()
    if shape[: len(every.shape)] == every.shape:
        for _ in every.shape[1:]:
            data = list(chain.from_iterable(map(_plain, data)))
    if (in_order := states_in_order(len(data), subject)) is not None:
        return Entries(in_order, data, _locator(data, place))
    found = describe_shape(np.array(data, object).shape)
    raise InputError(f"this is {found}, but the states need {describe_shape(every.shape)}", "", place)


def _own_field(item: Any, subject: Subject) -> Any:
    """Of a state's record, such as {value: 3.5, action: fast}, the part that is wanted."""
    if isinstance(item, Mapping) and len(item) <= _MOST_FIELDS:
        for key, field in item.items():
            if part_named(key) == subject.part and key not in (*subject.labels, *subject.variables):
                return field
    return item


def _named(names: Sequence[Any], subject: Subject, place: Place | None) -> Ints:
    states, locate = subject.problem.states, _locator(names, place)
    return find_states(states, split_states(states, names, locate), locate, may_count=subject.lenient)


def _as_cell(field: Any) -> str:
    if isinstance(field, Mapping):
        return ",".join(f"{name}={value}" for name, value in field.items())
    return "" if field is None else ",".join(map(str, field)) if isinstance(field, list) else str(field)


def _locator(items: Sequence[Any], place: Place | None) -> Locate:
    return lambda index: items[index].place if isinstance(items[index], Located) else place


def _plain(data: Any) -> Any:
    return np.asarray(data).tolist() if hasattr(data, "__array__") else data
