"""kind: lqr, from a file or from arrays. Both are read into `Written` matrices and assembled alike."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from dpsolve import limits
from dpsolve.errors import InputError, Place, did_you_mean
from dpsolve.io.located import Fields, Items, Node, Text, refuse
from dpsolve.kinds.context import Context, is_file, refuse_flag
from dpsolve.kinds.lqr.matrices import AXES, Written, find_size, in_full, sampled
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.criterion import Criterion
from dpsolve.model.lqr import LQRProblem, Step
from dpsolve.model.spaces import Stationary

if TYPE_CHECKING:
    from dpsolve.kinds.lqr.spec import LQRSpec

ONCE = ("P0", "start")  # these belong to one time
FORMS = "Write a number, a list of rows, {diag: [..]}, {stages: [..]} or {file: path}."


def build(spec: LQRSpec, context: Context) -> LQRProblem:
    if spec.P0 is not None and spec.Qf is not None:
        raise spec.error("Qf", "'Qf' is another name for 'P0'", "Keep one of the two.")
    nodes = {name: getattr(spec, name) for name in AXES} | ({} if spec.Qf is None else {"P0": spec.Qf})
    horizon = context.criterion.horizon
    times = {"t", "T"} - context.params.keys()
    if horizon is None and nodes["P0"] is not None and times & context.names(nodes["P0"]):
        nodes["P0"] = None  # there is no end at which to pay it
    given = {name: _read(name, node, context) for name, node in nodes.items() if node is not None}
    dt, place = (context.number(spec.continuous.dt), spec.continuous.dt.place) if spec.continuous else (None, None)
    return _assemble(given, context.criterion, spec.stabilize, dt, place)


def from_matrices(
    matrices: Mapping[str, Any], criterion: Criterion, stabilize: bool = False, dt: float | None = None
) -> LQRProblem:
    """An array with one more axis than its matrix or vector holds one per time."""
    given: dict[str, list[Written]] = {}
    for key, value in matrices.items():
        name = "P0" if key == "Qf" and "P0" not in matrices else key
        if name not in AXES:
            raise InputError(f"an lqr problem has no '{key}'", did_you_mean(key, [*AXES, "gamma", "horizon", "dt"]))
        if value is None and name not in "ABQR":
            continue
        values = _real_array(name, value)
        length = getattr(find_size(given), AXES[name], None)  # of a vector
        if values.ndim == 3 or (length and values.shape == (_count(name, criterion), length)):
            _check_stages(name, len(values), criterion, None)
        else:
            values = values[None]
        given[name] = [Written(values)]
    return _assemble(given, criterion, bool(stabilize), dt, None)


def _assemble(
    given: Mapping[str, list[Written]], criterion: Criterion, stabilize: bool, dt: float | None, dt_place: Place | None
) -> LQRProblem:
    size, full, mistakes = find_size(given), {}, []
    if (size.n + size.m) ** 2 > limits.STATES:
        raise InputError(f"the problem is too large: a matrix may hold {limits.STATES:,} numbers", size.reason)
    for name in AXES:
        try:
            pieces = given.get(name, [Written(np.zeros(1))])
            _check_length(sum(len(piece.values) for piece in pieces), max(size[:2]) ** len(AXES[name]), pieces[0].place)
            full[name] = np.concatenate([in_full(name, piece, size) for piece in pieces])
        except InputError as mistake:
            mistakes.append(mistake)
            if name in ("A", "B"):  # the other shapes follow from these
                break
    refuse(mistakes)
    if dt is not None:
        if not (isinstance(dt, Real) and 0 < dt < math.inf):
            raise InputError(f"dt must be a number above 0, not {dt!r}", "", dt_place)
        with np.errstate(all="ignore"):
            full["A"], full["B"] = sampled(full["A"], full["B"], float(dt))
        if not (np.isfinite(full["A"]).all() and np.isfinite(full["B"]).all()):
            raise InputError("the system grows past 1e308 within one sample", "Make dt smaller.", dt_place)

    parts: dict[str, Any] = {name: full[name] for name in Step._fields if name in AXES}
    first = Step(**{name: part[0] for name, part in parts.items()})
    changing = {name: part for name, part in parts.items() if (part[1:] != part[0]).any()}
    fixes_horizon = any(len(part) > 1 for part in parts.values())

    stage: Callable[[int], Step] = partial(_step_at, first, changing) if changing else Stationary(first)
    start = full["start"][0] if "start" in given else None
    return LQRProblem(
        criterion, stage, full["P0"][0], full["target"][-1], stabilize, bool(changing), fixes_horizon, start
    )


def _step_at(first: Step, changing: Mapping[str, Any], t: int) -> Step:
    return first._replace(**{name: part[t] for name, part in changing.items()})


def _count(name: str, criterion: Criterion) -> int | None:
    """The times at which a matrix is used."""
    return None if criterion.horizon is None or name in ONCE else criterion.horizon + (name == "target")


def _check_stages(name: str, found: int, criterion: Criterion, place: Place | None) -> None:
    if name in ONCE:
        raise InputError(f"{name} belongs to one time, so it has no stages", "", place)
    if (count := _count(name, criterion)) is None:
        raise InputError(f"{name} has stages, but the problem has no horizon", "Add a horizon.", place)
    if found != count or not found:
        last = "the horizon" if name == "target" else "the last decision"
        hint = f"Give one for each time from 0 to {count - 1}, {last}."
        raise InputError(f"{name} must have {count:,} stages, but it has {found:,}", hint, place)


def _check_length(times: int, entries: int, place: Place | None) -> None:
    if times * entries > limits.STATES:
        cause = f"this is too large: over the horizon it makes {times * entries:,} numbers"
        raise InputError(f"{cause}, and the limit is {limits.STATES:,}", "Shorten the horizon.", place)


def _real_array(name: str, value: Any) -> Floats:
    with suppress(TypeError, ValueError):
        values = np.asarray(value.toarray() if hasattr(value, "toarray") else value)
        if values.dtype.kind in "biufO" and value is not None:
            return values.astype(float)
    raise InputError(f"{name} must be a real number or an array of them, with rows of equal length")


def _read(name: str, node: Node, context: Context) -> list[Written]:
    refuse_flag(node)
    criterion = context.criterion
    if not (isinstance(node, Fields) and list(node) == ["stages"]):
        first = (criterion.horizon or 0) if name == "P0" else 0
        times = range(0 if criterion.horizon is None else first + (_count(name, criterion) or 1))[first:]
        return [Written(_over_time(node, context, times), node.place)]
    stages = node.field("stages")
    if isinstance(stages, Items):
        pieces = [Written(_over_time(item, context, range(t, t + 1)), item.place) for t, item in enumerate(stages)]
    else:
        pieces = [Written(np.atleast_1d(context.array(stages)), stages.place)]
    _check_stages(name, sum(len(piece.values) for piece in pieces), criterion, node.place)
    return pieces


def _over_time(node: Node, context: Context, times: range) -> Floats:
    """The node's value at each of the times, or just once if it does not use t."""
    if isinstance(node, Fields) and not is_file(node):
        if list(node) != ["diag"]:
            raise node.error("this is not a matrix", FORMS)
        entries = _over_time(node.field("diag"), context, times)
        if entries.ndim > 2 and entries[0].size > max(entries.shape[1:]):
            raise node.error("'diag' takes one list of numbers", "Write {diag: [1, 2, 3]}.")
        return entries if entries.ndim == 1 else _diagonals(entries.reshape(len(entries), -1), node.place)
    if not times or "t" in context.params or "t" not in context.names(node):
        return context.array(node)[None]
    _check_length(len(times), 1, node.place)
    if isinstance(node, Text):
        return _formula(node, context, np.arange(times.start, times.stop))
    shape = context.array(node, {"t": float(times[0])}).shape
    _check_length(len(times), math.prod(shape), node.place)
    items = [_over_time(item, context, times) for item in node]
    return np.stack([np.broadcast_to(item, (len(times), *shape[1:])) for item in items], axis=1)


def _diagonals(entries: Floats, place: Place) -> Floats:
    times, side = entries.shape
    _check_length(times, side**2, place)
    return np.where(np.eye(side, dtype=bool), entries[:, None], 0.0)


def _formula(text: Text, context: Context, times: Ints) -> Floats:
    first = context.array(text, {"t": float(times[0])})
    if first.ndim == 0:
        return np.asarray(context.expression(text).evaluate(context.scope, {"t": times}), float)
    _check_length(len(times), first.size, text.place)
    tables = [context.array(text, {"t": float(t)}) for t in times]
    if any(table.shape != first.shape for table in tables):
        raise text.error("this changes its shape with t", "Give it the same shape at every time.")
    return np.array(tables)
