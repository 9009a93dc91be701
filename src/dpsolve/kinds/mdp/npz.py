"""A model in a NumPy archive: dense as the MDP toolbox and QuantEcon hold it, or sparse with one row per pair."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dpsolve.errors import InputError, Place
from dpsolve.io.tables.binary import read_npz
from dpsolve.kinds.arrays import from_arrays, from_pairs
from dpsolve.kinds.finite import Dynamics
from dpsolve.kinds.mdp.transitions import Model
from dpsolve.model.arrays import Ints
from dpsolve.model.criterion import Criterion
from dpsolve.model.problem import ENDED, Outcomes, Problem
from dpsolve.model.spaces import Axis, Column, States

_PAIR_FORM = ("states", "actions", "indptr", "indices", "data")
_EXTRAS = ("state_names", "action_names", "terminal", "sink", "final", "start")  # what `export` adds
_TEXTS = ("actions", "layout", "state_names", "action_names")

Arrays = Mapping[str, NDArray[Any]]


def read_arrays(path: Path, named_at: Place, layout: str | None) -> Model:
    arrays, found = read_npz(path, named_at, ("P", "reward", "R", "cost", "layout", *_PAIR_FORM, *_EXTRAS))
    try:
        return _model(_problem(arrays, found, layout), arrays)
    except InputError as error:
        raise InputError(error.cause, error.hint, named_at) from None


def _problem(arrays: Arrays, found: list[str], layout: str | None) -> Problem:
    payoffs = {word: arrays[word] for word in ("cost", "reward") if word in arrays}
    if not payoffs and "R" in arrays:
        payoffs = {"reward": arrays["R"]}
    needed = ["P"] if "P" in arrays or arrays.keys().isdisjoint(_PAIR_FORM) else _PAIR_FORM
    if missing := [f"'{name}'" for name in needed if name not in arrays] + ["'reward' or 'cost'"] * (not payoffs):
        hint = f"It needs P, or else {', '.join(_PAIR_FORM)}; and reward or cost. It has {', '.join(found[:12])[:200]}."
        raise InputError(f"the archive has no array {missing[0]}", hint)
    if text := [name for name in arrays if arrays[name].dtype.kind == "U" and name not in _TEXTS]:
        raise InputError(f"'{text[0]}' holds text, not numbers")
    if "P" in arrays:
        return from_arrays(
            arrays["P"], **payoffs, criterion=Criterion(), layout=layout or str(arrays.get("layout", "")) or None
        )
    return from_pairs(arrays["states"], arrays["actions"], _matrix(arrays), **payoffs, criterion=Criterion())


def _matrix(arrays: Arrays) -> Any:
    from scipy.sparse import csr_array

    states, indptr, indices = (_indices(arrays, name, 2**31 - 1) for name in ("states", "indptr", "indices"))
    try:
        shape = len(indptr) - 1, max(int(states.max()), int(indices.max())) + 1
        matrix = csr_array((arrays["data"], indices, indptr), shape)
        matrix.check_format()
    except ValueError as error:
        raise InputError(f"'indptr', 'indices' and 'data' are no CSR matrix: {error}") from None
    if shape[1] > len(states):
        raise InputError(f"state {shape[1] - 1} is named, but there are only {len(states)} state-action pairs")
    return matrix


def _indices(arrays: Arrays, name: str, count: int) -> Ints:
    given = np.atleast_1d(arrays.get(name, np.zeros(0, int)))
    if given.ndim != 1 or (given.size and (given.dtype.kind not in "iu" or given.min() < 0 or given.max() >= count)):
        raise InputError(f"'{name}' must be a list of whole numbers from 0 to {count - 1:,}")
    return given


def _model(problem: Problem, arrays: Arrays) -> Model:
    mdp = problem.mdp
    sink = bool(arrays.get("sink", np.False_).any()) and mdp.n_states > 1  # the last state stands for ended runs
    n_states = mdp.n_states - sink
    acting = np.arange(mdp.n_states) < n_states
    acting[_indices(arrays, "terminal", n_states)] = False
    counts = np.diff(mdp.first_pair) * acting

    def outcomes(states: Ints, actions: Ints) -> Outcomes:
        rows = problem.outcomes(0, states, actions)
        return rows._replace(next_state=np.where(rows.next_state == n_states, ENDED, rows.next_state)) if sink else rows

    def actions(t: int, states: Ints, codes: Ints) -> list[Column]:
        return [Column("action", action_names, codes)] if len(action_names) else problem.actions(t, states, codes)

    action_names = _names(arrays, "action_names", int(mdp.action.max()) + 1)
    state_names = _names(arrays, "state_names", n_states)[:n_states]
    states = States((Axis("state", state_names if len(state_names) else np.arange(n_states)),))
    action = mdp.action if acting.all() else mdp.action[acting[mdp.state_of_pair]]
    most_outcomes = int(np.diff(mdp.row_start)[mdp.rows(np.arange(mdp.n_pairs))].sum())
    dynamics = Dynamics(
        states, actions, counts[:n_states], action, outcomes, most_outcomes, mdp if acting.all() else None
    )
    final = arrays.get("final")
    if final is not None and (final.shape != (n_states,) or not (problem.sign * final < np.inf).all()):
        raise InputError(f"'final' must have a number for each of the {n_states:,} states")
    start = next(map(int, _indices(arrays, "start", n_states)), None)
    return Model(dynamics, problem.objective, final, start)


def _names(arrays: Arrays, key: str, count: int) -> NDArray[Any]:
    """Empty if the archive gives none."""
    names = arrays.get(key, np.zeros(0))
    if key in arrays and (names.ndim != 1 or len(names) < count):
        raise InputError(f"'{key}' must be a list of {count:,} names")
    return names.astype(object) if names.dtype.kind == "U" else names
