"""What was learned, as JSON and as CSV."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dpsolve.analysis.learning.result import Learner, Learning, Snapshot
from dpsolve.errors import InputError
from dpsolve.model.spaces import Column
from dpsolve.report.formats.columns import chunks, column, constant
from dpsolve.report.names import action_column
from dpsolve.report.results.learning_updates import update_items
from dpsolve.report.results.solution_data import lookahead_items, offered_actions, policy_items, q_columns, state_items
from dpsolve.report.style import Style


def data(result: Learning, style: Style) -> dict[str, Any]:
    problem = result.problem
    return {
        "kind": problem.kind,
        "objective": problem.objective,
        "runs": result.runs,
        "seed": result.seed,
        "states": state_items(problem),
        "learners": [_learner(learner, result) for learner in result.learners],
    }


def _learner(learner: Learner, result: Learning) -> dict[str, Any]:
    problem, exact = learner.problem, learner.exact
    fields = {
        "method": learner.method,
        "setting": learner.setting,
        "criterion": problem.criterion.name,
        "gamma": problem.criterion.gamma,
        "horizon": problem.criterion.horizon,
        "params": {name: value for name, value in problem.params.items() if isinstance(value, int | float | str)},
        "alpha": _number_or_formula(learner.alpha),
        "epsilon": _number_or_formula(learner.epsilon),
        "episodes": learner.episodes,
        "steps": learner.steps,
        **({} if problem.states is result.problem.states else {"states": state_items(problem)}),
        **_snapshot(learner, learner.last),
        "losses": learner.losses,
        "exact_values": exact and exact.values,
        "late_return": learner.late_return,
        "returns": learner.returns,
    }
    if problem.criterion.horizon is not None:
        fields["stages"] = ({"t": t} | _tables(learner, learner.last, t) for t in range(problem.criterion.horizon))
    if len(learner.snapshots) > 1:
        fields["trace"] = ({"episode": each.episode} | _snapshot(learner, each) for each in learner.snapshots)
    if learner.updates is not None:
        fields["updates"] = update_items(learner)
    return fields


def _number_or_formula(text: str | None) -> float | str | None:
    try:
        return text and float(text)
    except ValueError:
        return text


def _snapshot(learner: Learner, snapshot: Snapshot) -> dict[str, Any]:
    gain = {} if snapshot.gain is None else {"gain": snapshot.gain}
    return _tables(learner, snapshot, 0) | gain | {"loss": snapshot.loss, "rms_error": snapshot.rms_error}


def _tables(learner: Learner, snapshot: Snapshot, t: int) -> dict[str, Any]:
    decisions = snapshot.decisions(t)
    return {
        "q": decisions and lookahead_items(learner.problem, decisions, with_q=True),
        "values": snapshot.values(t),
        "policy": decisions and policy_items(learner.problem, t, decisions.action),
        "visited": snapshot.visited(t),
    }


def records(result: Learning, style: Style) -> Iterator[list[Column]]:
    """One row per learner and state; also per stage with a horizon, and per episode if any earlier one is kept."""
    learners = result.learners
    if len({tuple(axis.name for axis in learner.problem.states.axes) for learner in learners}) > 1:
        raise InputError("these problems have different state variables, so no one table holds them", "Use JSON.")
    names = dict.fromkeys(name for learner in learners for name in learner.setting)
    actions = dict.fromkeys(name for learner in learners if style.q for name in offered_actions(learner.problem))
    offered = {name: place for place, name in enumerate(actions)}
    has_stages = any(learner.problem.criterion.horizon is not None for learner in learners)
    has_episodes = bool(style.trace or style.show)
    for learner in learners:
        problem = learner.problem
        for snapshot in learner.snapshots if has_episodes else [learner.last]:
            if snapshot is not learner.last and not (snapshot.is_listed or style.trace):
                continue
            for t in range(snapshot.layout.n_stages):
                when = {"method": learner.method} | {name: learner.setting.get(name) for name in names}
                when |= ({"episode": snapshot.episode} if has_episodes else {}) | ({"t": t} if has_stages else {})
                decisions, values = snapshot.decisions(t), snapshot.values(t)
                for at, q in zip(chunks(len(values)), q_columns(problem, decisions, offered), strict=True):
                    leading = [constant(name, _cell(value), len(at)) for name, value in when.items()]
                    action = constant("action", None, len(at))
                    action = action_column(problem, t, at, decisions.action[at]) if decisions else action
                    yield [*leading, *problem.states.columns(at), column("estimate", values[at]), action, *q]


def _cell(value: Any) -> Any:
    return value if value is None or np.isscalar(value) else str(value)
