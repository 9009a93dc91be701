"""Stating a problem and solving it."""

import math
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dpsolve import solvers, views
from dpsolve.errors import InputError, did_you_mean
from dpsolve.model.criterion import Criterion
from dpsolve.model.options import KEEP_ALL, METHODS, Keep, Options
from dpsolve.model.problem import Problem
from dpsolve.model.settings import Settings
from dpsolve.views.style import Style

if TYPE_CHECKING:
    from dpsolve.model.lqr import LQRProblem


def load(
    source: str | Path,
    *,
    gamma: float | None = None,
    horizon: float | None = None,
    average: bool = False,
    params: Mapping[str, Any] | None = None,
) -> "Problem | LQRProblem":
    """Read a problem file, a bundled problem by name, or a .csv or .npz model. The keywords override the file."""
    from dpsolve.build.load import open_problem

    settings = settings_for(gamma, horizon, average, params)
    return open_problem(source).build(settings)


def from_arrays(
    P: Any,
    *,
    reward: Any = None,
    cost: Any = None,
    gamma: float | None = None,
    horizon: int | None = None,
    average: bool = False,
    layout: str | None = None,
) -> Problem:
    """A model from P[action, state, next] (`layout="ASS"`) or P[state, action, next] (`"SAS"`)."""
    from dpsolve.build import arrays

    return arrays.from_arrays(P, reward=reward, cost=cost, criterion=_criterion(gamma, horizon, average), layout=layout)


def from_pairs(
    states: Any,
    actions: Any,
    P: Any,
    *,
    reward: Any = None,
    cost: Any = None,
    gamma: float | None = None,
    horizon: int | None = None,
    average: bool = False,
) -> Problem:
    """A model in which row i of P, sparse or dense, is where `actions[i]` leads from `states[i]`."""
    from dpsolve.build import arrays

    criterion = _criterion(gamma, horizon, average)
    return arrays.from_pairs(states, actions, P, reward=reward, cost=cost, criterion=criterion)


def from_gymnasium(
    env: Any, *, gamma: float | None = None, horizon: int | None = None, average: bool = False
) -> Problem:
    """A model from the table `P` of a Gymnasium environment, such as FrozenLake or Taxi."""
    from dpsolve.build.mdp.gymnasium import from_environment

    return from_environment(env, _criterion(gamma, horizon, average))


def lqr(
    A: Any,
    B: Any,
    Q: Any,
    R: Any,
    *,
    gamma: float = 1,
    horizon: int | None = None,
    dt: float | None = None,
    stabilize: bool = False,
    **more: Any,
) -> "LQRProblem":
    """Minimise the sum of x'Qx + u'Ru with x' = Ax + Bu. With `dt`, A and B are those of dx/dt, to be sampled.

    Further keywords, as in a problem file: N, q, r, c, W, target, P0, start.
    """
    from dpsolve.build.lqr import from_matrices

    return from_matrices({"A": A, "B": B, "Q": Q, "R": R, **more}, _criterion(gamma, horizon, False), stabilize, dt)


def solve(
    problem: "Problem | LQRProblem",
    method: str | None = None,
    *,
    tol: float | None = None,
    iterations: int | None = None,
    stop_change: float | None = None,
    max_iter: int | None = None,
    init: Any = None,
    init_policy: Any = None,
    threads: int | None = None,
    trace: bool = False,
) -> Any:
    """The optimal values and policy: a `Solution`, or an `LQRSolution`.

    The keywords are the options of `dpsolve run`; `trace` keeps every iteration and stage. Raises `NoAnswerError`
    if the problem has no answer or none could be certified.
    """
    stop = {"tol": tol, "iterations": iterations, "stop_change": stop_change, "max_iter": max_iter}
    options = options_for(problem, method=method, init=init, init_policy=init_policy, threads=threads, **stop)
    return solvers.solve(problem, options._replace(keep=KEEP_ALL if trace else Keep()))


def render(result: object, format: str = "text", **style: Any) -> str:
    """Any result as the command would print it: text, json, csv, markdown, latex or html.

    Keywords: `digits`, `sig`, `q`, `trace`, `full`, `ascii`, `width`.
    """
    if format not in views.FORMATS:
        raise InputError(f"there is no format '{format}'", did_you_mean(format, views.FORMATS))
    if not type(result).__module__.startswith("dpsolve.model.") or (
        format in ("json", "csv") and hasattr(result, "stage")
    ):
        raise InputError(
            f"a {type(result).__name__} cannot be written as {format}", "Give a solution or another result."
        )
    return b"".join(views.render(result, format, Style(**style))).decode()


def settings_for(
    gamma: float | None = None,
    horizon: float | None = None,
    average: bool = False,
    params: Mapping[str, Any] | None = None,
) -> Settings:
    """Changes to a problem file, checked."""
    if gamma is not None and not (isinstance(gamma, Real) and 0 <= gamma <= 1):
        raise InputError(f"gamma must be a number from 0 to 1, not {gamma!r}")
    if horizon not in (None, math.inf):
        horizon = whole("horizon", horizon, least=0)
    if average and (gamma not in (None, 1) or horizon not in (None, math.inf)):
        raise InputError("the average criterion has no discount and no horizon", "Give one or the other.")
    return Settings(None if gamma is None else float(gamma), horizon, average, params or {})


def options_for(problem: "Problem | LQRProblem", **given: Any) -> Options:
    """The file's `solver` block with these fields of `Options` laid over it, checked. None means not given."""
    if not isinstance(getattr(problem, "options", None), Options):
        raise InputError(f"a problem was expected, not a {type(problem).__name__}", "Read a file with dpsolve.load.")
    given = {name: value for name, value in given.items() if value is not None}
    if given.get("method", "auto") not in METHODS:
        raise InputError(f"there is no method '{given['method']}'", did_you_mean(given["method"], METHODS))
    for name in given.keys() & {"tol", "stop_change"}:
        if not (isinstance(given[name], Real) and given[name] > 0):
            raise InputError(f"{name} must be a number above 0, not {given[name]!r}")
    for name in given.keys() & {"iterations", "max_iter", "threads"}:
        given[name] = whole(name, given[name], least=int(name != "iterations"))
    if given.keys() & {"tol", "iterations", "stop_change"}:  # a rule for stopping replaces the file's
        given = {"iterations": None, "stop_change": None} | given
    if "init" in given:
        from dpsolve.build.answers.values import read_values

        given["init"] = read_values(problem, given["init"], Path())
    if "init_policy" in given:
        from dpsolve.build.answers.policy import read_actions

        given["init_policy"] = read_actions(problem, given["init_policy"], Path())
    return problem.options._replace(**given)


def _criterion(gamma: float | None, horizon: float | None, average: bool) -> Criterion:
    if gamma is None and horizon is None and not average:
        raise InputError("no criterion is given", "Add gamma=0.9, horizon=10 or average=True.")
    gamma, horizon, average, _ = settings_for(gamma, horizon, average)
    steps = None if horizon is None or horizon == math.inf else int(horizon)
    return Criterion(1.0 if gamma is None else gamma, steps, average)


def whole(name: str, value: Any, least: int) -> int:
    if not (isinstance(value, Real) and least <= float(value) < 2**62 and float(value).is_integer()):
        shown = f"{value:g}" if isinstance(value, float) else repr(value)
        raise InputError(f"{name} must be a whole number of at least {least}, not {shown}")
    return int(float(value))
