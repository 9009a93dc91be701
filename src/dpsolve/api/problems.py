"""Stating a problem and solving it."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dpsolve import views
from dpsolve.api.checks import criterion_for, options_for, require_one_of, settings_for
from dpsolve.errors import InputError
from dpsolve.model.display import Displayed
from dpsolve.model.problem import Problem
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

    return arrays.from_arrays(
        P, reward=reward, cost=cost, criterion=criterion_for(gamma, horizon, average), layout=layout
    )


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

    criterion = criterion_for(gamma, horizon, average)
    return arrays.from_pairs(states, actions, P, reward=reward, cost=cost, criterion=criterion)


def from_gymnasium(
    env: Any, *, gamma: float | None = None, horizon: int | None = None, average: bool = False
) -> Problem:
    """A model from the table `P` of a Gymnasium environment, such as FrozenLake or Taxi."""
    from dpsolve.build.mdp.gymnasium import from_environment

    return from_environment(env, criterion_for(gamma, horizon, average))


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

    return from_matrices({"A": A, "B": B, "Q": Q, "R": R, **more}, criterion_for(gamma, horizon, False), stabilize, dt)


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
    from dpsolve.analysis import stages

    stop = {"tol": tol, "iterations": iterations, "stop_change": stop_change, "max_iter": max_iter}
    start = {"method": method, "init": init, "init_policy": init_policy}
    return stages.solve(problem, options_for(problem, threads=threads, trace=trace, **start, **stop))


def render(result: object, format: str = "text", **style: Any) -> str:
    """Any result as the command would print it: text, json, csv, markdown, latex or html.

    Keywords: `digits`, `sig`, `q`, `trace`, `full`, `ascii`, `width`.
    """
    require_one_of(views.FORMATS, format, "format")
    for name in style:
        require_one_of(Style._fields, name, "keyword")
    if not isinstance(result, Displayed) or (format in ("json", "csv") and hasattr(result, "criterion")):
        raise InputError(
            f"a {type(result).__name__} cannot be written as {format}", "Give a solution or another result."
        )
    return b"".join(views.render(result, format, Style(**style))).decode()
