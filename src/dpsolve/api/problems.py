"""Stating a problem."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dpsolve.api.checks import criterion_for, settings_for
from dpsolve.model.problem import Problem
lazy from dpsolve.api.types import LoadedProblem
lazy from dpsolve.kinds import arrays
lazy from dpsolve.kinds.exact import with_snapshot
lazy from dpsolve.kinds.lqr import from_matrices
lazy from dpsolve.kinds.mdp.gymnasium import from_environment
lazy from dpsolve.loading import open_problem
lazy from dpsolve.model.lqr import LQRProblem


def load(
    source: str | Path,
    *,
    gamma: float | None = None,
    horizon: float | None = None,
    average: bool = False,
    params: Mapping[str, Any] | None = None,
    root: str | Path | None = None,
) -> LoadedProblem:
    """Read a problem file, a bundled problem by name, or a .csv, .npz or .mat model. The keywords override the file.

    The files that a problem file names must lie in its own folder, or in `root`.
    """
    settings = settings_for(gamma, horizon, average, params)
    return open_problem(source, root).build(settings)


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
    """A model from a matrix for each action, or from an array with three axes.

    `layout` gives those as "ASS" (P[action, state, next]), "SAS" (P[state, action, next]) or "SSA" (MATLAB's).
    """
    criterion = criterion_for(gamma, horizon, average)
    given = P, *arrays.objective_of(reward, cost), layout
    return with_snapshot(arrays.from_arrays(*given, criterion), arrays.from_arrays, *given)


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
    criterion = criterion_for(gamma, horizon, average)
    given = states, actions, P, *arrays.objective_of(reward, cost)
    return with_snapshot(arrays.from_pairs(*given, criterion), arrays.from_pairs, *given)


def from_gymnasium(
    env: Any, *, gamma: float | None = None, horizon: int | None = None, average: bool = False
) -> Problem:
    """A model from the table `P` of a Gymnasium environment, such as FrozenLake or Taxi, or from a bare table."""
    return from_environment(env, criterion_for(gamma, horizon, average))


def lqr(
    A: Any,
    B: Any,
    Q: Any,
    R: Any,
    *,
    gamma: float = 1,
    horizon: float | None = None,
    continuous: bool = False,
    dt: float | None = None,
    stabilize: bool = False,
    **more: Any,
) -> LQRProblem:
    """Minimise the sum of x'Qx + u'Ru with x' = Ax + Bu.

    With `continuous`, x' is dx/dt and the sum an integral. With `dt`, x' is dx/dt too, but the system is sampled.
    Further keywords, as in a problem file: N, q, r, c, W, C, V, target, P0, start.
    """
    criterion = criterion_for(gamma, horizon, False, continuous and dt is None)
    return from_matrices({"A": A, "B": B, "Q": Q, "R": R, **more}, criterion, stabilize, dt, continuous)
