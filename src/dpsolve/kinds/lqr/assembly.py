"""Makes an `LQRProblem` of the matrices that were given, with 0 for the rest."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from dpsolve import limits
from dpsolve.errors import InputError, Place
from dpsolve.io.located import refuse
from dpsolve.kinds.lqr.matrices import AXES, Size, Written, check_length, find_size, in_full, sampled
from dpsolve.model.arrays import Floats
from dpsolve.model.criterion import Criterion
from dpsolve.model.lqr import LQRProblem, NonlinearPlant, Sensor, Step
from dpsolve.model.spaces import Stationary

STEP_PARTS = tuple(name for name in Step._fields if name in AXES)
CHECKED_TIMES = 20  # in continuous time, formulas of t are tried at this many times before solving

Formulas = Mapping[str, Callable[[float], Written]]  # in continuous time, the matrices that change


class Timing(NamedTuple):
    continuous: bool
    sample_time: float | None = None
    place: Place | None = None  # of the sample time


def assemble(
    given: Mapping[str, list[Written]],
    criterion: Criterion,
    stabilize: bool,
    timing: Timing,
    plant: NonlinearPlant | None = None,
    formulas: Formulas = MappingProxyType({}),
) -> LQRProblem:
    size = find_size(given)
    full = _full_shapes(given, size)
    if timing.sample_time is not None:
        with np.errstate(all="ignore"):
            full["A"], full["B"] = sampled(full["A"], full["B"], timing.sample_time)
        if not (np.isfinite(full["A"]).all() and np.isfinite(full["B"]).all()):
            raise InputError("the system grows past 1e308 within one sample", "Make dt smaller.", timing.place)
    if plant:
        full.setdefault("target", plant.x0[None])

    def first(name: str) -> Any:
        return full[name][0] if name in full else np.zeros([getattr(size, axis) for axis in AXES[name]])

    step = Step(*map(first, STEP_PARTS), continuous=timing.continuous)  # type: ignore[misc]
    staged = {name: part for name, part in full.items() if len(part) > 1}
    changing = {name: part for name, part in staged.items() if (part[1:] != part[0]).any()}
    stage: Callable[[Any], Step] = Stationary(step)
    final_target = full["target"][-1] if "target" in full else step.target
    if changing:
        stage = partial(_step_from_stages, step, changing)
    elif formulas:
        stage = partial(_step_from_formulas, step, formulas, size)
        *_, final_target = (stage(t).target for t in np.linspace(0, criterion.horizon or 0, CHECKED_TIMES + 1))
    if plant:
        stage = partial(_absolute_step, stage, plant) if changing or formulas else Stationary(_absolute(step, plant))
    return LQRProblem(
        criterion,
        stage,
        first("P0"),
        final_target,
        stabilize,
        time_varying=bool(changing or formulas),
        reads_criterion=bool(staged),
        start=first("start") if "start" in full else None,
        sample_time=timing.sample_time,
        sensor=Sensor(first("C"), first("V")) if _is_measured(given, {*changing, *formulas}) else None,
        plant=plant,
    )


def _full_shapes(given: Mapping[str, list[Written]], size: Size) -> dict[str, Floats]:
    if max(size.n + size.m, size.p) ** 2 > limits.STATES:
        raise InputError(f"the problem is too large: a matrix may hold {limits.STATES:,} numbers", size.reason)
    for name, other, what in (("C", "V", "the covariance of their noise"), ("V", "C", "the matrix of y = Cx + v")):
        if name in given and other not in given:
            cause = f"there are measurements, but '{other}' is missing"
            raise InputError(cause, f"Add {other}, {what}.", given[name][0].place)
    full, mistakes = {}, []
    for name in filter(given.__contains__, AXES):
        pieces = given[name]
        try:
            check_length(sum(len(piece.values) for piece in pieces), max(size[:2]) ** len(AXES[name]), pieces[0].place)
            parts = [in_full(name, piece, size) for piece in pieces]
            full[name] = parts[0] if len(parts) == 1 else np.concatenate(parts)
        except InputError as mistake:
            if mistake.place and (found := re.search(r"\[ *(-?[\d.]+ +[-+][\d.]+)", mistake.place.text)):
                mistake.hint = f"'{found[1]}' is one formula. Put commas between the entries, as in [[1, -2], [0, 1]]."
            mistakes.append(mistake)
            if name in ("A", "B", "C"):  # the other shapes follow from these
                break
    refuse(mistakes)
    return full


def _is_measured(given: Mapping[str, list[Written]], changing: set[str]) -> bool:
    if "C" in given and (name := next(filter(changing.__contains__, "AW"), None)):
        cause = f"the Kalman filter is the steady-state one, so {name} cannot change with time"
        raise InputError(cause, f"Make {name} constant, or drop C and V.", given[name][0].place)
    return "C" in given


def _step_from_stages(first: Step, changing: Mapping[str, Any], t: int) -> Step:
    return first._replace(**{name: part[t] for name, part in changing.items()})


def _step_from_formulas(first: Step, formulas: Formulas, size: Size, t: float) -> Step:
    return first._replace(**{name: in_full(name, at(t), size)[0] for name, at in formulas.items()})


def _absolute(step: Step, plant: NonlinearPlant) -> Step:
    """From a step in x - x0 and u - u0, whose target alone is absolute, to one in x and u."""
    return step._replace(target=step.target - plant.x0).about(-plant.x0, -plant.u0)


def _absolute_step(stage: Callable[[Any], Step], plant: NonlinearPlant, t: float) -> Step:
    return _absolute(stage(t), plant)
