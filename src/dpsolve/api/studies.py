"""Studies of how the answer depends on the question."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from dpsolve.api.checks import options_for, require_one_of, settings_for
from dpsolve.api.families import family_of
from dpsolve.api.variants import Variants
from dpsolve.errors import InputError
from dpsolve.model.options import METHODS, Options, Progress
from dpsolve.model.problem import Problem
from dpsolve.model.settings import Settings
from dpsolve.model.tolerance import DEFAULT_TOL
lazy from dpsolve.analysis import comparison
lazy from dpsolve.analysis.comparison import Comparison
lazy from dpsolve.analysis.thresholds.result import Thresholds
lazy from dpsolve.analysis.thresholds.search import Family, find_thresholds
lazy from dpsolve.api.types import LoadedTurnpike

LECTURE_GRID = "grid4x4"
MOST_SETTINGS = 10_000


def compare(
    source: Any = LECTURE_GRID,
    *,
    gamma: float | Iterable[float] | None = None,
    horizon: float | Iterable[float] | None = None,
    method: str | Iterable[str] | None = None,
    params: Mapping[str, Any] | None = None,
    average: bool = False,
    root: str | Path | None = None,
    exact: bool = False,
    **options: Any,
) -> Comparison:
    """Solve a problem, or a file, under every combination of these settings. Each is one value or a list of them.

    A param that is itself a list goes inside the list of its values. Further keywords are those of `solve`.
    A setting that fails is reported in its trial, and the others are kept.
    """
    choices = {"gamma": listed(gamma), "horizon": listed(horizon), "method": listed(method)}
    values = {name: listed(given) for name, given in (params or {}).items()}

    def chosen(problem: Any, method: str | None) -> Options:
        return options_for(problem, method=method, **options)

    return compare_variants(Variants(source, root, exact), choices, values, average, chosen)


def compare_variants(
    models: Variants,
    choices: Mapping[str, Sequence[Any]],
    params: Mapping[str, Sequence[Any]],
    average: bool,
    options: Callable[[Any, str | None], Options],
) -> Comparison:
    methods = choices["method"]
    for method in methods:
        require_one_of((*METHODS, "all"), method, "method")
    by_method = len(methods) > 1 or "all" in methods
    criteria = {
        "gamma": [settings_for(gamma, average=average).gamma for gamma in choices["gamma"]],
        "horizon": [settings_for(None, horizon, average).horizon for horizon in choices["horizon"]],
    }
    for name, values in params.items():
        if name in ("gamma", "horizon", "method") or not values:
            raise InputError(f"no value is given for '{name}'" if not values else f"compare {name} with --{name}")
    every = {name: values for name, values in criteria.items() if values} | dict(params)
    varied = {name: values for name, values in every.items() if len(values) > 1} or ({} if by_method else every)
    if not varied and not by_method:
        raise InputError(
            "there is nothing to compare", "Give several values, such as --gamma 0.5 0.9 or --set p=0.2,0.4."
        )
    if (count := math.prod(map(len, varied.values()))) > MOST_SETTINGS:
        raise InputError(f"these are {count:,} combinations, and the limit is {MOST_SETTINGS:,}")

    def prepare(setting: Mapping[str, Any], method: str | None) -> tuple[Any, Options]:
        chosen = {name: setting.get(name, values[0]) for name, values in every.items()}
        problem = models.build(Settings(chosen.pop("gamma", None), chosen.pop("horizon", None), average, chosen))
        return problem, options(problem, method)

    def solve(problem: Any, options: Options) -> Any:
        return family_of(problem).solve(problem, options)

    settings = [dict(zip(varied, values, strict=True)) for values in product(*varied.values())]
    return comparison.compare(settings, methods, prepare, solve)


def thresholds(
    source: Any,
    vary: str = "gamma",
    low: float | None = None,
    high: float | None = None,
    *,
    gamma: float | None = None,
    horizon: float | None = None,
    average: bool = False,
    params: Mapping[str, Any] | None = None,
    root: str | Path | None = None,
) -> Thresholds:
    """The values of gamma, or of a param, between `low` and `high` at which the optimal policy changes.

    `source` is a file, or for gamma also a problem. The range of gamma is 0 to 1 unless given.
    """
    fixed, models = settings_for(gamma, horizon, average, params), Variants(source, root)
    vary = "gamma" if vary == "discount" and not models.has_param(vary) else vary
    low, high = _range(vary, low, high)
    if vary in fixed.params or (vary == "gamma" and (gamma is not None or average)):
        raise InputError(f"{vary} is to be varied, so it cannot also be fixed", "Leave out the option that sets it.")
    if vary in ("T", "horizon") and not models.has_param(vary):
        raise InputError("the horizon is not a param", "Try: dpsolve compare FILE --horizon 1..20")

    def at(x: float) -> Any:
        change = {"gamma": x} if vary == "gamma" else {"params": {**fixed.params, vary: x}}
        problem = models.build(fixed._replace(**change))
        return problem.stored() if isinstance(problem, Problem) else problem

    first = at(low)
    if not isinstance(first, Problem):
        option = "--gamma A B" if vary == "gamma" else f"--set {vary}=A,B"
        hint = f"See how it moves with: dpsolve compare FILE {option}"
        raise InputError("the gain of an lqr problem changes smoothly, so it has no thresholds", hint)
    polynomial = models.is_polynomial(vary, fixed.params) if vary != "gamma" or first.reads_criterion else True
    return find_thresholds(Family(vary, at, polynomial), low, high)


def turnpike(
    source: Any,
    *,
    params: Mapping[str, Any] | None = None,
    tol: float | None = None,
    max_iter: float | None = None,
    root: str | Path | None = None,
    progress: Progress | None = None,
) -> LoadedTurnpike:
    """The limit of V(x, T) - V_s T as the horizon T grows, without discount, for a problem or a file."""
    models, settings = Variants(source, root), settings_for(1.0, params=params)
    problem = models.build(settings)
    if problem.time_varying:
        raise InputError("the problem changes with time, so it has no steady cost", "Take t and `stages` out of it.")
    if problem.reads_criterion and models.file:
        if problem.criterion.horizon is None:
            problem = models.build(settings._replace(horizon=1))  # for its final payoffs
        models.refuse_use_of_horizon()
    asked = options_for(problem, tol=tol, max_iter=max_iter)
    # The file's method, init and rtol do not apply.
    options = Options(tol=asked.tol or DEFAULT_TOL, max_iter=asked.max_iter, progress=progress)
    return family_of(problem).turnpike(problem, options)


def listed(given: Any) -> list[Any]:
    if given is None:
        return []
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else [given]
    return [value.tolist() if hasattr(value, "tolist") else value for value in values]


def _range(vary: str, low: float | None, high: float | None) -> tuple[float, float]:
    if vary == "gamma":
        low, high = settings_for(low or 0).gamma, settings_for(1 if high is None else high).gamma
    if low is None or high is None:
        raise InputError(f"the range of '{vary}' is not given", "Add --from A --to B.")
    if not math.isfinite(high - low) or low == high:
        raise InputError("the range needs two different, finite ends", "Check --from and --to.")
    return float(min(low, high)), float(max(low, high))
