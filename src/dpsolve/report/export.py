"""A finite model as a .csv or .npz file that `source` reads back, or as a linear program."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dpsolve.errors import InputError, warn
from dpsolve.model.arrays import owners
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.problem import Problem
from dpsolve.model.spaces import Column
from dpsolve.report.formats import csv
from dpsolve.report.formats.columns import CHUNK, chunks
lazy from dpsolve.report import linear_program


def export(problem: Any, path: Path) -> None:
    """The suffix picks the form. Each action's payoff is written as its mean over the outcomes."""
    if not isinstance(problem, Problem):
        raise InputError("an lqr problem has no finite model to export", "'dpsolve run --format json' gives P and K.")
    if problem.time_varying:
        hint = "Make the time one of the state variables, in place of t."
        raise InputError("this model changes with the time t, and an exported model cannot", hint)
    if problem.clock and not (problem.clock.gamma == 1 and path.suffix.lower() == ".npz"):
        gamma, rate = problem.criterion.gamma, problem.clock.rate
        meaning = f"its gamma is {gamma!r}" if gamma < 1 else "its gain is per step"
        warn(f"the export is the uniformised model, with {rate:.12g} steps in a unit of time: {meaning}")
    mdp = problem.mdp
    if (size := int(np.diff(mdp.row_start)[mdp.rows(np.arange(mdp.n_pairs))].sum())) >= 2**31:
        raise InputError(f"written out pair by pair, this model has {size:,} transitions: too many to read back")
    if path.suffix.lower() == ".npz":
        with path.open("wb") as file:
            np.savez(file, **_arrays(problem))
    elif path.suffix.lower() == ".csv":
        with path.open("wb") as file:
            file.writelines(csv.write(_batches(problem)))
    elif path.suffix.lower() == ".lp":
        with path.open("w", encoding="ascii") as file:
            file.writelines(linear_program.lines(problem))
    else:
        raise InputError(f"cannot export as '{path.suffix}'", "Name a file that ends in .csv, .npz or .lp.")


def _names(columns: list[Column]) -> NDArray[Any]:
    """The value of one variable, or `stock=3,mode=idle` for several, with every digit so that no two are alike."""
    if len(columns) == 1:
        return columns[0].values
    parts = [
        np.array([f"{',' if index else ''}{part.name}={level}" for level in part.levels.tolist()], object)[part.codes]
        for index, part in enumerate(columns)
    ]
    return np.sum(parts, axis=0)


def _actions(problem: Problem) -> Column:
    """For each pair, its action's place among the names; -1 for the loop of a terminal state."""
    mdp = problem.mdp
    acting = np.flatnonzero(mdp.action != NO_ACTION)
    columns = problem.actions(0, mdp.state_of_pair[acting], mdp.action[acting])
    places = np.zeros(len(acting), np.int64)
    for part in columns:  # a variable's levels may repeat, so equal ones are first given one rank
        _, rank = np.unique(_storable(part.levels), return_inverse=True)
        _, first, places = np.unique(places * len(rank) + rank[part.codes], return_index=True, return_inverse=True)
    levels = _names([part._replace(codes=part.codes[first]) for part in columns])
    codes = np.full(mdp.n_pairs, -1)
    codes[acting] = places
    return Column("action", levels, codes)


def _batches(problem: Problem) -> Iterator[list[Column]]:
    """A terminal state has one row, with no action. An outcome that ends the run has no next state."""
    mdp, n_states = problem.mdp, len(problem.states)
    actions = _actions(problem)
    state_names, action_names = (
        np.append(names.astype(object), [None]) for names in (_names(problem.states.columns()), actions.levels)
    )
    for pairs in chunks(int(mdp.first_pair[n_states]), max(1, CHUNK // mdp.longest_row)):
        starts, entries = mdp.entries(pairs)
        origin = owners(starts)
        pair, target = pairs[origin], mdp.next_state[entries]
        state, idle = mdp.state_of_pair[pair], actions.codes[pair] < 0
        payoffs = np.where(actions.codes[pairs] < 0, np.nan, problem.sign * mdp.reward[pairs])
        batch = [
            Column("state", state_names, state),
            Column("action", action_names, actions.codes[pair]),
            Column("next", state_names, np.where(idle, n_states, target)),
            Column("probability", *np.unique(np.where(idle, np.nan, mdp.probability[entries]), return_inverse=True)),
            Column(problem.objective, payoffs, origin),
        ]
        if mdp.n_states > n_states:
            batch.append(Column("terminated", np.array(["false", "true"], object), (target == n_states).view(np.int8)))
        if problem.final is not None:
            batch.append(Column("final", problem.final, state))
        yield list(map(_without_unused_levels, batch))


def _without_unused_levels(column: Column) -> Column:
    """So that a name or number is formatted once in a batch, however many rows have it."""
    used, codes = np.unique(column.codes, return_inverse=True)
    return Column(column.name, column.levels[used], codes)


def _arrays(problem: Problem) -> dict[str, Any]:
    """The sparse pair form. Terminal states loop for free, as does the extra last state where runs end."""
    mdp, criterion, n_states = problem.mdp, problem.criterion, len(problem.states)
    actions = _actions(problem)
    starts, entries = (mdp.row_start, slice(None)) if mdp.row_of_pair is None else mdp.entries(np.arange(mdp.n_pairs))
    arrays = {
        "states": mdp.state_of_pair,
        "actions": np.maximum(actions.codes, 0).astype(np.int32),
        "indptr": starts,
        "indices": mdp.next_state[entries],
        "data": mdp.probability[entries],
        problem.objective: problem.sign * mdp.reward + 0.0,
        "state_names": _storable(_names(problem.states.columns())),
        "action_names": _storable(actions.levels),
        "terminal": np.flatnonzero(mdp.action[mdp.first_pair[:n_states]] == NO_ACTION),
        "sink": mdp.n_states > n_states,
        "final": problem.final,
        "start": problem.start,
        "start_distribution": problem.start_distribution,
        "clock_rate": problem.clock.rate if problem.clock and criterion.gamma == 1 else None,
        "gamma": None if criterion.average else criterion.gamma,
        "horizon": criterion.horizon,
        "average": criterion.average or None,
    }
    return {name: array for name, array in arrays.items() if array is not None}


def _storable(names: NDArray[Any]) -> NDArray[Any]:
    """Numbers or text, since objects would need pickling."""
    return np.array(names.tolist()) if names.dtype == object else names
