"""A solution as JSON and as CSV, every digit kept."""

import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.layout import Column
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.options import KEEP_ALL
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Decisions, Solution
from dpsolve.views.columns import CHUNK, Texts, chunks, column, constant, json_items, texts, weave
from dpsolve.views.json import Items, label_pieces
from dpsolve.views.names import action_column, distinct
from dpsolve.views.style import Style

if TYPE_CHECKING:
    from dpsolve.model.lqr import LQRSolution


def opening_fields(solution: "Solution | LQRSolution") -> dict[str, Any]:
    problem, criterion = solution.problem, solution.problem.criterion
    return {
        "kind": problem.kind,
        "criterion": criterion.name,
        "objective": problem.objective,
        "gamma": criterion.gamma,
        "horizon": criterion.horizon,
        "method": solution.method,
        "converged": solution.converged,
        "iterations": solution.iterations,
    }


def data(solution: Solution, style: Style) -> dict[str, Any]:
    problem = solution.problem
    fields = opening_fields(solution) | {"error_bound": solution.error_bound, "discretised": problem.discretised}
    if problem.start is not None:
        fields["start"] = {"index": problem.start, "value": solution.values[problem.start]}
    fields["states"] = state_items(problem)
    fields["values"] = solution.values
    if solution.gain is not None:
        fields["gain"] = solution.gain
    fields["policy"] = policy_items(problem, solution.decisions.t, solution.decisions.action)
    fields["optimal_actions"] = _lookahead_items(problem, solution.decisions, with_q=False)
    if style.q:
        fields["q"] = _lookahead_items(problem, solution.decisions, with_q=True)
    if style.trace:
        fields["trace"] = (
            {"k": step.k, "values": step.values, "change": step.change, "error_bound": step.bound}
            | ({} if step.policy is None else {"policy": policy_items(problem, 0, step.policy)})
            for step in solution.trace
        )
    if solution.stages:
        fields["stages"] = (
            {"t": t, "to_go": to_go, "values": values}
            | ({} if decisions is None else {"policy": policy_items(problem, t, decisions.action)})
            for t, to_go, values, decisions in solution.stages
        )
    return fields


def state_items(problem: Problem, states: Ints | None = None) -> Items:
    """All the states, or these, as JSON names them."""

    def write(at: Ints) -> bytes:
        columns = problem.states.columns(at if states is None else states[at])
        if problem.kind == "grid":
            return weave(len(at), b"[", texts(columns[0], json_items), b",", texts(columns[1], json_items), b"],")
        return weave(len(at), *label_pieces(columns), b",")

    return Items(len(problem.states if states is None else states), write)


def policy_items(problem: Problem, t: int, codes: Ints) -> Items:
    def write(at: Ints) -> bytes:
        acting = codes[at] != NO_ACTION
        pieces = label_pieces(problem.actions(t, at[acting], codes[at[acting]])) if acting.any() else []
        spread = [_where(acting, piece, b"") for piece in pieces]
        return weave(len(at), *spread, _where(acting, b",", b"null,"))

    return Items(len(codes), write)


def _where(chosen: Any, piece: bytes | Texts, otherwise: bytes) -> bytes | Texts:
    if chosen.all():
        return piece
    spread = np.full(len(chosen), otherwise, object)
    spread[chosen] = piece
    return spread


def _lookahead_items(problem: Problem, decisions: Decisions, with_q: bool) -> Items:
    """Per state, the list of its optimal actions, or the mapping from each action to its Q-value."""
    opening, closing = (b"{", b"},") if with_q else (b"[", b"],")

    def write(at: Ints) -> bytes:
        state, action, q, optimal = decisions.lookahead
        pairs = _pairs_of(state, at)
        pairs = pairs if with_q else pairs[optimal[pairs]]
        if not len(pairs):
            return (opening + closing) * len(at)
        state, action = state[pairs], action[pairs]
        if with_q:
            keys = texts(action_column(problem, decisions.t, state, action), lambda v: json_items(v.astype(str)))
            pieces: list[bytes | Texts] = [keys, b":", json_items(q[pairs])]
        else:
            pieces = label_pieces(problem.actions(decisions.t, state, action))
        # After a pair comes a comma within its state; else the brackets of each state up to the next pair's.
        steps = np.diff(state, append=at[-1] + 1)
        joints = np.full(steps.max() + 1, b",", object)
        for step in np.flatnonzero(np.bincount(steps)[1:]) + 1:
            joints[step] = (closing + opening) * step
        body = weave(len(pairs), *pieces, joints[steps])
        return opening + (closing + opening) * (state[0] - at[0]) + body[:-1]

    count = len(decisions.action)
    return Items(count, write, max(1, min(CHUNK, 4 * CHUNK * count // problem.mdp.n_pairs)))


def records(solution: Solution, style: Style) -> Iterator[list[Column]]:
    """One row per state; with a horizon, per stage and state; with `--trace`, per iteration and state."""
    problem, decisions = solution.problem, solution.decisions
    if solution.stages:
        show = style.show or KEEP_ALL
        for t, to_go, values, choice in solution.stages:
            if show.wants(to_go) or (to_go == solution.iterations and (show.last or not show.ranges)):
                for batch in state_rows(problem, values, t, choice.action if choice else None):
                    yield [constant("t", t, len(batch[0].codes)), *batch]
    elif style.trace:
        for step in solution.trace:
            codes = decisions.action if step.k == solution.iterations else step.policy
            for batch in state_rows(problem, step.values, 0, codes):
                yield [constant("k", step.k, len(batch[0].codes)), *batch]
    else:
        gain = [] if solution.gain is None else [("gain", solution.gain)]
        batches = state_rows(problem, solution.values, decisions.t, decisions.action, *gain)
        yield from map(operator.add, batches, _q_columns(problem, decisions)) if style.q else batches


def state_rows(
    problem: Problem, values: Floats, t: int, codes: Ints | None, *extra: tuple[str, Floats]
) -> Iterator[list[Column]]:
    """Batches of the state's columns, `value`, `action`, and any further named numbers per state."""
    for at in chunks(len(values)):
        action = constant("action", None, len(at)) if codes is None else action_column(problem, t, at, codes[at])
        further = [column(name, numbers[at]) for name, numbers in extra]
        yield [*problem.states.columns(at), column("value", values[at]), action, *further]


def _q_columns(problem: Problem, decisions: Decisions) -> Iterator[list[Column]]:
    """For each batch of states, a column per action, empty where it is not offered."""
    state, action, q, _ = decisions.lookahead
    actions = distinct(action_column(problem, decisions.t, state, action))
    for at in chunks(len(problem.states)):
        pairs = _pairs_of(state, at)
        table = np.full((len(actions.levels), len(at)), np.nan)
        table[actions.codes[pairs], state[pairs] - at[0]] = q[pairs]
        yield [Column(f"q[{name}]", row, np.arange(len(at))) for name, row in zip(actions.levels, table, strict=True)]


def _pairs_of(state: Ints, at: Ints) -> Ints:
    """Where some consecutive states are in a lookahead."""
    return np.arange(*np.searchsorted(state, np.array([at[0], at[-1] + 1], state.dtype)))
