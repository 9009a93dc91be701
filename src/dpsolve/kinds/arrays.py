"""Models given as arrays. Clean ones are checked in one pass and used where they lie, without a copy."""

from collections.abc import Callable
from math import inf
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy import sparse
lazy from scipy.sparse import csr_array

from dpsolve import arithmetic, jit
from dpsolve.errors import InputError
from dpsolve.kinds.finite import Objective, StoredOutcomes
from dpsolve.kinds.lower import expected, normalised
from dpsolve.kinds.payoffs import SIGNS
from dpsolve.kinds.rows import are_clean, shared
from dpsolve.limits import check_model_size
from dpsolve.model.arrays import Floats, Ints, offsets, owners, sums_by
from dpsolve.model.criterion import Criterion
from dpsolve.model.mdp import MDP, NO_ACTION
from dpsolve.model.problem import Problem
from dpsolve.model.rows import Rows
from dpsolve.model.spaces import Axis, ListedActions, States, Stationary

LAYOUTS = {"ASS": (1, 0, 2), "SAS": (0, 1, 2), "SSA": (0, 2, 1)}  # the axes of the state, the action and the next state
_LAYOUTS = (
    "ASS is P[action, state, next], as in Python's MDP toolbox; SAS is P[state, action, next], as in QuantEcon; "
    "SSA is P[state, next, action], as in MATLAB's toolbox."
)
_ONE_PER_ROW = "Give one state, one action and one payoff for each row of P."


class PairForm(NamedTuple):
    """Row i of P, sparse or dense, is where actions[i] leads from states[i]. Nothing has been checked."""

    states: Any
    actions: Any
    P: Any
    payoff: Any
    objective: Objective


def objective_of(reward: Any, cost: Any) -> tuple[Any, Objective]:
    """The one of the two that is given, and its name."""
    if (reward is None) == (cost is None):
        raise InputError("give either reward or cost", "A reward is maximised, and a cost is minimised.")
    return (reward, "reward") if cost is None else (cost, "cost")


def from_arrays(P: Any, payoff: Any, objective: Objective, layout: str | None, criterion: Criterion) -> Problem:
    return _problem(pair_form(P, payoff, objective, layout), criterion)


def from_pairs(states: Any, actions: Any, P: Any, payoff: Any, objective: Objective, criterion: Criterion) -> Problem:
    return _problem(listed_pairs(states, actions, P, payoff, objective), criterion)


def _problem(pairs: PairForm, criterion: Criterion) -> Problem:
    mdp, names = stored_model(pairs, np.zeros(0, int))
    states = States((Axis("state", np.arange(mdp.n_states)),))
    outcomes = StoredOutcomes(mdp, SIGNS[pairs.objective], mdp.n_states)
    return Problem("mdp", pairs.objective, criterion, states, names, Stationary(mdp), outcomes)


def pair_form(P: Any, payoff: Any, objective: Objective, layout: str | None) -> PairForm:
    """From a P with three axes or a matrix per action. Payoffs are per state, per [state, action], or shaped like P."""
    layout = layout and str(layout).upper()
    if layout and layout not in LAYOUTS:
        raise InputError(f"there is no layout '{layout}'", _LAYOUTS)
    P, payoff = _encoded(P), _encoded(payoff)
    matrices = _matrices(P, layout)
    cube = None if matrices else _numbers("P", P)
    if cube is not None:
        layout = _layout(cube, layout)
    shape = (matrices[0].shape[0], len(matrices)) if cube is None else cube.transpose(LAYOUTS[str(layout)]).shape
    n_states, n_actions = shape[:2]

    def by_pair(given: Any) -> Any:
        if isinstance(given, np.ndarray):
            return sparse.csr_array(given.transpose(LAYOUTS[layout or "ASS"]).reshape(-1, n_states))
        if {matrix.shape for matrix in given} != {(n_states, n_states)} or len(given) != n_actions:
            raise InputError(f"expected {n_actions} matrices of {n_states} x {n_states}, one for each action")
        order = np.arange(n_states * n_actions).reshape(n_actions, n_states).T.ravel()
        return sparse.vstack([_csr(matrix) for matrix in given], format="csr")[order]

    matrix = by_pair(matrices or cube)
    table = _matrices(payoff, layout) or _numbers(objective, payoff)
    sides = {"S": n_states, "A": n_actions}
    if isinstance(table, list) or table.shape == tuple(sides[axis] for axis in layout or "ASS"):
        payoff = _mean_over_outcomes(matrix, by_pair(table))
    elif table.shape == (n_states, n_actions):
        payoff = table.ravel()
    elif table.shape in ((), (1, 1), (n_states,), (n_states, 1)) or (
        table.shape == (1, n_states) and n_states != n_actions
    ):
        payoff = np.broadcast_to(table.ravel(), n_states).repeat(n_actions)
    else:
        raise InputError(
            f"{objective} has shape {table.shape}, and P has {n_states} states and {n_actions} actions",
            f"Give it the shape ({n_states},), ({n_states}, {n_actions}) or that of P.",
        )
    states, actions = np.divmod(np.arange(n_states * n_actions), n_actions)
    return PairForm(states, actions, matrix, payoff, objective)


def listed_pairs(states: Any, actions: Any, P: Any, payoff: Any, objective: Objective) -> PairForm:
    """From a P with a row for each pair."""
    return PairForm(states, actions, _encoded(P), _encoded(payoff), objective)


def _encoded(given: Any) -> Any:
    """The caller's numbers, in whatever container they come, as doubles that stand for fractions if any do."""
    if not arithmetic.is_exact():
        return given
    if hasattr(given, "tocsr"):
        matrix = given.tocoo() if given.format == "coo" else _csr(given).tocoo()
        check_model_size(0, 0, matrix.nnz, None)
        places, entry = np.unique(np.ravel_multi_index(matrix.coords, matrix.shape), return_inverse=True)
        sums = sums_by(entry, arithmetic.decoded(arithmetic.from_python(matrix.data)))  # of entries given twice
        return type(matrix)((arithmetic.encoded(sums), np.unravel_index(places, matrix.shape)), matrix.shape)
    if _matrices(given, None):
        items = given.ravel().tolist() if isinstance(given, np.ndarray) else given
        return [_encoded(item) for item in items] if any(hasattr(item, "tocsr") for item in items) else _cell(items)
    return arithmetic.from_python(given)


def _cell(matrices: list[Any]) -> NDArray[Any]:
    return np.fromiter(map(arithmetic.from_python, matrices), object)


def _matrices(given: Any, layout: str | None) -> list[Any]:
    """The matrices of the actions, if that is what is given: a list with sparse ones, or a cell or object array."""
    if isinstance(given, np.ndarray) and given.dtype == object and layout != "SAS":
        items = given.ravel().tolist()
    elif isinstance(given, list | tuple) and any(hasattr(item, "tocsr") for item in given):
        items = list(given)
    else:
        return []
    items = [_numbers("P", item) if isinstance(item, list) else item for item in items]
    return items if all(getattr(item, "ndim", 0) == 2 for item in items) else []


def _layout(P: Floats, asked: str | None) -> str:
    shape = P.shape
    fitting = [
        name
        for name, (state, _, following) in LAYOUTS.items()
        if asked in (None, name) and len(shape) == 3 and all(shape) and shape[state] == shape[following]
    ]
    if not fitting:
        raise InputError(f"P has shape {shape}, which does not fit the layout {asked or 'ASS, SAS or SSA'}", _LAYOUTS)
    if len(fitting) == 1 or shape[0] == 1:
        return fitting[0]
    if np.allclose(P.sum(axis=1), 1) and not np.allclose(P.sum(axis=2), 1):
        return "SSA"
    raise InputError(f"P has shape {shape}, which fits either layout ASS or SAS", f"Give the layout. {_LAYOUTS}")


def _mean_over_outcomes(matrix: Any, payoffs: Any) -> Floats:
    matrix.eliminate_zeros()
    filled = np.diff(matrix.indptr) > 0
    row = owners(matrix.indptr)
    with np.errstate(all="ignore"):  # a row that is no distribution is refused later
        weights = arithmetic.decoded(matrix.data)
        totals = sums_by(row, weights)
        shares = weights / np.where(totals == 0, np.nan, totals)[row]
    each = arithmetic.decoded(np.asarray(payoffs[row, matrix.indices]).ravel())
    mean = np.zeros(len(filled), arithmetic.dtype())
    mean[filled] = expected(shares, each, offsets(np.diff(matrix.indptr)[filled]))[0]
    return arithmetic.encoded(mean)


def _numbers(name: str, given: Any) -> Floats:
    """As contiguous doubles with no mark of a byte order, which kernels cannot take."""
    try:
        array = np.asarray(given.toarray() if hasattr(given, "toarray") else given, order="C")
        array = np.array(array.tolist()) if array.dtype == object else array
        if array.dtype == object and all(isinstance(item, Real) for item in array.flat):  # such as fractions
            array = array.astype(float)
        return array.astype(np.float64, casting="same_kind", copy=False).view(np.float64)
    except TypeError, ValueError:
        raise InputError(f"{name} is not an array of real numbers", "Give every row the same length.") from None


def _csr(matrix: Any) -> Any:
    """The same in rows. SciPy converts only matrices in this machine's byte order."""
    if not hasattr(matrix, "tocsr"):
        return csr_array(_numbers("P", matrix))
    if matrix.format in ("csr", "csc"):  # a file may hold any indices, and converting trusts them
        matrix = type(matrix)((_numbers("P", matrix.data), matrix.indices, matrix.indptr), matrix.shape)
        try:
            matrix.check_format()
        except ValueError as error:
            raise InputError(f"a sparse matrix is damaged: {error}") from None
    return matrix.tocsr()


def stored_model(pairs: PairForm, terminal: Ints) -> tuple[MDP, ListedActions]:
    """The checked model and the names of its actions. Whatever pairs the `terminal` states have are dropped unread."""
    rows, n_states = _sparse_rows(pairs.P)
    states, actions = _whole("states", pairs.states), np.asarray(pairs.actions)
    payoff = _numbers(pairs.objective, pairs.payoff)
    for name, given in ("states", states), ("actions", actions), (pairs.objective, payoff):
        if given.shape != (rows.n_rows,):
            raise InputError(f"{name} has shape {given.shape}, and P has {rows.n_rows:,} rows", _ONE_PER_ROW)
    jit.foresee(10 * len(rows.probability))
    codes, names = _coded(actions)
    reward = payoff if pairs.objective == "reward" else 0.0 - payoff

    def name_pair(state: int, code: int) -> str:
        return f"state {state}, action {code if names.levels is None else names.levels[code]}"

    first_pair: Ints = np.empty(n_states + 1, np.int32)
    action: Ints = np.empty(rows.n_rows, np.int32)
    in_order = _index_pairs.over(rows.n_rows, 4 * rows.n_rows, states, codes, reward, rows.start, first_pair, action)
    if len(terminal) or not all(in_order):
        first_pair, action, reward, rows = _sorted_pairs(states, codes, reward, rows, n_states, terminal, name_pair)
    rows, row_of_pair = _checked(rows, n_states, lambda pair: name_pair(owners(first_pair)[pair], action[pair]))
    return MDP(first_pair, action, arithmetic.decoded(reward), row_of_pair, *rows), names


def _whole(name: str, given: Any) -> Ints:
    array = np.asarray(given)
    if array.dtype.kind not in "iu" and not (array.dtype.kind == "f" and (np.nan_to_num(array) % 1 == array * 0).all()):
        raise InputError(f"{name} must be whole numbers", "States are numbered from 0, as the columns of P are.")
    return np.asarray(array, np.int64, order="C").view(np.int64)


def _sparse_rows(P: Any) -> tuple[Rows, int]:
    if not hasattr(P, "tocsr"):
        P = _numbers("P", P)
    if len(P.shape) != 2 or not all(P.shape):
        raise InputError(f"P has shape {P.shape}", "It needs a row for each pair and a column for each state.")
    if isinstance(P, np.ndarray):
        row, column = np.nonzero(P)
        start, data = offsets(np.bincount(row, minlength=len(P))), P[row, column]
    else:
        P = P if P.format == "csr" else _csr(P)
        start, column, data = P.indptr, P.indices[: P.nnz], _numbers("P", P.data[: P.nnz])
    check_model_size(P.shape[1], P.shape[0], len(data), None)
    if column.dtype != np.int32:
        column = np.clip(column, -1, P.shape[1])  # so that narrowing cannot turn a wrong index into a right one
    indptr, indices = (np.ascontiguousarray(array, np.int32).view(np.int32) for array in (start, column))
    return Rows(indptr, indices, data), P.shape[1]


def _coded(actions: NDArray[Any]) -> tuple[Ints, ListedActions]:
    """Small whole numbers are their own codes; anything else is numbered in order of first appearance."""
    if actions.dtype.kind in "iu" and (codes := _whole("actions", actions)).view(np.uint64).max() < 2**31:
        return codes, ListedActions(None)
    levels, first, codes = np.unique(actions, return_index=True, return_inverse=True)
    order = np.argsort(first)
    levels = levels[order].astype(object if levels.dtype.kind in "US" else levels.dtype.type)
    return np.argsort(order)[codes], ListedActions(levels)


def _sorted_pairs(
    states: Ints,
    codes: Ints,
    reward: Floats,
    rows: Rows,
    n_states: int,
    terminal: Ints,
    name_pair: Callable[[int, int], str],
) -> tuple[Ints, Ints, Floats, Rows]:
    """Check pairs that are not all in order and finite, and sort them by state. Actions keep their order.

    Returns `first_pair`, `action`, `reward` and the rows. Forbidden pairs are dropped. A state that is left with none
    gets a loop, which is free if it is terminal and else pays -inf.
    """
    if (wrong := (states < 0) | (states >= n_states)).any():
        hint = f"P has columns for states 0 to {n_states - 1}."
        raise InputError(f"there is no state {states[wrong.argmax()]}", hint)
    if (np.diff(rows.start) < 0).any() or rows.start[0] != 0:
        raise InputError("the row pointers of P do not rise from 0", "Check its indptr.")
    is_terminal = np.bincount(terminal, minlength=n_states) > 0
    used = np.flatnonzero(~is_terminal[states])
    if len(bad := used[~(reward[used] < inf)]):
        hint = "A payoff is finite, or forbids the action: a cost of inf, or a reward of -inf."
        raise InputError(f"the payoff of {name_pair(states[bad[0]], codes[bad[0]])} is NaN or infinitely good", hint)
    by_action = used[np.lexsort((codes[used], states[used]))]
    if len(bad := by_action[1:][(np.diff(states[by_action]) == 0) & (np.diff(codes[by_action]) == 0)]):
        raise InputError(f"{name_pair(states[bad[0]], codes[bad[0]])} is given twice", _ONE_PER_ROW)
    first_code = np.full(n_states, NO_ACTION)
    first_code[states[used[::-1]]] = codes[used[::-1]]
    if (wrong := (first_code == NO_ACTION) & ~is_terminal).any():
        hint = "If the run ends there, give it one action that stays there and pays 0."
        raise InputError(f"state {wrong.argmax()} offers no action", hint)

    offered = used[reward[used] > -inf]
    loops = np.flatnonzero(np.bincount(states[offered], minlength=n_states) == 0).astype(np.int32)
    if len(loops):
        offered = np.append(offered, len(states) + np.arange(len(loops)))
        states, codes = np.append(states, loops), np.append(codes, first_code[loops])
        reward = np.append(reward, np.where(is_terminal[loops], 0.0, -inf))
        start = np.append(rows.start, rows.start[-1] + np.arange(1, len(loops) + 1, dtype=np.int32))
        rows = Rows(start, np.append(rows.next_state, loops), np.append(rows.probability, np.ones(len(loops))))
    order = offered[np.argsort(states[offered], kind="stable")]
    return offsets(np.bincount(states[order])), codes[order].astype(np.int32), reward[order], rows.only(order)


def _checked(rows: Rows, n_states: int, name_pair: Callable[[int], str]) -> tuple[Rows, Ints | None]:
    """Rows that are distributions over the states, shared where that pays, and the row of each pair."""
    rows, row_of_pair = shared(rows)

    def error(row: int, cause: str, hint: str) -> InputError:
        pair = row if row_of_pair is None else int((row_of_pair == row).argmax())
        return InputError(f"the probabilities of {name_pair(pair)} {cause}", hint)

    if arithmetic.is_exact() or not are_clean(rows, n_states):
        row = owners(rows.start)
        if (wrong := (rows.next_state < 0) | (rows.next_state >= n_states)).any():
            raise error(int(row[wrong.argmax()]), "lead to a state that does not exist", "Check the indices of P.")
        probability = normalised(rows.probability, row, rows.n_rows, error)
        kept = probability > 0
        rows = Rows(offsets(np.bincount(row[kept])), rows.next_state[kept], probability[kept])
    if row_of_pair is None and len(rows.probability) == rows.n_rows > 2 * n_states:
        each = np.arange(n_states + 1, dtype=np.int32)  # a deterministic model has one row for each next state
        return Rows(each, each[:-1], np.ones(n_states, arithmetic.dtype())), rows.next_state
    return rows, row_of_pair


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
