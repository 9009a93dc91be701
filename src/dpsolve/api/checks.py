"""The checks on what a caller passes, which the Python functions and the commands share."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from dpsolve import arithmetic
from dpsolve.api.families import family_of
from dpsolve.errors import InputError, did_you_mean
from dpsolve.limits import ITERATIONS
from dpsolve.model.criterion import Criterion
from dpsolve.model.options import KEEP_ALL, METHODS, OPERATORS, Options
from dpsolve.model.problem import Problem
from dpsolve.model.settings import Settings
from dpsolve.submissions.initial import read_initial
lazy from dpsolve.kinds.exact import exact_form
lazy from dpsolve.model.lqr import LQRProblem


def settings_for(
    gamma: float | None = None,
    horizon: float | None = None,
    average: bool = False,
    params: Mapping[str, Any] | None = None,
) -> Settings:
    """Changes to a problem file, checked."""
    if gamma is not None and not (is_real(gamma) and 0 <= gamma <= 1):
        raise InputError(f"gamma must be a number from 0 to 1, not {gamma!r}")
    if average not in (True, False):
        raise InputError(f"average must be True or False, not {average!r}")
    if horizon is not None and horizon != math.inf:  # only the problem knows whether its time is continuous
        is_fraction = is_real(horizon) and horizon > 0 and horizon % 1 != 0
        horizon = float(horizon) if is_fraction else whole("horizon", horizon, least=0)
    if average and (gamma not in (None, 1) or horizon not in (None, math.inf)):
        raise InputError("the average criterion has no discount and no horizon", "Give one or the other.")
    return Settings(None if gamma is None else arithmetic.literal(gamma), horizon, average, params or {})


def criterion_for(gamma: float | None, horizon: float | None, average: bool, continuous: bool = False) -> Criterion:
    if gamma is None and horizon is None and not average:
        raise InputError("no criterion is given", "Add gamma=0.9, horizon=10 or average=True.")
    gamma, horizon, average, _ = settings_for(gamma, horizon, average)
    criterion = Criterion(1.0 if gamma is None else gamma, None, average)
    return criterion if horizon is None else with_horizon(criterion, horizon, continuous)


def with_horizon(criterion: Criterion, horizon: float, continuous: bool) -> Criterion:
    """inf drops the horizon."""
    if horizon == math.inf:
        return criterion._replace(horizon=None)
    return criterion.with_horizon(positive("horizon", horizon) if continuous else whole("horizon", horizon, least=0))


def options_for(problem: Problem | LQRProblem, trace: bool = False, **given: Any) -> Options:
    """The file's `solver` block with these fields of `Options` laid over it, checked. None means not given."""
    family_of(problem)  # refuses what is no problem
    given = {name: value for name, value in given.items() if value is not None}
    for name in given:
        require_one_of([field for field in Options._fields if field != "checkpoint"], name, "option")
    require_one_of(METHODS, given.get("method", "auto"), "method")
    require_one_of(OPERATORS, given.get("operator", "auto"), "operator")
    if not isinstance(problem, Problem) and (given.get("operator", "auto") != "auto" or given.get("distributed")):
        raise InputError("--operator and --distributed are for finite problems, and this one is linear-quadratic")
    if trace:
        given["keep"] = KEEP_ALL
    for name in given.keys() & {"tol", "rtol", "stop_change"}:
        if not (is_real(given[name]) and given[name] > 0):
            raise InputError(f"{name} must be a number above 0, not {given[name]!r}")
    for name in given.keys() & {"iterations", "max_iter", "threads"}:
        given[name] = whole(name, given[name], least=int(name != "iterations"))
    if given.get("rtol", 0) >= 1:
        raise InputError(f"rtol must be below 1, not {given['rtol']:g}", "For six correct figures, use --rtol 1e-6.")
    if given.get("iterations", 0) > ITERATIONS:
        hint = "Leave it out to run until the values have converged."
        raise InputError(f"{given['iterations']:,} iterations are too many: the limit is {ITERATIONS:,}", hint)
    for name in given.keys() & {"init", "init_policy"}:
        given[name] = read_initial(problem, name, given[name])
    return problem.options.overridden(**given)


def stated(problem: Any, exact: Any) -> Any:
    """The problem as it is, or in fractions."""
    family_of(problem)  # refuses what is no problem
    if exact not in (True, False, None):
        raise InputError(f"exact must be True or False, not {exact!r}")
    return exact_form(problem) if exact else problem


def is_real(value: Any) -> bool:
    """Python counts True as the number 1."""
    return isinstance(value, Real) and not isinstance(value, bool)


def positive(name: str, value: Any) -> Any:
    if not (is_real(value) and 0 < value < math.inf):
        raise InputError(f"{name} must be a finite number above 0, not {value!r}")
    return value


def whole(name: str, value: Any, least: int) -> int:
    if not (is_real(value) and least <= float(value) < 2**62 and float(value).is_integer()):
        shown = f"{value:g}" if isinstance(value, float) else repr(value)
        raise InputError(f"{name} must be a whole number of at least {least}, not {shown}")
    return int(float(value))


def require_one_of(known: Sequence[str], name: object, noun: str) -> None:
    if name not in known:
        raise InputError(f"there is no {noun} '{name}'", did_you_mean(name, known))
