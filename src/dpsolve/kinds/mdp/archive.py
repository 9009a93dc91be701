"""A model in a .npz or .mat file: dense as the MDP toolboxes and QuantEcon hold it, or sparse with a row per pair."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import csr_array

from dpsolve import arithmetic
from dpsolve.errors import InputError, Place
from dpsolve.io.arrays import read_archive
from dpsolve.kinds.arrays import PairForm, listed_pairs, objective_of, pair_form, stored_model
from dpsolve.kinds.finite import Dynamics, StoredOutcomes
from dpsolve.kinds.lower import normalised
from dpsolve.kinds.mdp.transitions import FindTerminal, Model
from dpsolve.kinds.payoffs import SIGNS
from dpsolve.model.arrays import Ints
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.problem import Start
from dpsolve.model.spaces import Axis, ListedActions, States

CRITERION = ("gamma", "discount", "horizon", "average")  # used when the file is given directly
_PAYOFFS = ("reward", "R", "cost")
_PAIR_FORM = ("states", "actions", "indptr", "indices", "data")
_EXTRAS = (
    "layout",
    "state_names",
    "action_names",
    "terminal",
    "sink",
    "final",
    "start",
    "start_distribution",
    "clock_rate",
)
_TEXTS = ("actions", "layout", "state_names", "action_names")

Arrays = Mapping[str, Any]


def read_model(path: Path, named_at: Place, layout: str | None, find_terminal: FindTerminal) -> Model:
    is_matlab = path.suffix.lower() == ".mat"
    wanted = ("P", *_PAYOFFS) if is_matlab else ("P", *_PAYOFFS, *_PAIR_FORM, *_EXTRAS)
    arrays, found = read_archive(path, named_at, wanted)
    try:
        if is_matlab:
            arrays = _from_matlab(arrays, found)
        model = _model(_pairs(arrays, found, layout), arrays, find_terminal)
    except InputError as error:
        raise InputError(error.cause, error.hint, error.place or named_at) from None
    used = {*wanted, *CRITERION}.difference(_PAIR_FORM if "P" in arrays else ())
    used -= {"R"} if "reward" in arrays else set()
    if unused := [f"'{name}'" for name in found if name not in used]:
        return model._replace(notes=[(f"these arrays are not used: {', '.join(unused)[:200]}", Place(str(path)))])
    return model


def _from_matlab(arrays: Arrays, found: list[str]) -> dict[str, Any]:
    """MATLAB has no array of fewer than two axes, and drops a last axis of length 1."""
    for name in {"terminal", "start", "start_distribution", "final"}.intersection(found):
        hint = "Give it in a problem file, where states count from 0, and take it out of this one."
        raise InputError(f"'{name}' cannot be read from a .mat file", hint)
    P = arrays.get("P")
    if P is None or P.ndim != 2 or P.dtype == object:
        return dict(arrays)
    cell = np.empty(1, object)  # of the one action
    cell[0] = P
    return {**arrays, "P": cell}


def _pairs(arrays: Arrays, found: list[str], layout: str | None) -> PairForm:
    needed = ["P"] if "P" in arrays or arrays.keys().isdisjoint(_PAIR_FORM) else _PAIR_FORM
    missing = [f"'{name}'" for name in needed if name not in arrays]
    if arrays.keys().isdisjoint(_PAYOFFS):
        missing.append("'reward' or 'cost'")
    if missing:
        hint = f"It needs P, or else {', '.join(_PAIR_FORM)}; and reward or cost. It has {', '.join(found[:12])[:200]}."
        raise InputError(f"the archive has no array {missing[0]}", hint)
    for name, array in arrays.items():
        if isinstance(array, np.ndarray) and array.dtype.kind == "U" and name not in _TEXTS:
            raise InputError(f"'{name}' holds text, not numbers")
    payoff = objective_of(arrays.get("reward", arrays.get("R")), arrays.get("cost"))
    if "P" in arrays:
        return pair_form(arrays["P"], *payoff, layout or str(arrays.get("layout", "")) or None)
    return listed_pairs(arrays["states"], arrays["actions"], _matrix(arrays), *payoff)


def _matrix(arrays: Arrays) -> Any:
    states, indptr, indices = (_indices(arrays, name, 2**31 - 1) for name in ("states", "indptr", "indices"))
    try:
        shape = len(indptr) - 1, max(int(states.max()), int(indices.max())) + 1
        matrix = csr_array((arrays["data"], indices, indptr), shape)
        matrix.check_format()
    except ValueError as error:
        raise InputError(f"'indptr', 'indices' and 'data' are no CSR matrix: {error}") from None
    if shape[1] > len(states) + len(indices):
        raise InputError(f"state {shape[1] - 1} is named, but there are only {len(states)} state-action pairs")
    return matrix


def _model(pairs: PairForm, arrays: Arrays, find_terminal: FindTerminal) -> Model:
    size = pairs.P.shape[1]
    has_sink = bool(np.any(arrays.get("sink", False))) and size > 1  # the last state stands for runs that have ended
    n_states = size - has_sink
    names = _names(arrays, "state_names", n_states)
    states = States((Axis("state", np.arange(n_states) if names is None else names[:n_states]),))
    listed, own = find_terminal(states), _indices(arrays, "terminal", n_states)
    mdp, actions = stored_model(pairs, np.concatenate([listed, own, np.arange(n_states, size)], dtype=int))
    if (names := _names(arrays, "action_names", int(mdp.action.max()) + 1)) is not None:
        actions = ListedActions(names)
    acting = mdp.action != NO_ACTION
    counts = np.add.reduceat(acting, mdp.first_pair[:-1], dtype=np.int32)[:n_states]
    outcomes = StoredOutcomes(mdp, SIGNS[pairs.objective], n_states)
    most_outcomes = int(np.diff(mdp.row_start)[mdp.every_row].sum())
    final = arrays.get("final")
    if final is not None:
        if final.shape != (n_states,) or np.isnan(final).any():
            raise InputError(f"'final' must have a number for each of the {n_states:,} states")
        final = arithmetic.from_python(final).astype(float)
        final[listed] = 0.0
    dynamics = Dynamics(states, actions, counts, mdp.action[acting], outcomes, most_outcomes, mdp)
    return Model(dynamics, pairs.objective, final, _start(arrays, n_states), clock_rate=_clock_rate(arrays))


def _clock_rate(arrays: Arrays) -> float | None:
    if (rate := arrays.get("clock_rate")) is None:
        return None
    if rate.size != 1 or not 0 < rate.item() < np.inf:
        raise InputError("'clock_rate' must be one number above 0")
    return float(arithmetic.from_python(rate.item()))


def _start(arrays: Arrays, n_states: int) -> Start:
    start, given = _indices(arrays, "start", n_states), arrays.get("start_distribution")
    if len(start) > 1:
        raise InputError("'start' must be one state", "Give each state's probability in 'start_distribution'.")
    if given is None:
        return Start(int(start[0]) if len(start) else None)
    if len(start):
        raise InputError("'start_distribution' takes the place of 'start'", "Keep one of the two.")
    if given.shape != (n_states,):
        raise InputError(f"'start_distribution' must have a probability for each of the {n_states:,} states")

    def error(row: int, cause: str, hint: str) -> InputError:
        return InputError(f"the probabilities in 'start_distribution' {cause}", hint)

    return Start.drawn_from(
        normalised(arithmetic.from_python(given).astype(float), np.zeros(n_states, np.intp), 1, error)
    )


def _indices(arrays: Arrays, name: str, count: int) -> Ints:
    given = np.atleast_1d(arrays.get(name, np.zeros(0, int)))
    if given.ndim != 1 or (given.size and (given.dtype.kind not in "iu" or given.min() < 0 or given.max() >= count)):
        raise InputError(f"'{name}' must be a list of whole numbers from 0 to {count - 1:,}")
    return given if given.size and given.dtype.kind == "i" else given.astype(int)


def _names(arrays: Arrays, key: str, count: int) -> NDArray[Any] | None:
    names = arrays.get(key)
    if names is not None and (names.ndim != 1 or len(names) < count):
        raise InputError(f"'{key}' must be a list of {count:,} names")
    return names.astype(object) if names is not None and names.dtype.kind == "U" else names
