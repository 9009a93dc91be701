"""A learner's updates, written out with their numbers."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from dpsolve.analysis.learning.agent import GAIN_STEP
from dpsolve.analysis.learning.result import Learner
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.problem import Problem
from dpsolve.model.spaces import labels
from dpsolve.report.document import Document, Heading, Hint, Note, Table
from dpsolve.report.names import action_names, reached_names, state_labels, state_names
from dpsolve.report.style import Style, counted

_NEXT_VALUES = {
    "q": "{best} Q(s', ·)",
    "sarsa": "Q(s', a')",
    "expected-sarsa": "E Q(s', a')",
    "td": "V(s')",
    "mc": "G'",
}
_REMARKS = {
    "expected-sarsa": "E is the mean over the ε-greedy action a'.",
    "mc": "G' is the return from s' on. Each episode is gone through backwards, and only first visits count.",
}
LISTED_TRANSITIONS = 200


class Update(NamedTuple):
    """In the user's sign."""

    episode: int
    t: int
    state: int
    action: int  # a code; NO_ACTION if the rule does not look at it
    payoff: float
    next_state: int
    next_action: int
    next_value: float
    gain: float
    alpha: float
    old: float
    new: float


def updates_of(learner: Learner) -> Iterator[Update]:
    layout, sign = learner.last.layout, learner.problem.sign
    codes = np.append(layout.action, NO_ACTION)
    for row in learner.updates.tolist() if learner.updates is not None else ():
        episode, node, pair, reward, next_node, next_pair, later, gain, alpha, old, new = row
        action, next_action = (int(codes[int(p)]) if not learner.predicts else NO_ACTION for p in (pair, next_pair))
        next_action = next_action if learner.method == "sarsa" else NO_ACTION
        reward, later, gain, old, new = (sign * number + 0.0 for number in (reward, later, gain, old, new))
        next_state = int(layout.state_of(np.array(int(next_node))))
        place = divmod(int(node), layout.n_states)
        yield Update(int(episode), *place, action, reward, next_state, next_action, later, gain, alpha, old, new)


def explanation(learner: Learner, title: str, style: Style) -> Document:
    if learner.updates is None:
        return []
    if learner.method == "model":
        return _estimated_model(learner.model, style) if learner.model else []
    problem, rows = learner.problem, []
    gamma, _, average = problem.criterion

    def number(value: float, after_sign: bool = True) -> str:
        text = style.number(value, 5)
        return f"({text})" if after_sign and text.startswith("-") else text

    for update in updates_of(learner):
        state, reached = reached_names(problem, np.array([update.state, update.next_state]))
        action = _action(problem, update.t, update.state, update.action)
        stage = "" if problem.criterion.horizon is None else f"_{update.t}"
        step = f"{state}{action} → {reached}{_action(problem, update.t + 1, update.next_state, update.next_action)}"
        future = f"- {number(update.gain)} + " if average else f"+ {gamma:g} × "
        error = f"{number(update.payoff, False)} {future}{number(update.next_value)} - {number(update.old)}"
        working = f"{number(update.old, False)} + {number(update.alpha)} × ({error}) = {number(update.new, False)}"
        rows.append([str(update.episode), step, f"{'V' if learner.predicts else 'Q'}{stage} ← {working}"])
    page: Document = [Heading(f"{title}: {counted(len(rows), 'update')}"), Note(_rule(learner))]
    page.append(Table(rows, ["episode", "step", "update"], labels=1, align="rl"))
    if not learner.all_updates_are_kept:
        page.append(Hint("These are the first updates only." + " --full writes out more." * (not style.full), "muted"))
    return page


def update_items(learner: Learner) -> list[dict[str, Any]]:
    """For JSON."""
    problem, items = learner.problem, []
    for update in updates_of(learner):
        state, next_state = state_labels(problem, np.array([update.state, update.next_state]))
        items.append(
            {"episode": update.episode}
            | ({} if problem.criterion.horizon is None else {"t": update.t})
            | {"state": state, "action": _label(problem, update), problem.objective: update.payoff, "next": next_state}
            | ({"gain": update.gain} if problem.criterion.average else {})
            | {name: getattr(update, name) for name in ("next_value", "alpha", "old", "new")}
        )
    return items


def _label(problem: Problem, update: Update) -> Any:
    if update.action == NO_ACTION:
        return None
    return labels(problem.actions(update.t, np.array([update.state]), np.array([update.action])))[0]


def _action(problem: Problem, t: int, state: int, code: int) -> str:
    return "" if code == NO_ACTION else f", {action_names(problem, t, np.array([state]), np.array([code]))[0]}"


def _rule(learner: Learner) -> str:
    problem, entry = learner.problem, "V(s)" if learner.predicts else "Q(s, a)"
    payoff, best = ("r", "max") if problem.objective == "reward" else ("c", "min")
    later = _NEXT_VALUES[learner.method].format(best=best)
    target = f"{payoff} - gain + {later}" if problem.criterion.average else f"{payoff} + γ × {later}"
    remarks = [_REMARKS.get(learner.method, "")]
    if problem.criterion.average:
        remarks.append(f"The gain then moves by {GAIN_STEP:g} times as much.")
    return " ".join([f"{entry} ← {entry} + α × ({target} - {entry}).", *remarks]).strip()


def _estimated_model(model: Problem, style: Style) -> Document:
    mdp = model.mdp
    pairs = np.flatnonzero(mdp.action != NO_ACTION)
    state, action = mdp.state_of_pair[pairs], mdp.action[pairs]
    origin, probability, next_state, payoff, *_ = model.outcomes(0, state, action)
    shown = slice(None if style.full else LISTED_TRANSITIONS)
    columns = (
        state_names(model, state[origin[shown]]),
        action_names(model, 0, state[origin[shown]], action[origin[shown]]),
        reached_names(model, next_state[shown]),
        [style.number(p, 4) for p in probability[shown]],
        [style.number(x, 4) for x in payoff[shown]],
    )
    header = ["state", "action", "next", "probability", model.objective]
    page: Document = [
        Heading("The estimated model"),
        Note(f"A probability is the share of the action's steps that led there, and the {model.objective} their mean."),
        Table(list(zip(*columns, strict=True)), header, labels=2, align="lllr"),
    ]
    if len(columns[0]) < len(origin):
        page.append(Hint(f"These are the first of {len(origin):,} transitions. --full lists them all.", "muted"))
    return page
