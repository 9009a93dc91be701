"""A solution as JSON and as CSV, every digit kept."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.options import KEEP_ALL
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Decisions, Iteration, Solution
from dpsolve.model.spaces import Column
from dpsolve.report.formats.columns import CHUNK, Texts, chunks, column, constant, interleave, json_items, texts
from dpsolve.report.formats.json import Items, label_pieces
from dpsolve.report.fractions import solution_fields
from dpsolve.report.names import action_column, distinct
from dpsolve.report.style import Style
lazy from dpsolve.analysis.lookahead import greedy_policy
lazy from dpsolve.model.lqr import LQRSolution
lazy from dpsolve.report.parts.routes import route_fields


def opening_fields(solution: Solution | LQRSolution) -> dict[str, Any]:
    """The fields with which the JSON of every solution begins."""
    problem, criterion = solution.problem, solution.problem.criterion
    return {
        "kind": problem.kind,
        "criterion": criterion.name,
        "objective": problem.objective,
        "gamma": getattr(problem, "stated_criterion", criterion).gamma,
        "horizon": criterion.horizon,
        "method": solution.method,
        "converged": solution.converged,
        "iterations": solution.iterations,
    }


def data(solution: Solution, style: Style, optimising: bool = True) -> dict[str, Any]:
    """Unless `optimising`, the values are a given policy's, so there are no greedy policies or optimal routes."""
    problem = solution.problem
    fields = opening_fields(solution) | {"error_bound": solution.error_bound, "discretised": problem.discretised}
    fields["operator"] = problem.operator
    if problem.has_start:
        fields["start"] = {"index": problem.start, "value": problem.at_start(solution.values)}
    fields["states"] = state_items(problem)
    fields["values"] = solution.values
    fields["error_bounds"] = solution.error_bounds
    if solution.gain is not None:
        fields |= {"gain": solution.gain, "gain_bound": solution.gain_bound}
        fields["bias_is_certified"] = solution.converged and solution.bias_is_certified
    fields["policy"] = policy_items(problem, solution.decisions.t, solution.decisions.action)
    fields["optimal_actions"] = lookahead_items(problem, solution.decisions, with_q=False)
    if solution.reference is not None:
        fields["reference"] = solution.reference
    if solution.occupancy is not None:
        fields["occupancy"] = lookahead_items(problem, solution.decisions.showing(solution.occupancy), with_q=True)
    if style.q:
        fields["q"] = lookahead_items(problem, solution.decisions, with_q=True)
    if style.trace:
        fields["trace"] = (_iteration_data(solution, step, optimising) for step in solution.trace)
    if solution.stages:
        fields["stages"] = (
            {"t": t, "to_go": to_go, "values": values}
            | ({} if decisions is None else {"policy": policy_items(problem, t, decisions.action)})
            for t, to_go, values, decisions in solution.stages
        )
    if solution.fractions:
        fields["fractions"] = solution_fields(solution.fractions, style)
    return fields | route_fields(solution) if optimising and is_network(problem) else fields


def _iteration_data(solution: Solution, step: Iteration, optimising: bool) -> dict[str, Any]:
    fields: dict[str, Any] = {"k": step.k, "values": step.values, "change": step.change, "error_bound": step.bound}
    if (codes := _policy_of(solution, step, optimising)) is not None:
        fields["policy"] = policy_items(solution.problem, 0, codes)
    return fields if step.gain is None else fields | {"gain": step.gain}


def _policy_of(solution: Solution, step: Iteration, optimising: bool) -> Ints | None:
    """The policy that policy iteration evaluated, or the greedy one of a sweep. With a horizon the stages have it."""
    if step.policy is not None or not optimising or solution.problem.criterion.horizon is not None:
        return step.policy
    return solution.decisions.action if step.k == solution.iterations else greedy_policy(solution.problem, step.values)


def is_network(problem: Problem) -> bool:
    """Whether it may be a shortest-route problem. Other runs need not load the code that finds out."""
    has_nodes = problem.kind in ("mdp", "system") and len(problem.states.axes) == 1 and not problem.discretised
    return has_nodes and problem.drawable and problem.criterion.name in ("total", "finite")


def state_items(problem: Problem, states: Ints | None = None) -> Items:
    """All the states, or these, as JSON names them."""

    def write(at: Ints) -> bytes:
        columns = problem.states.columns(at if states is None else states[at])
        if problem.kind == "grid":
            return interleave(len(at), b"[", texts(columns[0], json_items), b",", texts(columns[1], json_items), b"],")
        return interleave(len(at), *label_pieces(columns), b",")

    return Items(len(problem.states if states is None else states), write)


def policy_items(problem: Problem, t: int, codes: Ints) -> Items:
    """The action of each state, as JSON names it; null in a terminal state."""

    def write(at: Ints) -> bytes:
        acting = codes[at] != NO_ACTION
        pieces = label_pieces(problem.actions(t, at[acting], codes[at[acting]])) if acting.any() else []
        spread = [_where(acting, piece, b"") for piece in pieces]
        return interleave(len(at), *spread, _where(acting, b",", b"null,"))

    return Items(len(codes), write)


def _where(chosen: Any, piece: bytes | Texts, otherwise: bytes) -> bytes | Texts:
    if chosen.all():
        return piece
    spread = np.full(len(chosen), otherwise, object)
    spread[chosen] = piece
    return spread


def lookahead_items(problem: Problem, decisions: Decisions, with_q: bool) -> Items:
    """Per state, the list of its optimal actions, or the mapping from each action to its Q-value."""
    opening, closing = (b"{", b"},") if with_q else (b"[", b"],")

    def write(at: Ints) -> bytes:
        if with_q:
            state, action, q, _ = decisions.lookahead_in(at)
        else:
            pairs = _pairs_of(decisions.optimal_pairs[0], at)
            state, action = (part[pairs] for part in decisions.optimal_pairs)
        if not len(state):
            return (opening + closing) * len(at)
        if with_q:
            keys = texts(action_column(problem, decisions.t, state, action), lambda v: json_items(v.astype(str)))
            pieces: list[bytes | Texts] = [keys, b":", json_items(q)]
        else:
            pieces = label_pieces(problem.actions(decisions.t, state, action))
        # A pair is followed by a comma if the next is in the same state, or else by brackets for each state passed.
        steps = np.diff(state, append=at[-1] + 1)
        joints = np.full(steps.max() + 1, b",", object)
        for step in np.flatnonzero(np.bincount(steps)[1:]) + 1:
            joints[step] = (closing + opening) * step
        body = interleave(len(state), *pieces, joints[steps])
        return opening + (closing + opening) * (state[0] - at[0]) + body[:-1]

    count = len(decisions.action)
    if not problem.factored:
        n_pairs = problem.mdp.n_pairs
    else:
        n_pairs = int(problem.factored.size.pairs if with_q else len(decisions.optimal_pairs[0])) + 1
    return Items(count, write, max(1, min(CHUNK, 4 * CHUNK * count // n_pairs)))


def records(solution: Solution, style: Style, optimising: bool = True) -> Iterator[list[Column]]:
    """One row per state; with a horizon, per stage and state; with `--trace`, per iteration and state."""
    problem = solution.problem
    offered, visits = offered_actions(problem) if style.q else {}, None
    if solution.occupancy is not None:  # all of a state's is that of the policy's action
        visits = np.bincount(solution.decisions.lookahead.state, solution.occupancy, len(problem.states))
    for when, values, t, codes, decisions, own_gain in _tables(solution, style, optimising):
        gains = solution.gain if own_gain is None else own_gain
        has_gain = decisions is not None or own_gain is not None
        for at, q in zip(chunks(len(values)), q_columns(problem, decisions, offered), strict=True):
            clock = [constant(name, number, len(at)) for name, number in when.items()]
            action = constant("action", None, len(at)) if codes is None else action_column(problem, t, at, codes[at])
            gain = [] if gains is None else [column_if("gain", gains[at], has_gain)]
            used = [] if visits is None else [column_if("occupancy", visits[at], decisions is not None)]
            yield [*clock, *problem.states.columns(at), column("value", values[at]), action, *gain, *used, *q]


def column_if(name: str, values: Floats, applies: bool) -> Column:
    """A column of these values, which is left empty in rows to which they do not apply."""
    return column(name, values if applies else np.full(len(values), np.nan))


class _Table(NamedTuple):
    """The rows of one stage or iteration."""

    when: dict[str, int]  # the leading column, by its name
    values: Floats
    t: int
    codes: Ints | None
    decisions: Decisions | None  # where the values are an answer, and not a step on the way to one
    gain: Floats | None = None  # of a policy on the way


def _tables(solution: Solution, style: Style, optimising: bool) -> Iterator[_Table]:
    answer = solution.decisions
    if solution.stages:
        show = style.show or KEEP_ALL
        show = show if show.ranges else show._replace(last=True)
        for t, to_go, values, decisions in solution.stages:
            if show.picks(to_go, solution.iterations):
                yield _Table({"t": t}, values, t, decisions.action if decisions else None, decisions)
    elif style.trace:
        for step in solution.trace:
            if step.k == solution.iterations:
                yield _Table({"k": step.k}, step.values, 0, answer.action, answer)
            else:
                yield _Table({"k": step.k}, step.values, 0, _policy_of(solution, step, optimising), None, step.gain)
    else:
        yield _Table({}, solution.values, answer.t, answer.action, answer)


def offered_actions(problem: Problem) -> dict[Any, int]:
    """The index of the column for each action that is offered at any time."""
    names: dict[Any, None] = {}
    for t in range(problem.criterion.horizon or 0) if problem.time_varying else [0]:
        for state, action in _offers(problem, t):
            names |= dict.fromkeys(distinct(action_column(problem, t, state, action)).levels.tolist())
    return {name: place for place, name in enumerate(names)}


def _offers(problem: Problem, t: int) -> Iterator[tuple[Ints, Ints]]:
    if model := problem.factored:
        return (model.offers(t, block) for block in model.blocks())
    mdp = problem.stage(t)
    return iter([(mdp.state_of_pair[mdp.action != NO_ACTION], mdp.action[mdp.action != NO_ACTION])])


def q_columns(problem: Problem, decisions: Decisions | None, offered: dict[Any, int]) -> Iterator[list[Column]]:
    """For each batch of states, a column per action, empty where it is not offered."""
    for at in chunks(len(problem.states)):
        table = np.full((len(offered), len(at)), np.nan)
        if decisions and offered and len((ahead := decisions.lookahead_in(at)).q):
            actions = distinct(action_column(problem, decisions.t, ahead.state, ahead.action))
            places = np.array([offered[name] for name in actions.levels.tolist()], int)[actions.codes]
            table[places, ahead.state - at[0]] = ahead.q
        yield [column(f"q[{name}]", row) for name, row in zip(offered, table, strict=True)]


def _pairs_of(state: Ints, at: Ints) -> Ints:
    """The indices, in a lookahead, of the pairs of some consecutive states."""
    return np.arange(*np.searchsorted(state, np.array([at[0], at[-1] + 1], state.dtype)))
