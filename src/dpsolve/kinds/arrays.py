"""Models given as arrays. Clean ones are checked in one pass and used where they lie, without a copy."""

from collections.abc import Callable
from math import inf
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from dpsolve import jit
from dpsolve.errors import InputError
from dpsolve.kinds.lower import expected, normalised
from dpsolve.kinds.rows import are_clean, shared
from dpsolve.limits import check_model_size
from dpsolve.model.arrays import Floats, Ints, offsets, owners
from dpsolve.model.criterion import Criterion
from dpsolve.model.mdp import MDP
from dpsolve.model.problem import Outcomes, Problem
from dpsolve.model.rows import Rows
from dpsolve.model.spaces import ActionNames, Axis, Column, States, listed_actions

_LAYOUTS = "ASS is P[action, state, next], as in the MDP toolbox; SAS is P[state, action, next], as in QuantEcon."
_ONE_PER_ROW = "Give one state, one action and one payoff for each row of P."


def from_pairs(
    states: Any, actions: Any, P: Any, *, reward: Any = None, cost: Any = None, criterion: Criterion
) -> Problem:
    objective, payoff = _objective(reward, cost)
    rows, n_states = _sparse_rows(P)
    states, actions, payoff = _whole("states", states), np.asarray(actions), _numbers(objective, payoff)
    for name, given in ("states", states), ("actions", actions), (objective, payoff):
        if given.shape != (rows.n_rows,):
            raise InputError(f"{name} has shape {given.shape}, and P has {rows.n_rows:,} rows", _ONE_PER_ROW)
    jit.foresee(10 * len(rows.probability))
    codes, names = _coded(actions)
    reward = payoff if objective == "reward" else 0.0 - payoff

    def name_pair(pair: int) -> str:
        return f"state {states[pair]}, action {actions[pair]}"

    first_pair: Ints = np.empty(n_states + 1, np.int32)
    action = np.empty(rows.n_rows, np.int32)
    in_order = _index_pairs.over(rows.n_rows, 4 * rows.n_rows, states, codes, reward, rows.start, first_pair, action)
    if not all(in_order):
        order = _sorted_pairs(states, codes, reward, rows, n_states, name_pair)
        rows, reward, action = rows.only(order), reward[order], codes[order].astype(np.int32)
        first_pair, states, actions = offsets(np.bincount(states[order])), states[order], actions[order]
    rows, row_of_pair = _checked(rows, n_states, name_pair)
    mdp = MDP(first_pair, action, reward, row_of_pair, *rows)
    sign = 1.0 if objective == "reward" else -1.0
    visible = States((Axis("state", np.arange(n_states)),))
    return Problem("mdp", objective, criterion, visible, names, lambda t: mdp, _outcomes_of(mdp, sign))


def from_arrays(
    P: Any, *, reward: Any = None, cost: Any = None, criterion: Criterion, layout: str | None = None
) -> Problem:
    """Payoffs are per state, per [state, action], or shaped like P. P may be a list of sparse matrices by action."""
    from scipy import sparse

    objective, payoff = _objective(reward, cost)
    layout = layout and str(layout).upper()
    if layout not in (None, "ASS", "SAS"):
        raise InputError(f"there is no layout '{layout}'", _LAYOUTS)
    by_action = _is_sparse_list(P)
    P = P if by_action else _numbers("P", P)
    n_states, n_actions, layout = _dimensions((len(P), *P[0].shape) if by_action else P.shape, layout, by_action)
    # Row s * n_actions + a of the pair form is row a * n_states + s of the matrices laid end to end.
    order = np.arange(n_states * n_actions).reshape(n_actions, n_states).T.ravel()

    def pair_form(cube: Any) -> Any:
        if _is_sparse_list(cube):
            if {matrix.shape for matrix in cube} != {(n_states, n_states)} or len(cube) != n_actions:
                raise InputError(f"expected {n_actions} matrices of {n_states} x {n_states}, one for each action")
            return sparse.vstack(list(cube), format="csr")[order]
        return sparse.csr_array((cube.transpose(1, 0, 2) if layout == "ASS" else cube).reshape(-1, n_states))

    matrix = pair_form(P)
    payoff = payoff if _is_sparse_list(payoff) else _numbers(objective, payoff)
    if _is_sparse_list(payoff) or (not by_action and payoff.shape == P.shape):
        payoff = _mean_over_outcomes(matrix, pair_form(payoff))
    elif payoff.shape in ((), (n_states,), (n_states, n_actions)):
        payoff = np.broadcast_to(payoff.T, (n_actions, n_states)).T.ravel()
    else:
        raise InputError(
            f"{objective} has shape {payoff.shape}, and P has {n_states} states and {n_actions} actions",
            f"Give it the shape ({n_states},), ({n_states}, {n_actions}) or that of P.",
        )
    states, actions = np.divmod(np.arange(n_states * n_actions), n_actions)
    return from_pairs(states, actions, matrix, criterion=criterion, **{objective: payoff})


def _dimensions(shape: tuple[int, ...], layout: str | None, by_action: bool) -> tuple[int, int, str]:
    fitting = [name for name in ("ASS", "SAS") if len(shape) == 3 and shape[2] == shape[name == "ASS"] and all(shape)]
    fitting = [name for name in fitting if layout in (None, name) and (name == "ASS" or not by_action)]
    if not fitting:
        raise InputError(f"P has shape {shape}, which does not fit the layout {layout or 'ASS or SAS'}", _LAYOUTS)
    if len(fitting) == 2 and shape[0] > 1:
        raise InputError(f"P has shape {shape}, which fits either layout", f"Give the layout. {_LAYOUTS}")
    return shape[2], shape[fitting[0] == "SAS"], fitting[0]


def _mean_over_outcomes(matrix: Any, payoffs: Any) -> Floats:
    matrix.eliminate_zeros()
    filled = np.diff(matrix.indptr) > 0
    row = owners(matrix.indptr)
    shares = matrix.data / np.bincount(row, matrix.data)[row]
    each = np.asarray(payoffs[row, matrix.indices]).ravel()
    mean = np.zeros(len(filled))
    mean[filled] = expected(shares, each, offsets(np.diff(matrix.indptr)[filled]))[0]
    return mean


def _is_sparse_list(given: Any) -> bool:
    listed = isinstance(given, list | tuple) or (isinstance(given, np.ndarray) and given.dtype == object)
    return listed and len(given) > 0 and all(hasattr(item, "tocsr") for item in given)


def _objective(reward: Any, cost: Any) -> tuple[Literal["cost", "reward"], Any]:
    if (reward is None) == (cost is None):
        raise InputError("give either reward or cost", "A reward is maximised, and a cost is minimised.")
    return ("reward", reward) if cost is None else ("cost", cost)


def _numbers(name: str, given: Any) -> Floats:
    try:
        return np.asarray(given, order="C").astype(np.float64, casting="same_kind", copy=False)
    except (TypeError, ValueError):
        raise InputError(f"{name} is not an array of real numbers", "Give every row the same length.") from None


def _whole(name: str, given: Any) -> Ints:
    array = np.asarray(given)
    if array.dtype.kind not in "iu" and not (array.dtype.kind == "f" and (np.nan_to_num(array) % 1 == array * 0).all()):
        raise InputError(f"{name} must be whole numbers", "States are numbered from 0, as the columns of P are.")
    return np.asarray(array, np.int64)


def _sparse_rows(P: Any) -> tuple[Rows, int]:
    if not hasattr(P, "tocsr"):
        P = _numbers("P", P)
    if len(P.shape) != 2 or not all(P.shape):
        raise InputError(f"P has shape {P.shape}", "It needs a row for each pair and a column for each state.")
    if isinstance(P, np.ndarray):
        row, column = np.nonzero(P)
        start, data = offsets(np.bincount(row, minlength=len(P))), P[row, column]
    else:
        P = P.tocsr()
        start, column, data = P.indptr, P.indices[: P.nnz], _numbers("P", P.data[: P.nnz])
    check_model_size(P.shape[1], P.shape[0], len(data), None)
    if column.dtype != np.int32:
        column = np.clip(column, -1, P.shape[1])  # so that narrowing cannot turn a wrong index into a right one
    return Rows(np.ascontiguousarray(start, np.int32), np.ascontiguousarray(column, np.int32), data), P.shape[1]


def _coded(actions: NDArray[Any]) -> tuple[Ints, ActionNames]:
    """Small whole numbers are their own codes; anything else is numbered in order of first appearance."""
    if actions.dtype.kind in "iu" and (actions := np.asarray(actions, np.int64)).view(np.uint64).max() < 2**31:
        return actions, lambda t, states, codes: [Column("action", codes.astype(np.int64), np.arange(len(codes)))]
    levels, first, codes = np.unique(actions, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return np.argsort(order)[codes], listed_actions(
        levels[order].astype(object if levels.dtype.kind in "US" else levels.dtype)
    )


def _sorted_pairs(
    states: Ints, codes: Ints, reward: Floats, rows: Rows, n_states: int, name_pair: Callable[[int], str]
) -> Ints:
    """The careful way through, for pairs that are out of order, forbidden or wrong. Actions keep their order."""
    if (wrong := (states < 0) | (states >= n_states)).any():
        raise InputError(
            f"there is no state {states[wrong.argmax()]}", f"P has columns for states 0 to {n_states - 1}."
        )
    if (np.diff(rows.start) < 0).any() or rows.start[0] != 0:
        raise InputError("the row pointers of P do not rise from 0", "Check its indptr.")
    if (wrong := ~(reward < inf)).any():
        hint = "A payoff is finite, or forbids the action: a cost of inf, or a reward of -inf."
        raise InputError(f"the payoff of {name_pair(int(wrong.argmax()))} is NaN or infinitely good", hint)
    offered = np.flatnonzero(reward > -inf)
    if not (counts := np.bincount(states[offered], minlength=n_states)).all():
        raise InputError(f"state {counts.argmin()} offers no action", "Give a terminal state a free loop to itself.")
    by_action = np.lexsort((codes, states))
    if (wrong := (np.diff(states[by_action]) == 0) & (np.diff(codes[by_action]) == 0)).any():
        raise InputError(f"{name_pair(int(by_action[wrong.argmax()]))} is given twice", _ONE_PER_ROW)
    return offered[np.argsort(states[offered], kind="stable")]


def _checked(rows: Rows, n_states: int, name_pair: Callable[[int], str]) -> tuple[Rows, Ints | None]:
    """Rows that are distributions over the states, shared where that pays, and the row of each pair."""
    rows, row_of_pair = shared(rows)

    def blame(row: int, cause: str, hint: str) -> InputError:
        pair = row if row_of_pair is None else int((row_of_pair == row).argmax())
        return InputError(f"the probabilities of {name_pair(pair)} {cause}", hint)

    if not are_clean(rows, n_states):
        row = owners(rows.start)
        if (wrong := (rows.next_state < 0) | (rows.next_state >= n_states)).any():
            raise blame(int(row[wrong.argmax()]), "lead to a state that does not exist", "Check the indices of P.")
        probability = normalised(rows.probability, row, rows.n_rows, blame)
        kept = probability > 0
        rows = Rows(offsets(np.bincount(row[kept])), rows.next_state[kept], probability[kept])
    if row_of_pair is None and len(rows.probability) == rows.n_rows > 2 * n_states:
        each = np.arange(n_states + 1, dtype=np.int32)  # a deterministic model has one row for each next state
        return Rows(each, each[:-1], np.ones(n_states)), rows.next_state
    return rows, row_of_pair


def _outcomes_of(mdp: MDP, sign: float) -> Callable[[int, Ints, Ints], Outcomes]:
    def outcomes(t: int, states: Ints, actions: Ints) -> Outcomes:
        pairs = mdp.pairs_at(states, actions)
        starts, entries = mdp.entries(pairs)
        origin = owners(starts)
        return Outcomes(
            origin, mdp.probability[entries], mdp.next_state[entries], sign * mdp.reward[pairs][origin] + 0.0
        )

    return outcomes


@jit.Kernel
def _index_pairs(
    start: int, stop: int, states: Ints, codes: Ints, reward: Floats, row_start: Ints, first_pair: Ints, action: Ints
) -> bool:
    """Fills `first_pair` and `action`, and says whether all is in the usual order and every payoff finite."""
    n_states = len(first_pair) - 1
    state, code = (states[start - 1], codes[start - 1]) if start else (-1, 0)
    fine = row_start[0] == 0 and states[len(states) - 1] == n_states - 1
    for pair in range(start, stop):
        if states[pair] != state:
            if states[pair] != state + 1 or not 0 <= states[pair] < n_states:
                return False
            state, code = states[pair], -1
            first_pair[state] = pair
        fine &= (
            (state >= 0) & (codes[pair] > code) & (abs(reward[pair]) < inf) & (row_start[pair] <= row_start[pair + 1])
        )
        action[pair] = code = codes[pair]
    first_pair[n_states] = len(states)
    return fine
